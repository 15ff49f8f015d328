"""Make an exported bundle a shipped model: python models/ship.py bundles/nano

The wheel holds only the ONNX graphs, for x86 and any 64-bit Arm. The ranges, from which
`edgereid export --target` makes the others, go to calibration/.
"""

import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from edge_reid.export.ranges import RANGES
from edge_reid.runtime.bundle import OUTPUTS, Bundle
from edge_reid.shipped import CALIBRATION, MODELS

SHIPPED = ("cpu", "x86-vnni", "pi4")

bundle = Bundle.open(Path(sys.argv[1]))
manifest, folder = bundle.manifest, MODELS / bundle.manifest.name
graphs = [g for g in manifest.graphs if g.file.endswith(".onnx") and g.target in SHIPPED]
hashes = {name: manifest.sha256[name] for name in (OUTPUTS, *(graph.file for graph in graphs))}
folder.mkdir(exist_ok=True)
for name in hashes:
    shutil.copyfile(bundle.folder / name, folder / name)
shutil.copyfile(bundle.folder / RANGES, CALIBRATION / f"{manifest.name}.json")
Bundle(folder, replace(manifest, graphs=graphs, sha256=hashes)).write_manifest()
