"""Market-1501 with simulated faults, as CSV manifests: wrong labels, and infrared cameras."""

import zlib
from pathlib import Path

import cv2
import numpy as np

from edge_reid.data.identities import read_crops
from edge_reid.data.tables import write_table
from edge_reid.images import encode_jpeg, read_image

_NIGHT_CAMERAS = (2, 3, 5)


def with_wrong_labels(market: Path, folder: Path, share: float = 0.2) -> Path:
    """The training part, in which a share of the crops carry another person's label."""
    crops, random = read_crops(market / "bounding_box_train"), np.random.default_rng(0)
    names, labels = np.unique(crops.labels, return_inverse=True)
    wrong = random.random(len(crops)) < share
    labels = (labels + wrong * random.integers(1, len(names), len(crops))) % len(names)
    rows = zip(map(Path.absolute, crops.paths), names[labels], crops.cameras, strict=True)
    write_table(path := folder / "wrong-labels.csv", ["path", "identity", "camera"], rows)
    return path


def with_infrared(market: Path, folder: Path) -> Path:
    """Half the cameras see simulated infrared. Its queries search the others' colour gallery."""
    path, rows = folder / "infrared.csv", []
    if path.exists():
        return path
    (folder / "infrared").mkdir(parents=True, exist_ok=True)
    parts = {"train": "bounding_box_train", "query": "query", "gallery": "bounding_box_test"}
    for split, part in parts.items():
        crops = read_crops(market.absolute() / part)
        for file, label, camera in zip(crops.paths, crops.labels, crops.cameras, strict=True):
            if camera in _NIGHT_CAMERAS and split != "gallery":
                night = folder.absolute() / "infrared" / file.name
                night.write_bytes(encode_jpeg(_by_night(read_image(file), label, file.name)))
                rows.append([night, label, camera, "infrared", split])
            elif camera not in _NIGHT_CAMERAS and split != "query":
                rows.append([file, label, camera, "colour", split])
    write_table(path, ["path", "identity", "camera", "modality", "split"], rows)
    return path


def _by_night(crop, person, name):
    """Grey, by a mix of the channels that differs between people, as dyes do in near infrared."""
    cloth, sensor = (np.random.default_rng(zlib.crc32(key.encode())) for key in (person, name))
    grey = (crop / 255 @ cloth.dirichlet([2, 2, 4])) ** cloth.uniform(0.45, 0.9)
    grey = cv2.GaussianBlur(grey, (0, 0), sensor.uniform(0.4, 1.1))
    return (255 * grey + sensor.normal(0, 4, grey.shape)).clip(0, 255).astype(np.uint8)
