"""Drawn people, for checks and timing that need no pictures."""

import cv2
import numpy as np

from edge_reid.arrays import Image


def drawn_samples(task: str) -> list[Image]:
    """Cartoon people, which differ from each other whatever the user's pictures are like."""
    random = np.random.default_rng(0)
    figures = [draw_person(random) for _ in range(32)]
    if task == "embedder":
        return figures
    scenes = np.reshape(figures, (4, 2, 4, *figures[0].shape))
    return [np.vstack([np.hstack(row) for row in scene]) for scene in scenes]


def draw_person(random: np.random.Generator) -> Image:
    ground, top, legs, skin = random.integers(20, 236, (4, 3)).tolist()
    picture = np.full((144, 72, 3), ground, np.uint8)
    for hip, foot, shoulder, hand in ((30, 27, 22, 17), (42, 45, 50, 55)):
        cv2.line(picture, (hip, 75), (foot + int(random.integers(-5, 6)), 132), legs, 11)
        cv2.line(picture, (shoulder, 34), (hand, 74), top, 7)
    cv2.rectangle(picture, (23, 28), (49, 76), top, -1)
    cv2.circle(picture, (36, 17), 9, skin, -1)
    grain = random.normal(0, 14, picture.shape[:2])[..., None]
    return cv2.GaussianBlur((picture + grain).clip(0, 255).astype(np.uint8), (0, 0), 1)
