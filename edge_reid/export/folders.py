"""Putting a new bundle in the place of an older one, so that nothing of the older is lost."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from edge_reid.errors import EdgeReidError
from edge_reid.runtime.bundle import MANIFEST, Bundle

log = logging.getLogger(__name__)


def same_weights(folder: Path, model_id: str) -> Bundle | None:
    """The bundle that is there, if it is a whole one of this model."""
    try:
        bundle = Bundle.open(folder)
    except EdgeReidError:
        return None
    return bundle if bundle.manifest.model_id == model_id else None


@contextmanager
def staged(folder: Path, model_id: str) -> Iterator[Path]:
    """Yield an empty folder that becomes `folder` when the block succeeds.

    A bundle of other weights may be their only copy, so it is moved aside.
    """
    others = {path.name for path in folder.glob("*")}
    if has_bundle := (folder / MANIFEST).is_file():
        others -= {MANIFEST, *Bundle.listed_files(folder)}
    if others or folder.is_file():
        raise EdgeReidError(f"{folder} holds more than a bundle: choose another --out")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        (new := Path(scratch, "new")).mkdir()
        yield new
        if has_bundle and not same_weights(folder, model_id):
            names = (folder.with_name(f"{folder.name}.old{number}") for number in count(1))
            aside = folder.rename(next(name for name in names if not name.exists()))
            log.info("%s held other weights, which are now in %s", folder, aside)
        elif folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)
