"""A track: someone for as long as they stay in view, and what has been seen of them."""

from dataclasses import dataclass, field

from edge_reid.arrays import Array, Image, unit
from edge_reid.images import thumbnail
from edge_reid.runtime.gallery import KEPT_CROPS
from edge_reid.runtime.people import UNSETTLED
from edge_reid.runtime.tracking.quality import sharpness
from edge_reid.runtime.tracking.visitors import Visitor

_MEMORY = 0.85  # what each new crop leaves of the older ones' weight
_BLURRED = 0.6  # of the track's usual sharpness


@dataclass(eq=False)
class Track:
    id: int
    born: float
    appearance: Array  # a unit vector: of the clean crops or, until there is one, of the others
    seen_at: float = 0
    embedded_at: float = 0
    samples: int = 0
    clean_samples: int = 0
    crops: list[Image] = field(default_factory=list)  # the latest that went into the appearance
    visitor: Visitor | None = None
    candidates: dict[int, float] = field(default_factory=dict)  # enrolled people's similarities
    _total: Array | float = 0
    _sharpness: float = 0

    @property
    def person_id(self) -> int:
        return self.visitor.person_id if self.visitor else UNSETTLED

    def learn(self, vector: Array, crop: Image, time: float, *, clean: bool) -> None:
        self.embedded_at, self.samples = time, self.samples + 1
        if clean:
            usual, sharp = self._sharpness, sharpness(crop)
            self._sharpness = _MEMORY * usual + (1 - _MEMORY) * sharp if usual else sharp
            clean = sharp >= _BLURRED * usual
        if clean and not self.clean_samples:
            self._total, self.crops = 0, []
        if clean or not self.clean_samples:
            self._total = total = _MEMORY * self._total + vector
            self.appearance = unit(total)
            self.crops = [*self.crops[1 - KEPT_CROPS :], thumbnail(crop)]
            self.clean_samples += clean
