"""What the pipeline says about one frame."""

from dataclasses import dataclass
from typing import Literal

from edge_reid.arrays import Array, Boxes

UNSETTLED = -1


@dataclass(frozen=True)
class Event:
    kind: Literal["arrived", "identified", "left"]
    time: float
    person_id: int
    track_id: int
    name: str | None


@dataclass(frozen=True)
class Target:
    """The person who is followed. While they are lost, `box`, `bearing` and `range` are None."""

    visible: bool
    person_id: int | None = None
    box: tuple[float, ...] | None = None
    bearing: float | None = None  # radians from the optical axis, left positive
    range: float | None = None  # metres, roughly, from an adult's usual size
    last_bearing: float | None = None
    seconds_since_seen: float | None = None  # None: never seen


@dataclass(frozen=True)
class People:
    """Everyone in view, in rows that line up."""

    time: float
    boxes: Boxes
    scores: Array
    track_ids: Array
    person_ids: Array  # -1 until the track's person is settled
    names: list[str | None]  # None for anyone not enrolled
    similarities: Array  # to the named person, or else to the nearest enrolled one; NaN: nobody
    confirmed: Array  # false while a track may have been swapped, after a gap or a crossing
    events: list[Event]
    target: Target | None = None  # None unless someone is followed
    skipped: int = 0  # of the caller's boxes: reversed, empty, not finite or outside the frame

    def __len__(self) -> int:
        return len(self.boxes)
