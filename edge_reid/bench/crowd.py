"""A scripted scene with an exact number of people, so that timing needs no footage."""

from collections.abc import Iterator
from itertools import count

import cv2
import numpy as np

from edge_reid.arrays import Image
from edge_reid.figures import draw_person
from edge_reid.images import resize
from edge_reid.runtime.detector import Detections, Detector

WIDTH, HEIGHT, FPS = 1280, 720, 15
_STAY_SECONDS = 4  # then someone new takes their place
_COLUMNS, _SIZE = 10, (240, 96)


class ScriptedDetector(Detector):
    """Runs the real detector for its time, and gives the script's boxes."""

    found: Detections

    def __call__(self, frame: Image) -> Detections:
        super().__call__(frame)
        return self.found


def crowd(people: int) -> Iterator[tuple[Image, Detections]]:
    """Up to twenty drawn people who sway, and are replaced one after another."""
    random = np.random.default_rng(people)
    ground = cv2.resize(random.integers(60, 200, (45, 80, 3), np.uint8), (WIDTH, HEIGHT))
    figures, stay = dict[int, Image](), _STAY_SECONDS * FPS
    for number in count():
        frame, boxes = ground.copy(), []
        for place in range(people):
            if place not in figures or (number + place * stay // people) % stay == 0:
                figures[place] = resize(draw_person(random), *_SIZE)
            row, column = divmod(place, _COLUMNS)
            x, y = 30 + 124 * column + round(12 * np.sin(number / 8 + place)), 70 + 330 * row
            frame[y : y + _SIZE[0], x : x + _SIZE[1]] = figures[place]
            boxes.append((x, y, x + _SIZE[1], y + _SIZE[0]))
        yield frame, Detections(np.array(boxes, np.float32), np.full(people, 0.8, np.float32))
