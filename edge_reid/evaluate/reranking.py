"""k-reciprocal re-ranking (Zhong et al., CVPR 2017), in memory that grows linearly.

Two crops are alike if they have the same mutual neighbours. Each crop's neighbourhood is one row
of a sparse matrix, which is held as sorted `row * count + column` keys and their values.
"""

from collections.abc import Iterator

import numpy as np

from edge_reid.arrays import Array, Vectors
from edge_reid.evaluate.retrieval import cosines

_NEIGHBOURS, _AVERAGED, _ORIGINAL_SHARE = 20, 6, 0.3  # the paper's k1, k2 and lambda
_CHUNK = 256


def reranked(queries: Vectors, gallery: Vectors) -> Iterator[Array]:
    """For each query, the gallery's likenesses: one minus the re-ranked distance."""
    vectors = np.concatenate([queries, gallery])
    nearest, farthest = _nearest(vectors)
    rows, columns, weights = _averaged(_neighbourhoods(vectors, nearest, farthest), nearest)
    row_starts = np.searchsorted(rows, np.arange(len(queries) + 1))
    by_column = np.argsort(columns, kind="stable")
    column_starts = np.searchsorted(columns[by_column], np.arange(len(vectors) + 1))
    for query, similarities in enumerate(cosines(queries, gallery)):
        own = slice(row_starts[query], row_starts[query + 1])
        places, lengths = _spans(column_starts, columns[own])
        shared = np.minimum(weights[by_column[places]], weights[own].repeat(lengths))
        overlap = np.bincount(rows[by_column[places]], shared, len(vectors))[len(queries) :]
        original = 1 - (1 - similarities) / farthest[query]
        yield (1 - _ORIGINAL_SHARE) * overlap / (2 - overlap) + _ORIGINAL_SHARE * original


def _nearest(vectors: Vectors) -> tuple[Array, Array]:
    """Each crop's neighbours, itself first, and its largest cosine distance."""
    count = min(_NEIGHBOURS + 1, len(vectors))
    nearest, farthest = np.empty((len(vectors), count), np.int64), np.empty(len(vectors))
    for row, similarities in enumerate(cosines(vectors, vectors)):
        farthest[row], similarities[row] = max(1 - similarities.min(), 1e-6), 2
        best = np.flatnonzero(similarities >= np.partition(similarities, -count)[-count])
        nearest[row] = best[np.argsort(-similarities[best], kind="stable")[:count]]
    return nearest, farthest


def _mutual(nearest: Array) -> Array:
    """The neighbours that have the crop among their own; -1 in place of the others."""
    crops = np.arange(len(nearest))[:, None]
    returned = np.stack([(nearest[column] == crops).any(1) for column in nearest.T], axis=1)
    return np.where(returned, nearest, -1)


def _neighbourhoods(vectors: Vectors, nearest: Array, farthest: Array) -> tuple[Array, Array]:
    """Mutual neighbours, with those of theirs that mostly agree; weighted by closeness."""
    wide, narrow = _mutual(nearest), _mutual(nearest[:, : _NEIGHBOURS // 2 + 1])
    count, keys, weights = len(vectors), [], []
    for start in range(0, count, _CHUNK):
        own = wide[start : start + _CHUNK]
        theirs = np.where(own[..., None] >= 0, narrow[own], -1)
        agreeing = (theirs[..., None] == own[:, None, None]).any(-1) & (theirs >= 0)
        taken = 3 * agreeing.sum(-1, keepdims=True) > 2 * (theirs >= 0).sum(-1, keepdims=True)
        members = np.hstack([own, np.where(taken, theirs, -1).reshape(len(own), -1)])
        keys.append(
            np.unique((np.arange(start, start + len(own))[:, None] * count + members)[members >= 0])
        )
        rows, columns = np.divmod(keys[-1], count)
        closeness = np.exp(((vectors[rows] * vectors[columns]).sum(1) - 1) / farthest[rows])
        weights.append(closeness / np.bincount(rows - start, closeness)[rows - start])
    return np.concatenate(keys), np.concatenate(weights)


def _averaged(matrix: tuple[Array, Array], nearest: Array) -> tuple[Array, Array, Array]:
    """Rows, columns and weights, after each row became the mean of its nearest crops' rows."""
    (keys, weights), count, nearest = matrix, len(nearest), nearest[:, :_AVERAGED]
    starts, parts = np.searchsorted(keys, count * np.arange(count + 1)), []
    for start in range(0, count, _CHUNK):
        sources = nearest[start : start + _CHUNK]
        places, lengths = _spans(starts, sources.ravel())
        rows = np.arange(start, start + len(sources)).repeat(sources.shape[1]).repeat(lengths)
        merged, inverse = np.unique(rows * count + keys[places] % count, return_inverse=True)
        means = np.bincount(inverse, weights[places]) / sources.shape[1]
        parts.append((*np.array(np.divmod(merged, count), np.int32), means.astype(np.float32)))
    rows, columns, weights = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, weights


def _spans(starts: Array, chosen: Array) -> tuple[Array, Array]:
    """The places from `starts[i]` up to `starts[i + 1]` of each chosen i, and their counts."""
    lengths = starts[chosen + 1] - starts[chosen]
    return (starts[chosen] - lengths.cumsum() + lengths).repeat(lengths) + np.arange(
        lengths.sum()
    ), lengths
