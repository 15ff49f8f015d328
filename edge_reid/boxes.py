"""Geometry on (N, 4) arrays of x1 y1 x2 y2."""

import numpy as np

from edge_reid.arrays import Array, Boxes, Image


def sizes(boxes: Boxes) -> Array:
    """(N, 2) width and height."""
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: Boxes) -> Array:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(first: Boxes, second: Boxes) -> Array:
    """(N, M) shared area of every pair."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    extent = np.maximum(high - low, 0)
    return extent[..., 0] * extent[..., 1]


def iou(first: Boxes, second: Boxes) -> Array:
    """(N, M) intersection over union of every pair."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def clip(boxes: Boxes, height: int, width: int) -> Boxes:
    return np.minimum(np.maximum(boxes, 0), np.array([width, height] * 2, boxes.dtype))


def from_centres(rows: Array) -> Boxes:
    """From centre x, centre y, width, height."""
    half = rows[:, 2:4] / 2
    return np.concatenate([rows[:, :2] - half, rows[:, :2] + half], axis=1)


def to_centres(boxes: Boxes) -> Array:
    return np.concatenate([(boxes[:, :2] + boxes[:, 2:]) / 2, sizes(boxes)], axis=1)


def from_corners(rows: Array) -> Boxes:
    """From left, top, width, height."""
    return np.concatenate([rows[:, :2], rows[:, :2] + rows[:, 2:4]], axis=1)


def to_corners(boxes: Boxes) -> Array:
    return np.concatenate([boxes[:, :2], sizes(boxes)], axis=1)


def whole_picture(image: Image) -> Boxes:
    return np.array([[0, 0, image.shape[1], image.shape[0]]], np.float32)


def cut_out(image: Image, boxes: Boxes) -> list[Image]:
    """Views of the image under boxes that lie inside it and are a pixel or more across."""
    return [image[y1:y2, x1:x2] for x1, y1, x2, y2 in (boxes + 0.5).astype(int).tolist()]
