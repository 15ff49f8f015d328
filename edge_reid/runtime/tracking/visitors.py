"""Everyone who was seen lately, named or not. They are held in memory only, and they expire."""

from dataclasses import dataclass, field

import numpy as np

from edge_reid.arrays import Array, Vectors
from edge_reid.runtime.store import new_id

CAPACITY = 2048  # looks; past it, those of whoever was seen longest ago go
_LOOKS_EACH = 6
_SAME_VIEW = 0.9  # a look this like an older one takes its place


@dataclass(eq=False)
class Visitor:
    first_seen: float
    id: int = field(default_factory=new_id)
    enrolled_id: int | None = None  # who they are taken to be, in the gallery
    rows: list[int] = field(default_factory=list)  # of their looks
    same_as: "Visitor | None" = None  # the earlier visitor whom they turned out to be

    @property
    def person_id(self) -> int:
        return self.same_as.person_id if self.same_as else self.enrolled_id or self.id


class Visitors:
    """A table of looks of fixed size, so that neither memory nor search time grows."""

    def __init__(self, dimensions: int, lifetime: float) -> None:
        self._lifetime = lifetime
        self._vectors = np.zeros((CAPACITY, dimensions), np.float32)
        self._seen_at = np.full(CAPACITY, -np.inf)
        self._owners: list[Visitor | None] = []

    def see(self, visitor: Visitor, time: float) -> None:
        for row in visitor.rows:
            self._seen_at[row] = time

    def remember(self, visitor: Visitor, vector: Array, time: float) -> None:
        likeness = self._vectors[visitor.rows] @ vector
        if len(likeness) >= _LOOKS_EACH or likeness.max(initial=0) > _SAME_VIEW:
            row = visitor.rows[likeness.argmax()]
        else:
            row = self._free_row(time)
            self._owners[row] = visitor
            visitor.rows.append(row)
        self._vectors[row], self._seen_at[row] = vector, time

    def forget(self, visitor: Visitor) -> None:
        for row in visitor.rows:
            self._owners[row], self._seen_at[row] = None, -np.inf
        visitor.rows = []

    def nearest(
        self, vector: Array, gone_by: float, time: float
    ) -> tuple[dict[Visitor, float], int]:
        """The most alike of those not seen after `gone_by`, and how many looks were compared."""
        seen_at = self._seen_at[: len(self._owners)]
        rows = np.flatnonzero((seen_at <= gone_by) & (seen_at > time - self._lifetime))
        similarities = (self._vectors[: len(seen_at)] @ vector)[rows]
        best = [
            (self._owners[rows[at]], float(similarities[at])) for at in similarities.argsort()[-8:]
        ]
        return {owner: similarity for owner, similarity in best if owner}, len(rows)

    def present(self, time: float) -> dict[Visitor, Vectors]:
        """Those who have not expired, with their looks."""
        return {
            owner: self._vectors[owner.rows]
            for owner, seen_at in zip(self._owners, self._seen_at, strict=False)
            if owner and seen_at > time - self._lifetime
        }

    def _free_row(self, time: float) -> int:
        used = len(self._owners)
        row = int(self._seen_at[: max(used, 1)].argmin())
        if used < CAPACITY and (not used or self._seen_at[row] > time - self._lifetime):
            self._owners.append(None)
            return used
        if owner := self._owners[row]:
            owner.rows.remove(row)
        return row
