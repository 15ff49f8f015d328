"""Arrived, identified and left: each at most once a visit."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge_reid.runtime.people import UNSETTLED, Event

_ARRIVE_SECONDS = 0.5  # in view, unless known by name: a flicker of the detector is no visit


@dataclass
class _Visit:
    began: float
    seen_at: float = 0
    track_id: int = 0
    name: str | None = None
    announced: bool = False


class Visits:
    """A visit ends when its person has been out of view for `leave_seconds`."""

    def __init__(self, leave_seconds: float) -> None:
        self._leave_seconds = leave_seconds
        self._open: dict[int, _Visit] = {}

    def carry_over(self, old_id: int, new_id: int) -> None:
        """A visitor turned out to be someone else who is known: it is still the one visit."""
        if old_id in self._open and new_id not in self._open and not self._open[old_id].name:
            self._open[new_id] = self._open.pop(old_id)

    def update(self, rows: Iterable[tuple[int, int, str | None]], time: float) -> list[Event]:
        """`rows` are the person ID, track ID and name of everyone in view."""
        events = []
        for person, visit in list(self._open.items()):
            if time - visit.seen_at > self._leave_seconds:
                del self._open[person]
                if visit.announced:
                    events.append(Event("left", time, person, visit.track_id, visit.name))
        for person, track, name in rows:
            if person == UNSETTLED:
                continue
            visit = self._open.setdefault(person, _Visit(began=time))
            if not visit.announced and (name or time - visit.began >= _ARRIVE_SECONDS):
                events.append(Event("arrived", time, person, track, name))
                visit.announced = True
            if name and not visit.name:
                events.append(Event("identified", time, person, track, name))
            visit.seen_at, visit.track_id, visit.name = time, track, name or visit.name
        return events
