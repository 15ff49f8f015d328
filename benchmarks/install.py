"""python -m benchmarks.install [PYTHON [PIN ...]]: the ways to install what is committed, timed.

A wheel and a git URL each go into a new environment with only the base dependencies, and run the
sample clip from another folder. PYTHON and the pins choose an older interpreter and libraries.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import table
from scripts.environment import ROOT
from scripts.sample_clip import sample_clip

python, *pins = sys.argv[1:] or [sys.executable]


def call(*words, folder):
    return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def demo(folder):
    call("git", "clone", "-q", ROOT, "clone", folder=folder)
    return call(python, "scripts/demo.py", folder=folder / "clone").splitlines()[-1]


def wheel(folder):
    call(python, "-m", "pip", "wheel", "-q", "--no-deps", URL, folder=folder)
    built = next(folder.glob("*.whl"))
    return f"{built.stat().st_size / 1e6:.1f} MB; {installed(folder, built)}"


def installed(folder, requirement):
    call(python, "-m", "venv", "env", folder=folder)
    call("env/bin/pip", "install", "-q", requirement, *pins, folder=folder)
    packages = call("env/bin/pip", "freeze", folder=folder)
    assert "torch" not in packages and "openvino" not in packages
    call("env/bin/edgereid", "export", "--int8", folder=folder)
    lines = call("env/bin/edgereid", "run", sample_clip(), "--jsonl", "-", folder=folder)
    return f"{len(lines.splitlines())} frames"


URL, rows = f"git+{ROOT.as_uri()}", []
ways = {
    "demo in a new clone": demo,
    "wheel": wheel,
    "git URL": lambda folder: installed(folder, URL),
}
for name, way in ways.items():
    with TemporaryDirectory() as scratch:
        began, outcome = time.perf_counter(), way(Path(scratch))
        rows.append([name, round(time.perf_counter() - began), outcome])
table(["way", "seconds", "outcome"], rows)
