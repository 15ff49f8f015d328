"""A frame in, people's boxes out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Boxes, Image
from edge_reid.errors import EdgeReidError
from edge_reid.images import as_bgr, resize
from edge_reid.runtime import grid
from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.choice import choose
from edge_reid.runtime.foreign import GRAPH_SUFFIXES
from edge_reid.runtime.foreign_detectors import find_with_foreign, wrap_detector
from edge_reid.shipped import DEFAULT_DETECTOR

_SAME_PERSON_IOU = 0.5
_VOTER_IOU = 0.65
_MIN_HEIGHT = 27  # in the pixels of the network's input


@dataclass(frozen=True)
class Detections:
    """Row-aligned, best first: (N, 4) x1 y1 x2 y2 in frame pixels, and scores from 0 to 1."""

    boxes: Boxes
    scores: Array

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Array) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows])


class Detector:
    """Finds the people in a frame of any size and shape.

    Args:
        model: A shipped name, a bundle folder, or a YOLOv8/11, YOLOX or SSD graph file.
        min_score: Weaker boxes are dropped. Lower finds more people, and more that are not.
        engine, precision, threads: As for `Embedder`.
    """

    def __init__(
        self,
        model: str | Path | Bundle | None = None,
        *,
        min_score: float = 0.4,
        engine: str | None = None,
        precision: str | None = None,
        threads: int = 1,
    ) -> None:
        if not 0 <= min_score <= 1:
            raise EdgeReidError(f"min_score must be from 0 to 1, got {min_score}")
        if isinstance(model, str | Path) and Path(model).suffix in GRAPH_SUFFIXES:
            model = wrap_detector(Path(model))
        self.bundle = Bundle.open(model or DEFAULT_DETECTOR, "detector")
        self.choice = choose(self.bundle, engine, precision, threads)
        self.manifest, self.precision = self.bundle.manifest, self.choice.graph.precision
        self.engine, self.min_score = self.choice.load(), min_score

    def min_height(self, frame: Image) -> float:
        """In frame pixels: below it, the network cannot tell a person from a post."""
        return _MIN_HEIGHT * math.sqrt(frame.shape[0] * frame.shape[1] / self.manifest.pixel_count)

    def __call__(self, frame: Image) -> Detections:
        frame, manifest = as_bgr(frame), self.manifest
        if manifest.pixels == "uint8":
            return detect(self.engine, frame, manifest.pixel_count, self.min_score)
        boxes, scores = find_with_foreign(self.engine, manifest, frame, self.min_score)
        return _tidy(Detections(boxes, scores), frame, vote=False)


def detector_input(frame: Image, pixels: int) -> Array:
    """The frame as a batch of one, at about `pixels` pixels and in its own shape."""
    return resize(frame, *grid.input_size(frame.shape[0], frame.shape[1], pixels))[None]


def detect(
    run: Callable[[Array], Array], frame: Image, pixels: int, min_score: float
) -> Detections:
    """Run one of our own networks, as a graph or in training, and decode its cells."""
    batch = detector_input(frame, pixels)
    height, width = batch.shape[1:3]
    output = run(batch)[0]
    least = min(max(min_score, 1e-3), 1 - 1e-6)
    rows = np.flatnonzero(output[:, 0] >= np.log(least / (1 - least)))
    output, cells = output[rows], grid.cells(height, width)[rows]
    reach = np.exp(output[:, 1:]) * cells[:, 2:]
    boxes = np.concatenate([cells[:, :2] - reach[:, :2], cells[:, :2] + reach[:, 2:]], axis=1)
    boxes *= np.array([frame.shape[1] / width, frame.shape[0] / height] * 2, np.float32)
    return _tidy(Detections(boxes, 1 / (1 + np.exp(-output[:, 0]))), frame, vote=True)


def _tidy(candidates: Detections, frame: Image, *, vote: bool) -> Detections:
    """One box a person, inside the frame. With `vote`, it is the mean of those that agree on it."""
    boxes, scores = geometry.clip(candidates.boxes, *frame.shape[:2]), candidates.scores
    best = cv2.dnn.NMSBoxes(geometry.to_corners(boxes), scores, 0, _SAME_PERSON_IOU)  # type: ignore[arg-type]
    kept = Detections(boxes, scores)[np.asarray(best, int)]
    kept = kept[geometry.sizes(kept.boxes).min(1) >= 1]
    if not vote:
        return kept
    votes = (geometry.iou(kept.boxes, boxes) > _VOTER_IOU) * scores**2
    return Detections(votes @ boxes / votes.sum(1, keepdims=True), kept.scores)
