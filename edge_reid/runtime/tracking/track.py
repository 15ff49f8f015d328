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
_WELL_KNOWN = 5  # clean crops; until then, every clean one is wanted
_REFRESH_SECONDS = 0.4  # between the crops of someone who is well known
_DIRTY_SECONDS = 0.8  # the same, while their crops are not clean
_DOUBT_SECONDS = 0.1  # the same, while they are in doubt
_DOUBTFUL = 2.7  # the surprise below which a clean crop starts a doubt
_CONFIRMING = 3.3  # and that at which any crop ends one
_MOST_STRIKES = 4  # clean crops that fail to, before the track is taken to have been swapped


@dataclass(eq=False)
class Track:
    """After a gap, a close encounter or an odd crop, it learns nothing until it is confirmed."""

    id: int
    born: float
    appearance: Array  # a unit vector: of the clean crops or, until there is one, of the others
    embedded_at: float = 0
    samples: int = 0
    clean_samples: int = 0
    confirmed: bool = True
    crops: list[Image] = field(default_factory=list)  # the latest that went into the appearance
    visitor: Visitor | None = None
    candidates: dict[int, float] = field(default_factory=dict)  # enrolled people's similarities
    _total: Array | float = 0
    _sharpness: float = 0
    _strikes: int = 0

    @property
    def person_id(self) -> int:
        return self.visitor.person_id if self.visitor else UNSETTLED

    @property
    def disproved(self) -> bool:
        return self._strikes >= _MOST_STRIKES

    def doubt(self) -> None:
        self.confirmed = self.visitor is None  # who is nobody yet has nobody to be mistaken for

    def overdue(self, time: float, *, clean: bool) -> float:
        """From 1 on, another crop is wanted."""
        waited = time - self.embedded_at + 1e-6
        if not self.confirmed:
            return waited / _DOUBT_SECONDS
        if clean and self.clean_samples < _WELL_KNOWN:
            return 1 + waited
        return waited / (_REFRESH_SECONDS if clean or not self.clean_samples else _DIRTY_SECONDS)

    def see(self, vector: Array, crop: Image, time: float, surprise: float, *, clean: bool) -> None:
        """`surprise` is that of the crop's likeness to the track's appearance."""
        self.embedded_at, self.samples = time, self.samples + 1
        if clean and self.clean_samples and surprise < _DOUBTFUL:
            self.doubt()
        self.confirmed |= surprise >= _CONFIRMING
        self._strikes = 0 if self.confirmed else self._strikes + (clean or not self.clean_samples)
        if self.confirmed:
            self._learn(vector, crop, clean=clean and self._is_sharp(crop))

    def _is_sharp(self, crop: Image) -> bool:
        usual, sharp = self._sharpness, sharpness(crop)
        self._sharpness = _MEMORY * usual + (1 - _MEMORY) * sharp if usual else sharp
        return sharp >= _BLURRED * usual

    def _learn(self, vector: Array, crop: Image, *, clean: bool) -> None:
        if clean and not self.clean_samples:
            self._total, self.crops = 0, []
        if clean or not self.clean_samples:
            self._total = total = _MEMORY * self._total + vector
            self.appearance = unit(total)
            self.crops = [*self.crops[1 - KEPT_CROPS :], thumbnail(crop)]
            self.clean_samples += clean
