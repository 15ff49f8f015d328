"""The live page and its HTTP API. They need the `view` extra."""

from edge_reid.view.server import View

__all__ = ["View"]
