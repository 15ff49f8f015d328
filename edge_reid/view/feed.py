"""What the frame loop leaves for viewers. It costs the loop nothing until someone asks."""

import asyncio
import base64
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import cv2
import msgspec

from edge_reid.images import resize_crop
from edge_reid.media.outputs import frame_record
from edge_reid.media.sources import Frame
from edge_reid.runtime.people import People
from edge_reid.timing import Meter, Stopwatch

_WIDEST = 960  # pixels, of the picture that is sent
_PICTURE_SECONDS = 0.1  # at least, between two pictures for any number of viewers
_PICTURE_SHARE = 0.04  # of the time, at most, that goes to making them
_BACKLOG = 300  # frames, that a reader of the results may fall behind before it loses the oldest


class Feed:
    def __init__(self, stopwatch: Stopwatch) -> None:
        self._meter, self._readers = Meter(stopwatch), list[deque[tuple[int, People]]]()
        self._newest: tuple[Frame, People] | None = None
        self._seen_at, self._picture, self._pictured, self._due = 0.0, b"", 0, 0.0

    def write(self, frame: Frame, people: People) -> None:
        """From the frame loop. All else is called from the server's thread."""
        self._newest, self._seen_at = (frame, people), monotonic()
        for reader in self._readers:
            reader.append((frame.number, people))

    @property
    def frames(self) -> int:
        return self._newest[0].number if self._newest else 0

    @property
    def seconds_since_frame(self) -> float | None:
        return monotonic() - self._seen_at if self._newest else None

    @contextmanager
    def reader(self) -> Iterator[deque[tuple[int, People]]]:
        """A queue that gets each frame's number and people."""
        own = deque[tuple[int, People]](maxlen=_BACKLOG)
        self._readers = [*self._readers, own]
        try:
            yield own
        finally:
            self._readers = [reader for reader in self._readers if reader is not own]

    def rates(self) -> dict[str, Any]:
        return self._meter.read(self.frames)

    async def picture(self, after: int, seconds: float) -> bytes | None:
        """JSON of a frame other than `after`, with its JPEG; None if none comes in time."""
        deadline = monotonic() + seconds
        while (now := monotonic()) < deadline:
            if self._newest and self.frames != self._pictured and now >= self._due:
                self._draw(*self._newest)
                self._due = now + max(_PICTURE_SECONDS, (monotonic() - now) / _PICTURE_SHARE)
            if self._pictured not in (0, after):
                return self._picture
            await asyncio.sleep(max(self._due - now, 0.02))
        return None

    def _draw(self, frame: Frame, people: People) -> None:
        height, width = frame.image.shape[:2]
        scale = min(1, _WIDEST / max(height, width))
        small = resize_crop(
            frame.image, max(1, round(height * scale)), max(1, round(width * scale))
        )
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
        extra = {"width": width, "height": height, "jpeg": base64.b64encode(jpeg.data).decode()}
        self._picture = msgspec.json.encode(
            frame_record(frame.number, people) | self.rates() | extra
        )
        self._pictured = frame.number
