"""A virtual environment with this checkout installed in it. Needs only the standard library."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def prepare(name: str, extras: str) -> Path:
    """The environment's Python. It is made, or brought up to date, when pyproject.toml changes."""
    folder = ROOT / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp, wanted = folder / "installed", f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text()}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing edgereid[{extras}] in {name}", flush=True)
        call(sys.executable, "-m", "venv", folder)
        options = ["--quiet", "--no-compile", "--disable-pip-version-check"]
        call(python, "-m", "pip", "install", *options, "--editable", f"{ROOT}[{extras}]")
        stamp.write_text(wanted)
    return python


def call(*command: object, folder: Path | None = None) -> None:
    """Run a command, and end with its status if it fails."""
    if status := subprocess.call([str(part) for part in command], cwd=folder):
        sys.exit(status)
