"""Crops labelled with who they show: Market-1501's layout, WARD's, or a folder for each person."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_reid.arrays import Array
from edge_reid.errors import EdgeReidError
from edge_reid.images import list_images

# Person and camera, as Market-1501 and as WARD put them in a file's name.
_NAME_PATTERNS = (re.compile(r"(-1|\d+)_c(\d+)"), re.compile(r"(\d{4})(\d{4})\d{4}\."))
_JUNK = "-1"
_QUERY_EVERY = 5


@dataclass(frozen=True)
class LabelledCrops:
    """Row-aligned files, identities (as text) and cameras (0 where the layout has none)."""

    paths: Array
    labels: Array
    cameras: Array

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: Array | slice) -> "LabelledCrops":
        return LabelledCrops(self.paths[rows], self.labels[rows], self.cameras[rows])

    def __str__(self) -> str:
        identities, cameras = len(set(self.labels)), len(set(self.cameras))
        return f"{len(self)} images of {identities} identities from {cameras} camera(s)"

    def hold_out(self, share: float) -> tuple["LabelledCrops", "LabelledCrops"]:
        """Split by identity into (kept, held out). The split depends on the labels alone."""
        labels, counts = np.unique(self.labels, return_counts=True)
        eligible = np.random.default_rng(0).permutation(labels[counts > 1])
        wanted = max(2, round(share * len(labels)))
        if len(eligible) < 2 or len(labels) - wanted < 2:
            raise EdgeReidError(
                f"{self}: training needs two identities to learn from, "
                "and two more with at least two images each to validate on"
            )
        held = np.isin(self.labels, eligible[:wanted])
        return self[~held], self[held]

    @property
    def is_query(self) -> Array:
        """Where a data set names no queries, every fifth image searches all the others."""
        return np.arange(len(self)) % _QUERY_EVERY == 0


def training_folder(root: Path) -> Path:
    """The part of a data set that may be trained or calibrated on."""
    market = root / "bounding_box_train"
    return market if market.is_dir() else root


def read_training_crops(root: Path) -> LabelledCrops:
    return read_crops(training_folder(root))


def read_test_crops(root: Path) -> tuple[LabelledCrops, LabelledCrops]:
    """Queries and the gallery that they search: the data set's own, where it has them."""
    if (root / "query").is_dir():
        return read_crops(root / "query"), read_crops(root / "bounding_box_test")
    crops = read_crops(root)
    return crops[crops.is_query], crops[~crops.is_query]


def read_crops(folder: Path) -> LabelledCrops:
    """Take labels from the folders that the images are in or, with none, from their names."""
    paths = list_images(folder, recursive=True)
    nested = [path for path in paths if path.parent != folder]
    if nested:
        rows = [(path, path.relative_to(folder).parts[0], _camera(path)) for path in nested]
    else:
        rows = [(path, name[1], int(name[2])) for path in paths if (name := _parse_name(path))]
        rows = [row for row in rows if row[1] != _JUNK]
    if not rows:
        raise EdgeReidError(
            f"{folder}: wanted a folder for each identity, or names like 0002_c1s1_000451_03.jpg"
        )
    return LabelledCrops(*map(np.array, zip(*rows, strict=True)))


def _parse_name(path: Path) -> re.Match[str] | None:
    return next(filter(None, (pattern.match(path.name) for pattern in _NAME_PATTERNS)), None)


def _camera(path: Path) -> int:
    name = _NAME_PATTERNS[0].match(path.name)
    return int(name[2]) if name else 0
