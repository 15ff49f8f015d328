"""The cells that our detector predicts at, shared by its training and its decoding."""

from functools import lru_cache

import numpy as np

from edge_reid.arrays import Array

STRIDES = (8, 16, 32)


@lru_cache(maxsize=32)
def cells(height: int, width: int) -> Array:
    """(cells, 3) centre x, centre y and stride, finest level first, row by row."""
    levels = []
    for stride in STRIDES:
        ys, xs = np.mgrid[stride / 2 : height : stride, stride / 2 : width : stride]
        levels.append(np.stack([xs.ravel(), ys.ravel(), np.full(xs.size, stride)], axis=1))
    return np.concatenate(levels).astype(np.float32)


def input_size(frame_height: int, frame_width: int, pixels: int) -> tuple[int, int]:
    """About `pixels` pixels in the frame's own shape, in whole cells of the coarsest stride."""
    step = STRIDES[-1]
    count = max(1, pixels // step**2)
    rows = min(count, max(1, round((count * frame_height / frame_width) ** 0.5)))
    return rows * step, max(1, round(count / rows)) * step
