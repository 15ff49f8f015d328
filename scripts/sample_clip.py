"""Gets OpenCV's vtest.avi (PETS 2009 S2.L1, 8 MB) into the user's cache, and prints its path."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

SHA256 = "45cddc9490be69345cbdab64ca583be65987e864ca408038e648db99e10516cf"
URL = "https://raw.githubusercontent.com/opencv/opencv/4.x/samples/data/vtest.avi"
IN_PACKAGE = "usr/share/doc/opencv-doc/examples/data/vtest.avi"


def sample_clip() -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edgereid", "vtest.avi")
    problems = []
    for fetch in (path.read_bytes, _from_apt, _from_github):
        try:
            clip = fetch()
        except (OSError, subprocess.CalledProcessError) as error:
            problems.append(str(error))
            continue
        if hashlib.sha256(clip).hexdigest() == SHA256:
            if fetch != path.read_bytes:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(clip)
            return path
        problems.append("a copy had the wrong hash")
    sys.exit(f"error: no sample clip ({'; '.join(problems[1:])}). Save {URL} as {path}")


def _from_apt() -> bytes:
    """From Debian's or Ubuntu's opencv-doc. With package lists of its own, this needs no root."""
    print("Fetching the sample clip", file=sys.stderr, flush=True)
    with TemporaryDirectory() as folder:

        def run(*command: object, check: bool = True) -> int:
            words = [str(word) for word in command]
            return subprocess.run(words, cwd=folder, capture_output=True, check=check).returncode

        if not shutil.which("apt-get") or run("apt-get", "download", "opencv-doc", check=False):
            Path(folder, "lists", "partial").mkdir(parents=True)
            own = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
            run("apt-get", *own, "update", check=False)
            run("apt-get", *own, "download", "opencv-doc")
        run("dpkg", "-x", *Path(folder).glob("*.deb"), "unpacked")
        return Path(folder, "unpacked", IN_PACKAGE).read_bytes()


def _from_github() -> bytes:
    with urlopen(URL, timeout=30) as response:
        return response.read()


if __name__ == "__main__":
    print(sample_clip())
