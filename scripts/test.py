"""python3 scripts/test.py [PYTEST ARGUMENTS]: install everything, and run the tests."""

import sys

from environment import ROOT, call, prepare

call(prepare(".venv-test", "test"), "-m", "pytest", *sys.argv[1:], folder=ROOT)
