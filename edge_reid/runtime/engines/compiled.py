"""A small cache on disk for compiled graphs. A run works without it, so it never fails one."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_KEPT = 24  # files; the one used longest ago goes first


def recall(key: Iterable[bytes]) -> bytes | None:
    """None if it is missing or damaged."""
    with suppress(OSError), (path := _path(key)).open("rb") as file:
        digest, data = file.read(32), file.read()
        if hashlib.sha256(data).digest() == digest:
            path.touch()
            return data
    return None


def keep(key: Iterable[bytes], data: bytes) -> None:
    with suppress(OSError):
        (path := _path(key)).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with path.open("wb") as file:
            file.writelines([hashlib.sha256(data).digest(), data])
        for old in sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime)[_KEPT:]:
            old.unlink()


def _path(key: Iterable[bytes]) -> Path:
    digest = hashlib.sha256()
    for part in key:
        digest.update(part)
    return user_cache_path("edgereid") / "openvino" / digest.hexdigest()[:32]
