"""From a gallery's address to its store."""

import re
from pathlib import Path

from edge_reid.errors import EdgeReidError, require
from edge_reid.runtime.store import Store


def open_store(address: str | Path | None, *, create: bool = True) -> Store:
    """A file, or the local copy of a fleet's gallery at postgresql://..."""
    if not (scheme := re.match(r"([\w+]{2,}):/", str(address))):
        return Store(address, create=create)
    if scheme[1] not in ("postgres", "postgresql"):
        raise EdgeReidError(f"a gallery is a file or postgresql://..., not {scheme[1]}://...")
    require("psycopg", extra="fleet")
    from edge_reid.runtime.fleet import FleetStore

    return FleetStore(str(address))
