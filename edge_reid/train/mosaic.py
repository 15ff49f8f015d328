"""A detector's training picture: a grid of scenes, zoomed and shifted onto a square canvas."""

from collections.abc import Callable
from itertools import pairwise, product

import cv2
import numpy as np
from numpy.random import Generator

from edge_reid import boxes as geometry
from edge_reid.arrays import Array, Image
from edge_reid.train.augment import relight
from edge_reid.train.recipe import DetectorRecipe

# A picture, and its people as rows of x1 y1 x2 y2 ignored.
Labelled = tuple[Image, Array]

_ZOOM = (0.75, 1.6)  # against the scale at which a scene just covers its tile
_MIN_HEIGHT = 14  # pixels; smaller people are ignored
_MIN_VISIBLE = 0.25  # of a box; people cut off by more are ignored


def compose(draw: Callable[[], Labelled], recipe: DetectorRecipe, random: Generator) -> Labelled:
    side = recipe.canvas
    rows, columns = (
        pairwise(
            [
                0,
                *(side * (np.arange(1, n) + random.uniform(-0.3, 0.3, n - 1)) / n).astype(int),
                side,
            ]
        )
        for n in recipe.mosaics[random.integers(len(recipe.mosaics))]
    )
    canvas, people = np.empty((side, side, 3), np.uint8), []
    for (top, bottom), (left, right) in product(rows, columns):
        tile, placed = _place(draw(), bottom - top, right - left, random)
        canvas[top:bottom, left:right] = relight(tile, recipe.light, random)
        people.append(placed + np.array([left, top, left, top, 0]))
    return canvas, np.concatenate(people).astype(np.float32)


def _place(scene: Labelled, height: int, width: int, random: Generator) -> Labelled:
    """A window onto the scene, near one of its people, with the boxes that show in it."""
    image, people = scene
    size, window = np.array(image.shape[1::-1]), np.array([width, height])
    stretch = np.exp(random.uniform(-0.15, 0.15) * np.array([1, -1]))
    scale = (window / size).max() * np.exp(random.uniform(*np.log(_ZOOM))) * stretch
    if scale.max() < 0.4 and random.random() < 0.7:  # far people come both smooth and aliased
        image = cv2.blur(image, (3, 3))

    focus = random.uniform(0, size)
    if len(people):
        box = people[random.integers(len(people))]
        focus = (box[:2] + box[2:4]) / 2
    spare = window - size * scale
    shift = window * random.uniform(0.15, 0.85, 2) - focus * scale
    shift = shift.clip(np.minimum(spare, 0), np.maximum(spare, 0))

    warp = np.column_stack([np.diag(scale), shift + (scale - 1) / 2])  # pixel centres, not corners
    tile = cv2.warpAffine(image, warp, (width, height), borderValue=(114, 114, 114))
    whole = people[:, :4] * np.tile(scale, 2) + np.tile(shift, 2)
    boxes = geometry.clip(whole, height, width)
    if random.random() < 0.5:
        tile, boxes[:, [0, 2]] = cv2.flip(tile, 1), width - boxes[:, [2, 0]]
    ignored = (
        (people[:, 4] > 0)
        | (geometry.sizes(boxes)[:, 1] < _MIN_HEIGHT)
        | (geometry.areas(boxes) < _MIN_VISIBLE * geometry.areas(whole))
    )
    return tile, np.column_stack([boxes, ignored])[geometry.sizes(boxes).min(1) > 1]
