"""The web server, in a thread of its own beside the frame loop."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Coroutine
from urllib.parse import quote, urlsplit

from aiohttp import web

from edge_reid.errors import EdgeReidError
from edge_reid.runtime.pipeline import Pipeline
from edge_reid.view.api import application
from edge_reid.view.feed import Feed
from edge_reid.view.guard import is_loopback

DEFAULT_PORT = 8750
_SHORTEST_TOKEN = 16


class View:
    """Serves a pipeline until `close`. Call `write` with each frame and its people.

    Args:
        turn: A lock that the caller holds whenever it uses the pipeline.
        listen: HOST or HOST:PORT; port 0 is any free one.
        token: What every request must carry. Off loopback, one is made if none is given.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        turn: threading.Lock,
        listen: str = "127.0.0.1",
        token: str | None = None,
    ) -> None:
        host, port = _parse(listen)
        if token and not (token.isascii() and len(token) >= _SHORTEST_TOKEN):
            raise EdgeReidError(f"a token needs {_SHORTEST_TOKEN} ASCII characters or more")
        made = None if token or is_loopback(host) else secrets.token_urlsafe(18)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise EdgeReidError(f"cannot listen on {host}:{port}: {error.strerror}") from error
        shown = (
            socket.gethostname()
            if host in ("0.0.0.0", "::")
            else f"[{host}]"
            if ":" in host
            else host
        )
        secret = f"#token={quote(made) if made else 'YOUR_TOKEN'}" if made or token else ""
        self.url = f"http://{shown}:{listener.getsockname()[1]}/{secret}"

        feed, self._loop = Feed(pipeline.stopwatch), asyncio.new_event_loop()
        self.write, app = feed.write, application(pipeline, turn, feed, token or made)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.2, handler_cancellation=True
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._wait_for(self._runner.setup())
        self._wait_for(web.SockSite(self._runner, listener).start())

    def close(self) -> None:
        self._wait_for(self._runner.cleanup())
        self._wait_for(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait_for(self, work: Coroutine[None, None, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()


def _parse(listen: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//:{listen}" if listen.isdecimal() else f"//{listen}")
        if not parts.path:
            return parts.hostname or "127.0.0.1", DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        pass
    raise EdgeReidError(f"--listen is HOST, PORT or HOST:PORT, such as 0.0.0.0:8750; got {listen}")
