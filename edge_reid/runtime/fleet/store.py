"""A store that never waits for the network: a thread of its own talks to the server."""

import hashlib
import logging
import threading
import weakref
from pathlib import Path

import psycopg
from platformdirs import user_state_path

from edge_reid.errors import EdgeReidError, first_line
from edge_reid.runtime.fleet.copy import LocalCopy
from edge_reid.runtime.fleet.server import Server
from edge_reid.runtime.store import Store

log = logging.getLogger(__name__)

_PAUSE = 0.4  # seconds between two looks at the server
_LAST_WAIT = 60  # seconds, at exit, for changes to be sent


class FleetStore(Store):
    """Reads and writes the local copy. Changes made while the server is away are sent later."""

    def __init__(self, address: str) -> None:
        self._link = _Link(address)
        super().__init__(self._link.path)
        self._finish = weakref.finalize(self, self._link.finish)

    def close(self) -> None:
        self._finish()
        super().close()


class _Link:
    def __init__(self, address: str) -> None:
        self._address, (self._name, self.path) = address, _describe(address)
        self._copy, self._stopping = LocalCopy(self.path), threading.Event()
        self._server: Server | None = None
        self._problem = self._exchange()
        if self._problem and not self._copy.ever_met_server:
            raise EdgeReidError(f"{self._name}: {self._problem}")
        self._report(None)
        self._thread = threading.Thread(target=self._keep_in_step, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        self._stopping.set()
        if threading.current_thread() is not self._thread:
            self._thread.join(_LAST_WAIT)

    def _keep_in_step(self) -> None:
        while not self._stopping.wait(_PAUSE):
            before, self._problem = self._problem, self._exchange()
            self._report(before)
        if self._copy.unsent and self._exchange():
            log.warning("%s has not got the last changes: the next run here sends them", self._name)
        self._disconnect()
        self._copy.store.close()

    def _exchange(self) -> str | None:
        """Gives the problem, if there was one."""
        try:
            self._server = self._server or Server(self._address)
            self._copy.synchronise(self._server)
        except (psycopg.Error, EdgeReidError) as error:
            self._disconnect()
            return first_line(error)
        return None

    def _disconnect(self) -> None:
        if self._server:
            self._server.close()
        self._server = None

    def _report(self, before: str | None) -> None:
        if self._problem and not before:
            log.warning("%s: working from the local copy: %s", self._name, self._problem)
        elif before and not self._problem:
            log.warning("%s: in step again", self._name)


def _describe(address: str) -> tuple[str, Path]:
    """The server's name, with no password in it, and the file of its local copy."""
    try:
        parts = psycopg.conninfo.conninfo_to_dict(address)
    except psycopg.Error:  # its message would repeat the password
        parts = None
    if parts is None or "@" in f"{parts.get('host')}{parts.get('port')}{parts.get('dbname')}":
        raise EdgeReidError(
            "a fleet's address is postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with any @, / or % in the password percent-encoded"
        )
    host, port = parts.get("host", ""), parts.get("port", "5432")
    name = f"postgresql://{host}:{port}/{parts.get('dbname') or parts.get('user', '')}"
    digest = hashlib.sha256(f"{name} {parts.get('options', '')}".encode()).hexdigest()[:16]
    return name, user_state_path("edgereid") / f"fleet-{digest}.db"
