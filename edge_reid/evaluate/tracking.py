"""HOTA (Luiten et al. 2021) and IDF1 (Ristani et al. 2016), by MOTChallenge's rules."""

from collections.abc import Iterable

import numpy as np

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Boxes, assign
from edge_reid.data.mot import Rows
from edge_reid.errors import EdgeReidError

_ALPHAS = np.arange(1, 20) / 20 - 1e-9
_MIN_IOU = 0.5 - 1e-9

# A frame's true people, the reported ones and their overlaps. People are numbered from 0.
_Frame = tuple[Array, Array, Array]


def score_tracking(results: Iterable[tuple[Rows, Array, Boxes]]) -> dict[str, float]:
    """Percentages, from each frame's truth, reported IDs and reported boxes."""
    frames = [_without_distractors(*result) for result in results]
    true_ids, true_counts = np.unique(np.concatenate([f[0] for f in frames]), return_counts=True)
    ids, counts = np.unique(np.concatenate([f[1] for f in frames]), return_counts=True)
    if not len(true_ids):
        raise EdgeReidError("the ground truth has nobody in these frames")
    frames = [(true_ids.searchsorted(a), ids.searchsorted(b), overlap) for a, b, overlap in frames]
    lengths, boxes = true_counts[:, None] + counts, true_counts.sum() + counts.sum()

    together, alignment = np.zeros((2, *lengths.shape))
    for truth, reported, overlap in frames:
        together[np.ix_(truth, reported)] += overlap >= _MIN_IOU
        rivalry = overlap.sum(0) + overlap.sum(1, keepdims=True) - overlap
        alignment[np.ix_(truth, reported)] += overlap / np.maximum(rivalry, 1e-12)
    alignment /= lengths - alignment

    matches = np.zeros((len(_ALPHAS), *lengths.shape))
    for truth, reported, overlap in frames:
        rows, columns = assign(alignment[np.ix_(truth, reported)] * overlap)
        matches[:, truth[rows], reported[columns]] += overlap[rows, columns] >= _ALPHAS[:, None]
    hits = matches.sum((1, 2))
    detection = hits / (boxes - hits)
    association = (matches**2 / (lengths - matches)).sum((1, 2)) / np.maximum(hits, 1)
    return {
        "HOTA": 100 * float(np.sqrt(detection * association).mean()),
        "DetA": 100 * float(detection.mean()),
        "AssA": 100 * float(association.mean()),
        "IDF1": 100 * float(2 * together[assign(together)].sum() / boxes),
    }


def _without_distractors(truth: Rows, ids: Array, boxes: Boxes) -> _Frame:
    overlap = geometry.iou(truth.boxes, boxes)
    kept = np.ones(len(ids), bool)
    if truth.distractors.any():
        rows, columns = assign(overlap * (overlap >= _MIN_IOU))
        kept[columns[truth.distractors[rows]]] = False
    return truth.ids[truth.counted], ids[kept], overlap[np.ix_(truth.counted, kept)]
