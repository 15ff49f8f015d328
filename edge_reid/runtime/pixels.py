"""What other people's graphs want as input. Our own take uint8 BGR pictures as they are."""

from typing import Literal

import numpy as np

from edge_reid.arrays import Array

Pixels = Literal["uint8", "bgr255", "rgb01", "imagenet"]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_SPREAD = (0.229, 0.224, 0.225)


def prepare(batch: Array, pixels: Pixels) -> Array:
    """Turn (N, H, W, 3) uint8 BGR into the graph's input; all but ours are NCHW float32."""
    if pixels == "uint8":
        return batch
    planes = batch.transpose(0, 3, 1, 2)
    if pixels == "bgr255":
        return planes.astype(np.float32, order="C")
    rgb = planes[:, ::-1].astype(np.float32, order="C")
    rgb /= 255
    if pixels == "imagenet":
        rgb -= np.array(IMAGENET_MEAN, np.float32)[:, None, None]
        rgb /= np.array(IMAGENET_SPREAD, np.float32)[:, None, None]
    return rgb
