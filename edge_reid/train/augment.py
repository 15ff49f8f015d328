"""Random changes that stand in for the cameras which a model has never seen."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_reid.arrays import Image
from edge_reid.images import resize
from edge_reid.train.recipe import Framing, Light

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_TO_GREY = np.array([[0.114, 0.587, 0.299]] * 3, np.float32)


def relight(image: Image, chances: Light, random: Generator) -> Image:
    """Another exposure, white balance, saturation, lens and sensor."""
    gamma, gain = np.ones(3), np.ones(3)
    if random.random() < chances.gamma:
        gamma *= np.exp(random.uniform(-0.5, 0.5))
        gain *= np.exp(random.uniform(-0.45, 0.3))
    if random.random() < chances.colour_cast:
        gamma *= np.exp(random.uniform(-0.1, 0.1, 3))
        gain *= np.exp(random.uniform(-0.12, 0.12, 3))
    image = cv2.LUT(image, (255 * gain * _LEVELS**gamma + 0.5).clip(0, 255).astype(np.uint8))
    if random.random() < chances.saturation:
        amount = np.exp(random.uniform(-0.55, 0.4))
        image = cv2.transform(image, amount * np.eye(3) + (1 - amount) * _TO_GREY)
    if random.random() < chances.blur:
        height, width = image.shape[:2]
        down, across = random.uniform(0.35, 0.9) * random.uniform(0.85, 1.1, 2)
        image = resize(resize(image, round(height * down), round(width * across)), height, width)
    if random.random() < chances.noise:
        reach = random.integers(3, 16, dtype=np.int16)
        noise = random.integers(-reach, reach + 1, image.shape, np.int16)
        image = (image + noise).clip(0, 255).astype(np.uint8)
    return image


def reframe(crop: Image, other: Image, chances: Framing, random: Generator) -> Image:
    """Another box round the same person, perhaps mirrored, or partly behind a piece of `other`."""
    height, width = crop.shape[:2]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    seen = corners.copy()
    if random.random() < chances.loose_box:
        left, right = random.uniform(-0.12, 0.16, 2)
        top, bottom = random.uniform(-0.06, 0.07, 2)
        lean = random.normal(0, 0.03)
        seen += [
            [left + lean, top],
            [lean - right, top],
            [-right - lean, -bottom],
            [left - lean, -bottom],
        ]
    if random.random() < chances.half_body:
        seen[2:, 1] = random.uniform(0.5, 0.8)
    if random.random() < chances.low_camera:  # the legs loom; the other way round, the head does
        seen[:2, 0] += np.array([-1, 1]) * random.uniform(-0.08, 0.16)
    if random.random() < 0.5:
        seen = seen[[1, 0, 3, 2]]
    size = np.array([width - 1, height - 1], np.float32)
    warp = cv2.getPerspectiveTransform(seen * size, corners * size)
    crop = cv2.warpPerspective(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if random.random() < chances.occlusion:
        rows, columns = (
            int(height * random.uniform(0.15, 0.5)),
            int(width * random.uniform(0.25, 0.7)),
        )
        (y, from_y), (x, from_x) = (
            random.integers(0, spare + 1, 2) for spare in (height - rows, width - columns)
        )
        piece = other[from_y : from_y + rows, from_x : from_x + columns]
        crop[y : y + rows, x : x + columns] = piece[::-1]  # upside down, it passes for no garment
    return crop


def invent_outfit(top: Image, bottom: Image, random: Generator) -> Image:
    """Someone new for a teacher to describe: recoloured, or one's top over another's legs."""
    kind = random.random()
    if kind < 0.3:
        return _recolour(top, random)
    if kind < 0.6:
        bottom = top
    if kind < 0.8:
        top, bottom = (
            (_recolour(top, random), bottom)
            if random.random() < 0.6
            else (top, _recolour(bottom, random))
        )
    rows = np.linspace(0, 1, len(top), dtype=np.float32)[:, None, None]
    blend = ((rows - random.uniform(0.45, 0.58)) * 16 + 0.5).clip(0, 1)
    return (top * (1 - blend) + bottom * blend).astype(np.uint8)


def _recolour(crop: Image, random: Generator) -> Image:
    """Turn the hues and scale the saturation, below the head."""
    turn = cv2.Rodrigues(np.full(3, random.uniform(0.4, 2 * np.pi - 0.4) / np.sqrt(3)))[0]
    amount = np.exp(random.uniform(-0.5, 0.5))
    recoloured = cv2.transform(crop, turn @ (amount * np.eye(3) + (1 - amount) * _TO_GREY))
    head = len(crop) // 7
    recoloured[:head] = crop[:head]
    return recoloured
