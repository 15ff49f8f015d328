"""The one timer."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

STAGES = ("read", "detect", "embed", "track", "identify", "write")  # of a frame, in order

Item = TypeVar("Item")


class Stopwatch:
    """Adds up seconds by stage. A stage inside another is not counted twice."""

    def __init__(self) -> None:
        self.seconds = defaultdict[str, float](float)
        self._counted = 0.0

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start, counted = time.perf_counter(), self._counted
        try:
            yield
        finally:
            own = time.perf_counter() - start - (self._counted - counted)
            self.seconds[name] += own
            self._counted += own

    def each(self, name: str, items: Iterable[Item]) -> Iterator[Item]:
        """The items, with the wait for each counted as a stage."""
        coming = iter(items)
        while True:
            with self.stage(name):
                following = [*islice(coming, 1)]
            if not following:
                return
            yield following[0]


class Meter:
    """A stopwatch's recent rates. It may be read from another thread."""

    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        self._samples = deque([(time.monotonic(), 0, dict[str, float]())], 2)

    def read(self, frames: int) -> dict[str, Any]:
        """Frames a second and milliseconds by stage, over the last second or more."""
        now, after = time.monotonic(), self._stopwatch.seconds.copy()
        if now - self._samples[-1][0] >= 1:
            self._samples.append((now, frames, after))
        then, first, before = self._samples[0]
        count = max(frames - first, 1)
        stages = {name: (after.get(name, 0) - before.get(name, 0)) / count for name in STAGES}
        return {
            "fps": round((frames - first) / max(now - then, 1e-3), 1),
            "ms": {name: round(1000 * seconds, 2) for name, seconds in stages.items()},
        }
