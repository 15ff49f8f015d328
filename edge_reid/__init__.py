"""edgereid lets a robot know who is who."""

from importlib import import_module
from typing import TYPE_CHECKING

from edge_reid.errors import EdgeReidError

if TYPE_CHECKING:
    from edge_reid.runtime.detector import Detector
    from edge_reid.runtime.embedder import Embedder
    from edge_reid.runtime.gallery import Gallery
    from edge_reid.runtime.pipeline import Pipeline

__all__ = ["Detector", "EdgeReidError", "Embedder", "Gallery", "Pipeline"]


def __getattr__(name: str) -> object:
    """Import on first use, so that `edgereid --help` loads neither NumPy nor OpenCV."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"edge_reid.runtime.{name.lower()}"), name)
