"""python missing.py EXTRA,EXTRA: edgereid's requirements, less those that a vendor has met.

pip goes by a package's name, so it would put PyPI's `onnxruntime` over `onnxruntime-gpu`.
"""

import re
import sys
from importlib import metadata
from importlib.util import find_spec

VENDORS = {"onnxruntime": "onnxruntime", "opencv-python-headless": "cv2"}  # package: module

extras = set(re.findall(r"[\w-]+", sys.argv[1]))
if unknown := extras - set(metadata.metadata("edgereid").get_all("Provides-Extra")):
    sys.exit(f"error: edgereid has no extra called {', '.join(unknown)}")
for line in metadata.requires("edgereid"):
    requirement, _, marker = line.partition(";")
    module = VENDORS.get(re.match(r"[\w-]+", requirement)[0])
    wanted = not marker or extras & set(re.findall(r"extra == ['\"](.+?)['\"]", marker))
    if wanted and module and find_spec(module):
        print(f"Keeping the {module} that is installed.", file=sys.stderr)
    elif wanted:
        print(requirement)
if find_spec("numpy") and metadata.version("numpy").startswith("1."):
    print("numpy<2")  # what was built against NumPy 1, such as Picamera2, breaks under 2
