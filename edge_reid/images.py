"""The one way that pictures get in: for training, enrolling and queries alike."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from edge_reid.arrays import Array, Image
from edge_reid.errors import EdgeReidError

Modality = Literal["colour", "infrared"]

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif"),
    *(".tif", ".tiff", ".ppm", ".pgm"),
}


def read_image(path: Path) -> Image:
    """Decode a file to upright BGR, whatever its EXIF orientation, depth or channels."""
    if not path.is_file():
        raise EdgeReidError(f"{path}: no such file")
    image = decode_image(path.read_bytes())
    if image is None:
        raise EdgeReidError(f"{path}: not a readable image")
    return image


def silence_opencv() -> None:
    """Its logs and FFmpeg's repeat addresses, passwords and all. We report failures ourselves."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logs: Any = getattr(cv2.utils, "logging", cv2)  # it moved within OpenCV 4
    logs.setLogLevel(0)


def decode_image(data: bytes) -> Image | None:
    silence_opencv()
    if data.startswith(b"\x89PNG") and b"IEND" not in data:  # cut short: libpng would print that
        return None
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:  # no bytes, or too many pixels
        return None


def encode_jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


def as_bgr(image: Array) -> Image:
    """Check a caller's array, and give grey and BGRA ones three channels."""
    if not isinstance(image, np.ndarray):
        raise EdgeReidError(f"wanted an image as a NumPy array, got {type(image).__name__}")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise EdgeReidError(
            f"wanted a uint8 image of shape (height, width, 3), got {image.dtype} {image.shape}"
        )
    if image.size == 0:
        raise EdgeReidError(f"the image is empty: its shape is {image.shape}")
    if channels == 3:
        return image
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def resize(image: Image, height: int, width: int) -> Image:
    """The resampling that every network is trained and run with."""
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


def resize_crop(crop: Image, height: int, width: int) -> Image:
    """Like `resize`, but a much larger crop is averaged down, so that stripes do not alias."""
    if crop.shape[0] > 1.5 * height:
        doubled = resize(crop, 2 * height, 2 * width)
        return cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)
    return resize(crop, height, width)


def thumbnail(crop: Image, longest: int = 256) -> Image:
    """A copy that is small enough to keep, and large enough for any embedder."""
    scale = min(1, longest / max(crop.shape[:2]))
    return resize_crop(crop, *(max(1, round(side * scale)) for side in crop.shape[:2]))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def list_images(folder: Path, *, recursive: bool = False) -> list[Path]:
    """A folder's pictures in natural order (2.jpg before 10.jpg). There must be some."""
    if not folder.is_dir():
        raise EdgeReidError(f"{folder}: no such folder")
    paths = sorted(filter(is_image, walk(folder, recursive=recursive)), key=_natural_order)
    if not paths:
        raise EdgeReidError(f"{folder}: no images in this folder")
    return paths


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The files as they are given, and the pictures of the folders."""
    return [file for path in paths for file in (list_images(path) if path.is_dir() else [path])]


def walk(folder: Path, *, recursive: bool = True) -> Iterator[Path]:
    """The files of a folder, following links and leaving out hidden folders."""
    for path in folder.iterdir():
        if not path.is_dir():
            yield path
        elif recursive and not path.name.startswith((".", "__")):
            yield from walk(path)


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
