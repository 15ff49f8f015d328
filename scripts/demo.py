"""python3 scripts/demo.py [VIDEO | CAMERA NUMBER]: install, export INT8, enrol and find again."""

import sys
from pathlib import Path

from environment import ROOT, call, prepare
from sample_clip import sample_clip

if len(sys.argv) > 2 or {"-h", "--help"} & {*sys.argv}:
    sys.exit(__doc__)
python, out = prepare(".venv", "openvino"), Path("demo-output")
source = sys.argv[1] if len(sys.argv) > 1 else sample_clip()
call(python, "-m", "edge_reid", "export", "--int8", "--out", out / "bundles")
call(python, ROOT / "examples" / "find_again.py", source, out)
