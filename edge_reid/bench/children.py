"""Work in a process of its own: it starts cold, has its own peak of memory, and may crash."""

import signal
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

import msgspec

from edge_reid.errors import EdgeReidError, first_line

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def ask(module: str, job: object, kind: type[Answer], timeout: float | None = None) -> Answer:
    """Run a module that calls `answer`. Any failure of it is an `EdgeReidError`."""
    command = [sys.executable, "-m", module]
    try:
        child = subprocess.run(
            command, input=msgspec.json.encode(job), capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        raise EdgeReidError(f"no answer within {timeout} s") from error
    if child.returncode < 0:
        raise EdgeReidError(f"killed by {signal.Signals(-child.returncode).name}")
    if child.returncode:
        lines = child.stderr.decode(errors="replace").strip().splitlines()
        raise EdgeReidError(lines[-1] if lines else f"exit status {child.returncode}")
    return msgspec.json.decode(child.stdout.splitlines()[-1], type=kind)


def answer(kind: type[Job], work: Callable[[Job], object]) -> None:
    try:
        result = work(msgspec.json.decode(sys.stdin.buffer.read(), type=kind))
    except Exception as error:  # the engines' errors share no base class
        sys.exit(first_line(error))
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(result))
