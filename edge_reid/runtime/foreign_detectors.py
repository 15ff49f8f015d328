"""YOLOv8/11, YOLOX and SSD graphs, told apart by the shape of their output.

People are class 0 of a YOLO and label 1 of an SSD, as in models trained on COCO and in Intel's.
"""

from pathlib import Path
from typing import Literal

import numpy as np

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Boxes, Image
from edge_reid.errors import EdgeReidError
from edge_reid.images import resize
from edge_reid.runtime import grid
from edge_reid.runtime.bundle import Bundle, Manifest
from edge_reid.runtime.engines import Engine, load_engine
from edge_reid.runtime.engines.base import Shape
from edge_reid.runtime.foreign import wrap
from edge_reid.runtime.pixels import prepare

_PADDING = 114  # the grey that both YOLOs are trained to see round a frame


def wrap_detector(path: Path) -> Bundle:
    if not path.is_file():
        raise EdgeReidError(f"{path}: no such file")
    engine = load_engine(path, None, threads=1)
    family = _family(engine.input_shape, engine.output_shape)
    if family is None:
        raise EdgeReidError(
            f"{path}: not a YOLOv8/11, YOLOX or SSD detector with a fixed input size: "
            f"it takes {engine.input_shape} and gives {engine.output_shape}"
        )
    return wrap(path, "detector", "rgb01" if family == "yolov8" else "bgr255")


def find_with_foreign(
    engine: Engine, manifest: Manifest, frame: Image, min_score: float
) -> tuple[Boxes, Array]:
    """Boxes in frame pixels and their scores, before overlapping ones are removed."""
    family = _family(engine.input_shape, engine.output_shape)
    height, width = manifest.height, manifest.width
    if family == "ssd":
        rows = engine(prepare(resize(frame, height, width)[None], manifest.pixels))[0, 0]
        rows = rows[np.logical_and.accumulate(rows[:, 0] >= 0)]  # an image number of -1 ends them
        rows = rows[(rows[:, 1] == 1) & (rows[:, 2] >= min_score)]
        return rows[:, 3:] * np.array(frame.shape[1::-1] * 2, np.float32), rows[:, 2]

    scale = min(height / frame.shape[0], width / frame.shape[1])
    fitted = resize(frame, *(max(1, int(side * scale)) for side in frame.shape[:2]))
    canvas = np.full((1, height, width, 3), _PADDING, np.uint8)
    canvas[0, : fitted.shape[0], : fitted.shape[1]] = fitted
    output = engine(prepare(canvas, manifest.pixels))[0]
    scores = output[4] if family == "yolov8" else output[:, 4] * output[:, 5]
    keep = scores >= min_score
    if family == "yolov8":
        centres = output[:4, keep].T
    else:
        rows, cells = output[keep], grid.cells(height, width)[keep]
        offsets = (rows[:, :2] - 0.5) * cells[:, 2:]
        centres = np.hstack([cells[:, :2] + offsets, np.exp(rows[:, 2:4]) * cells[:, 2:]])
    return geometry.from_centres(centres) / scale, scores[keep]


def _family(takes: Shape, gives: Shape) -> Literal["ssd", "yolov8", "yolox"] | None:
    match takes, gives:
        case (_, 3, int(), int()), (_, 1, _, 7):
            return "ssd"
        case (_, 3, int(height), int(width)), (_, int(first), int(second)):
            cells = len(grid.cells(height, width))
            if first == cells and second >= 6:
                return "yolox"
            if second == cells and first >= 5:
                return "yolov8"
    return None
