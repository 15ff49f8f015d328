"""Rank-k and mean average precision, by the Market-1501 protocol."""

from collections.abc import Callable, Sequence

import numpy as np

from edge_reid.arrays import Image, Vectors
from edge_reid.data.identities import LabelledCrops
from edge_reid.errors import EdgeReidError
from edge_reid.images import read_image

Embed = Callable[[Sequence[Image]], Vectors]

_CHUNK = 128


def embed_files(embed: Embed, crops: LabelledCrops) -> Vectors:
    chunks = (crops.paths[start : start + _CHUNK] for start in range(0, len(crops), _CHUNK))
    return np.concatenate([embed([read_image(path) for path in chunk]) for chunk in chunks])


def evaluate_retrieval(
    embed: Embed, queries: LabelledCrops, gallery: LabelledCrops
) -> dict[str, float]:
    return score_retrieval(
        queries, embed_files(embed, queries), gallery, embed_files(embed, gallery)
    )


def score_within(crops: LabelledCrops, vectors: Vectors) -> dict[str, float]:
    """For a set that names no queries."""
    asks = crops.is_query
    return score_retrieval(crops[asks], vectors[asks], crops[~asks], vectors[~asks])


def score_retrieval(
    queries: LabelledCrops,
    query_vectors: Vectors,
    gallery: LabelledCrops,
    gallery_vectors: Vectors,
) -> dict[str, float]:
    """Percentages. Matches from the query's own camera are left out, unless all are such."""
    views = {
        *zip(queries.labels, queries.cameras, strict=True),
        *zip(gallery.labels, gallery.cameras, strict=True),
    }
    one_camera = len(views) == len({label for label, _ in views})
    first_ranks, precisions = [], []
    for start in range(0, len(queries), _CHUNK):
        for row, scores in enumerate(query_vectors[start : start + _CHUNK] @ gallery_vectors.T):
            same = gallery.labels == queries.labels[start + row]
            counts = same & (one_camera | (gallery.cameras != queries.cameras[start + row]))
            if not counts.any():
                continue
            right = np.sort(scores[counts])[::-1]
            wrong = np.sort(scores[~same & (scores >= right[-1])])
            hits = np.arange(1, len(right) + 1)
            ranks = hits + len(wrong) - np.searchsorted(wrong, right)  # a tie counts against us
            first_ranks.append(ranks[0])
            precisions.append((hits / ranks).mean())
    if not precisions:
        raise EdgeReidError("no query has a match in the gallery from another camera")
    scores = {f"rank{k}": 100 * float(np.mean(np.array(first_ranks) <= k)) for k in (1, 5)}
    return scores | {"mAP": 100 * float(np.mean(precisions))}
