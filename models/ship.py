"""Make an exported bundle a shipped model: python models/ship.py bundles/nano

The wheel holds only the ONNX graphs, which both engines read. The ranges go to calibration/.
"""

import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from edge_reid.export.run import RANGES
from edge_reid.runtime.bundle import Bundle
from edge_reid.shipped import CALIBRATION, MODELS

bundle = Bundle.open(Path(sys.argv[1]))
manifest, folder = bundle.manifest, MODELS / bundle.manifest.name
graphs = [graph for graph in manifest.graphs if graph.file.endswith(".onnx")]
folder.mkdir(exist_ok=True)
for graph in graphs:
    shutil.copyfile(bundle.folder / graph.file, folder / graph.file)
shutil.copyfile(bundle.folder / RANGES, CALIBRATION / f"{manifest.name}.json")
hashes = {graph.file: manifest.sha256[graph.file] for graph in graphs}
Bundle(folder, replace(manifest, graphs=graphs, sha256=hashes)).write_manifest()
