"""Average precision of a person detector at an IoU of 0.5."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Boxes, Image
from edge_reid.data.mot import is_sequence, sequence_scenes
from edge_reid.data.scenes import Scene, read_scenes
from edge_reid.errors import EdgeReidError
from edge_reid.images import read_image
from edge_reid.runtime.detector import Detections

MIN_SCORE = 0.05  # ask a detector for boxes down to this score
MIN_HEIGHT = 1 / 8  # of the frame; a smaller person is neither a hit nor a miss
_MIN_IOU = 0.5


def labelled_scenes(data: Path) -> list[Scene]:
    """Of a MOT sequence, or of a folder with YOLO, VOC or COCO labels."""
    return sequence_scenes(data) if is_sequence(data) else read_scenes(data)


def evaluate_detection(
    detect: Callable[[Image], Detections], scenes: Iterable[Scene]
) -> dict[str, float]:
    pictures = ((scene, read_image(scene.path)) for scene in scenes)
    return score_detection(
        detect, ((image, s.pixel_boxes(image), s.ignored) for s, image in pictures)
    )


def score_detection(
    detect: Callable[[Image], Detections], pictures: Iterable[tuple[Image, Boxes, Array]]
) -> dict[str, float]:
    """The area under the precision-recall curve, and the recall at its end, as percentages.

    Each picture comes with its true boxes, and a mask of those that are neither hit nor miss.
    """
    scores, outcomes, people = [], [], 0
    for image, boxes, excepted in pictures:
        truth = geometry.clip(boxes, *image.shape[:2])
        found, least = detect(image), MIN_HEIGHT * len(image)
        ignored = excepted | (geometry.sizes(truth)[:, 1] < least)
        hit, excused = _match(found.boxes, truth, ignored)
        counts = hit | ~(excused | (geometry.sizes(found.boxes)[:, 1] < least))
        scores.append(found.scores[counts])
        outcomes.append(hit[counts])
        people += int((~ignored).sum())
    if not people:
        raise EdgeReidError("nobody in these pictures is an eighth of the frame tall or more")
    hits = np.concatenate(outcomes)[np.argsort(-np.concatenate(scores), kind="stable")]
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return {
        "AP": 100 * float(envelope[hits].sum()) / people,
        "recall": 100 * int(hits.sum()) / people,
    }


def _match(boxes: Boxes, truth: Boxes, ignored: Array) -> tuple[Array, Array]:
    """Which boxes, best first, claim a person; and which lie on someone who is ignored."""
    overlaps = geometry.iou(boxes, truth)
    hit, free = np.zeros(len(boxes), bool), ~ignored
    for row, overlap in enumerate(overlaps):
        if (overlap * free).max(initial=0) >= _MIN_IOU:
            hit[row], free[(overlap * free).argmax()] = True, False
    return hit, overlaps[:, ignored].max(1, initial=0) >= _MIN_IOU
