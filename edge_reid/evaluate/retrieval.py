"""Rank-k, Recall@K and mean average precision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import mean

import numpy as np

from edge_reid.arrays import Array, Image, Vectors
from edge_reid.data.identities import LabelledCrops
from edge_reid.data.searches import Protocols, Search, searches_within
from edge_reid.errors import EdgeReidError
from edge_reid.images import Modality, read_image

Embed = Callable[[Sequence[Image], Modality], Vectors]
Compare = Callable[[Vectors, Vectors], Iterable[Array]]  # a row of likenesses for each query

_CHUNK = 120


class Embedded:
    """The vectors of some files, each embedded once, for any part of them."""

    def __init__(self, crops: LabelledCrops, vectors: Vectors) -> None:
        self._rows, self._vectors = {path: row for row, path in enumerate(crops.paths)}, vectors

    @classmethod
    def read(cls, protocols: Protocols, embed: Embed) -> "Embedded":
        searches = [search for trials in protocols.values() for search in trials]
        crops = LabelledCrops.join([part for s in searches for part in (s.queries, s.gallery)])
        crops = crops[np.array([*{path: row for row, path in enumerate(crops.paths)}.values()])]
        return cls(crops, embed_files(embed, crops))

    def __getitem__(self, crops: LabelledCrops) -> Vectors:
        return self._vectors[[self._rows[path] for path in crops.paths]]


def embed_files(embed: Embed, crops: LabelledCrops) -> Vectors:
    parts, order = [], np.argsort(crops.infrared, kind="stable")
    for modality in ("colour", "infrared"):
        paths = crops.paths[crops.infrared == (modality == "infrared")]
        for start in range(0, len(paths), _CHUNK):
            parts.append(embed([*map(read_image, paths[start : start + _CHUNK])], modality))
    return np.concatenate(parts)[order.argsort()]


def cosines(queries: Vectors, gallery: Vectors) -> Iterator[Array]:
    for start in range(0, len(queries), _CHUNK):
        yield from queries[start : start + _CHUNK] @ gallery.T


def evaluate_retrieval(embed: Embed, protocols: Protocols) -> dict[str, float]:
    return score_protocols(protocols, Embedded.read(protocols, embed))


def score_within(crops: LabelledCrops, vectors: Vectors) -> dict[str, float]:
    """For crops that name no queries; of two modalities, infrared searches colour."""
    search = next(iter(searches_within(crops).values()))
    return score_protocols({"": search}, Embedded(crops, vectors))


def score_protocols(
    protocols: Protocols, vectors: Embedded, compare: Compare = cosines
) -> dict[str, float]:
    scores: dict[str, float] = {}
    for name, searches in protocols.items():
        trials = [
            score_search(s, compare(vectors[s.queries], vectors[s.gallery])) for s in searches
        ]
        scores |= {f"{name} {key}".strip(): mean(t[key] for t in trials) for key in trials[0]}
    return scores


def candidates(search: Search) -> Iterator[tuple[Array, Array]]:
    """For each query, masks of the gallery: its right matches, and its wrong ones."""
    queries, gallery, across_cameras = search.queries, search.gallery, search.across_cameras
    names, people = np.unique(gallery.labels, return_inverse=True)
    numbers = {name: number for number, name in enumerate(names.tolist())}
    for row, label in enumerate(queries.labels.tolist()):
        right = people == numbers.get(label, -1)
        wrong = gallery.apart(np.array([label]), names)[0, people] if gallery.seen_with else ~right
        if across_cameras:
            elsewhere = gallery.cameras != queries.cameras[row]
            right &= elsewhere
            wrong &= elsewhere | (search.rules != "sysu")
        if search.rules == "recall":
            right[row] = False
        yield right, wrong


def score_search(search: Search, likenesses: Iterable[Array]) -> dict[str, float]:
    """Percentages, over the queries that have a match."""
    first_ranks, precisions = [], []
    for scores, (right, wrong) in zip(likenesses, candidates(search), strict=True):
        if right.any():
            ranks = ranks_of_matches(scores, right, wrong)
            precisions.append(average_precision(ranks))
            if search.rules == "sysu":
                ahead = search.gallery.labels[wrong & (scores >= scores[right].max())]
                ranks[0] = 1 + len(set(ahead))
            first_ranks.append(ranks[0])
    if not precisions:
        raise EdgeReidError("no query has a match in the gallery")
    name, tops = ("recall@", (1, 2, 4, 8)) if search.rules == "recall" else ("rank", (1, 5, 10))
    found = {f"{name}{k}": 100 * float(np.mean(np.array(first_ranks) <= k)) for k in tops}
    return found | {"mAP": 100 * float(np.mean(precisions))}


def ranks_of_matches(scores: Array, right: Array, wrong: Array) -> Array:
    """From 1, best first. A tie counts against the match."""
    matches = np.sort(scores[right])[::-1]
    others = np.sort(scores[wrong & (scores >= matches[-1])])
    return np.arange(1, len(matches) + 1) + len(others) - np.searchsorted(others, matches)


def average_precision(ranks: Array) -> float:
    return float((np.arange(1, len(ranks) + 1) / ranks).mean())
