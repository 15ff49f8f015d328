"""Identification when most people are strangers, and the threshold that it needs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_reid.arrays import Array, Vectors, unit
from edge_reid.data.identities import LabelledCrops
from edge_reid.data.layouts import open_layout
from edge_reid.errors import EdgeReidError
from edge_reid.evaluate.retrieval import Embed, embed_files
from edge_reid.runtime.threshold import Strangers

_TRACK_CROPS = 5
_MOST_PEOPLE = 2000  # that are compared; it bounds the memory


@dataclass(frozen=True)
class Trials:
    """Each person is enrolled from their first camera; runs of five other crops are tracks.

    With one camera, the first half of a person's crops is enrolled.
    """

    looks: Vectors  # one for each person, in the order of their labels
    tracks: Vectors
    owners: Array  # of the tracks, as rows of `looks`
    apart: Array  # which looks are surely of different people
    two_modalities: bool

    @classmethod
    def read(cls, data: Path, embed: Embed) -> "Trials":
        crops = open_layout(data).testing()
        return cls.make(crops, embed_files(embed, crops))

    @classmethod
    def make(cls, crops: LabelledCrops, vectors: Vectors) -> "Trials":
        looks, tracks, owners = list[Array](), [], []
        labels = np.unique(crops.labels)[:_MOST_PEOPLE]
        for label in labels:
            rows = np.flatnonzero(crops.labels == label)
            views = [
                rows[crops.cameras[rows] == camera] for camera in np.unique(crops.cameras[rows])
            ]
            enrolled, *others = views if len(views) > 1 else np.array_split(rows, 2)
            for view in filter(len, others):
                for start in range(0, max(1, len(view) - _TRACK_CROPS + 1), _TRACK_CROPS):
                    tracks.append(vectors[view[start : start + _TRACK_CROPS]].sum(0))
                    owners.append(len(looks))
            looks.append(vectors[enrolled].sum(0))
        if not (apart := crops.apart(labels, labels)).any() or not tracks:
            raise EdgeReidError(f"{crops}: wanted two people or more, with several images each")
        both = len(set(crops.infrared)) > 1
        return cls(unit(np.array(looks)), unit(np.array(tracks)), np.array(owners), apart, both)

    def similarities(self) -> tuple[Array, Array]:
        """Those of the same person, and those of different people, within a camera too."""
        across = self.tracks @ self.looks.T
        same = self.owners[:, None] == np.arange(len(self.looks))
        within = (self.looks @ self.looks.T)[np.triu(self.apart)]
        return across[same], np.concatenate([across[self.apart[self.owners]], within])

    def fit(self) -> Strangers:
        strangers = Strangers.fit(self.similarities()[1], people=len(self.looks))
        if not self.two_modalities:
            return strangers
        # People may look more alike in the dark, so the stricter of two fits holds.
        rows = np.unique(self.owners, return_index=True)[1]
        among = np.triu(self.apart[np.ix_(self.owners[rows], self.owners[rows])])
        if not among.any():
            return strangers
        dark = Strangers.fit((self.tracks[rows] @ self.tracks[rows].T)[among], len(rows))
        stricter = np.maximum(strangers.similarities, dark.similarities).tolist()
        return Strangers(similarities=stricter, people=strangers.people)

    def score(self, strangers: Strangers) -> dict[str, float]:
        """Every second person is enrolled. Percentages of tracks, at the calibrated threshold."""
        if not (self.apart | np.eye(len(self.apart), dtype=bool)).all():
            raise EdgeReidError("an open set needs known identities, and these are only tracks")
        enrolled = np.arange(1, len(self.looks), 2)
        similarities = self.tracks @ self.looks[enrolled].T
        best, known = similarities.max(1), np.isin(self.owners, enrolled)
        right = enrolled[similarities.argmax(1)] == self.owners
        if known.all() or not known.any():
            raise EdgeReidError("too few people have several images to score an open set")
        threshold = strangers.min_similarity(len(enrolled))
        hindsight = np.quantile(best[~known], 1 - strangers.false_match_rate)
        return {
            "min_similarity": threshold,
            "strangers_named": 100 * float((best[~known] >= threshold).mean()),
            "enrolled_found": 100 * float((right & (best >= threshold))[known].mean()),
            "enrolled_found_in_hindsight": 100 * float((right & (best > hindsight))[known].mean()),
        }
