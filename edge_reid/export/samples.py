"""Pictures to calibrate INT8 with and to check a bundle on."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from edge_reid import boxes as geometry
from edge_reid.arrays import Image
from edge_reid.data.identities import training_folder
from edge_reid.errors import EdgeReidError
from edge_reid.images import is_image, list_images, read_image, thumbnail
from edge_reid.media.sources import open_source
from edge_reid.runtime.bundle import Task
from edge_reid.runtime.detector import Detector

Item = TypeVar("Item")

_WANTED = {"embedder": 600, "detector": 200}
_FEWEST = 8
_LARGEST_CROP = 300 * 200  # pixels; a larger picture is a scene, unless it is tall and thin


def read_samples(data: Path, task: Task) -> list[Image]:
    """A seeded choice of frames for a detector, or of crops for an embedder."""
    wanted, pictures = _WANTED[task], _pictures(data, _WANTED[task])
    samples = list(islice(pictures if task == "detector" else _crops(pictures), wanted))
    if len(samples) < _FEWEST:
        kind = "pictures" if task == "detector" else "people"
        raise EdgeReidError(f"{data}: {len(samples)} {kind} are too few; {_FEWEST} are the least")
    return samples


def drawn_samples(task: Task) -> list[Image]:
    """Cartoon people, which differ from each other whatever the user's pictures are like."""
    random = np.random.default_rng(0)
    figures = [_draw_person(random) for _ in range(32)]
    if task == "embedder":
        return figures
    scenes = np.reshape(figures, (4, 2, 4, *figures[0].shape))
    return [np.vstack([np.hstack(row) for row in scene]) for scene in scenes]


def _pictures(data: Path, wanted: int) -> Iterator[Image]:
    if not data.is_dir() and not is_image(data):
        frames = (thumbnail(frame.image, 960) for frame in open_source(str(data.absolute())))
        yield from _choose(frames, min(wanted, _WANTED["detector"]))
        return
    paths = list_images(training_folder(data), recursive=True) if data.is_dir() else [data]
    for path in _choose(paths, 4 * wanted):
        yield thumbnail(read_image(path), 960)


def _choose(items: Iterable[Item], count: int) -> list[Item]:
    """Evenly from all along a sequence of unknown length, in a shuffled order."""
    kept, every = list[Item](), 1
    for index, item in enumerate(items):
        if index % every == 0:
            kept.append(item)
        if len(kept) > count:
            kept, every = kept[::2], 2 * every
    return [kept[index] for index in np.random.default_rng(0).permutation(len(kept))]


def _crops(pictures: Iterable[Image]) -> Iterator[Image]:
    detector = None
    for picture in pictures:
        height, width = picture.shape[:2]
        if height * width <= _LARGEST_CROP or height >= 1.9 * width:
            yield picture
        else:
            detector = detector or Detector()
            yield from geometry.cut_out(picture, detector(picture).boxes[:4])


def _draw_person(random: np.random.Generator) -> Image:
    ground, top, legs, skin = random.integers(20, 236, (4, 3)).tolist()
    picture = np.full((144, 72, 3), ground, np.uint8)
    for hip, foot, shoulder, hand in ((30, 27, 22, 17), (42, 45, 50, 55)):
        cv2.line(picture, (hip, 75), (foot + int(random.integers(-5, 6)), 132), legs, 11)
        cv2.line(picture, (shoulder, 34), (hand, 74), top, 7)
    cv2.rectangle(picture, (23, 28), (49, 76), top, -1)
    cv2.circle(picture, (36, 17), 9, skin, -1)
    grain = random.normal(0, 14, picture.shape[:2])[..., None]
    return cv2.GaussianBlur((picture + grain).clip(0, 255).astype(np.uint8), (0, 0), 1)
