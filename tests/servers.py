"""System programs and real servers for the tests."""

import os
import shutil
import socket
import subprocess
import time
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

import psycopg
import pytest


def missing(what):
    """CI installs everything, and fails where a user's run would skip."""
    (pytest.fail if os.environ.get("EDGEREID_REQUIRE_TOOLS") else pytest.skip)(
        f"{what} is not installed"
    )


def find_tool(name):
    debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian])) or missing(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=15):
    """The first result that is true."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


class Postgres:
    """On loopback, with a password."""

    PASSWORD = "very-secret"

    def __init__(self):
        self._control, initdb = find_tool("pg_ctl"), find_tool("initdb")
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder, self._port, self._numbers = Path(mkdtemp()), free_port(), count()
        (self._folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._call(
            initdb,
            "-N",
            "-U",
            "robot",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "data",
        )
        self.start()

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k '' -c fsync=off"
        self._call(self._control, "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self._call(self._control, "-D", "data", "-m", "immediate", "-w", "stop")

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        """A schema of its own, which is much quicker to make."""
        base, name = (
            f"postgresql://robot:{self.PASSWORD}@127.0.0.1:{self._port}/postgres",
            f"fleet{next(self._numbers)}",
        )
        with psycopg.connect(base) as server:
            server.execute(f"CREATE SCHEMA {name}")
        return f"{base}?options=-csearch_path%3D{name}"

    def _call(self, *words):
        subprocess.run(
            words, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
