"""Keeps a camera drained in the background, so that slow processing never sees old frames."""

import logging
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from time import monotonic

from edge_reid.arrays import Image
from edge_reid.errors import EdgeReidError, first_line
from edge_reid.media.cameras import TIMEOUT_SECONDS, Connection

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # seconds between attempts to reconnect


class Live:
    """A camera that never gives a frame is an error; one that did is reconnected without end."""

    def __init__(self, connect: Callable[[], Connection], name: str) -> None:
        self.dropped = self.reconnects = 0
        self._connect, self._name = connect, name
        self._newest: tuple[float, Image] | None = None
        self._error: EdgeReidError | None = None
        self._changed, self._stopped = threading.Condition(), threading.Event()

    def stop(self) -> None:
        """End `frames`, also while it waits for a camera that is gone."""
        self._stopped.set()

    def frames(self) -> Generator[tuple[float, Image], None, None]:
        reader, start = threading.Thread(target=self._drain, daemon=True), None
        reader.start()
        try:
            while not self._stopped.is_set():
                with self._changed:
                    self._changed.wait_for(lambda: self._newest or self._error, timeout=0.2)
                    newest, self._newest = self._newest, None
                if self._error:
                    raise self._error
                if newest:
                    start = start or newest[0]
                    yield newest[0] - start, newest[1]
        finally:
            self.stop()
            reader.join(2 * TIMEOUT_SECONDS)  # leaving Python inside OpenCV's read would abort it

    def _drain(self) -> None:
        pause, ever = _FIRST_PAUSE, False
        while not self._stopped.is_set():
            received, reason = self._receive()
            if not (ever := ever or received):
                self._error = EdgeReidError(f"{self._name}: {reason}")
                return
            pause = _FIRST_PAUSE if received else min(2 * pause, _LONGEST_PAUSE)
            if not self._stopped.wait(pause):
                self.reconnects += 1
                log.warning("%s: %s; connecting again", self._name, reason)

    def _receive(self) -> tuple[bool, str]:
        """Read one connection to its end: whether it gave any frame, and why it ended."""
        received = False
        try:
            with closing(self._connect()) as connection:
                for image in connection:
                    with self._changed:
                        self.dropped += self._newest is not None
                        self._newest, received = (monotonic(), image), True
                        self._changed.notify()
                    if self._stopped.is_set():
                        break
        except Exception as error:  # camera libraries' errors share no base class
            return received, first_line(error)
        return received, "no frames come from this camera"
