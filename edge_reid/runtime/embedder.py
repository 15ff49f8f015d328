"""Crops in, appearance vectors out."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_reid.arrays import Array, Image, Vectors, unit
from edge_reid.errors import EdgeReidError
from edge_reid.images import as_bgr, resize_crop
from edge_reid.runtime.bundle import Bundle
from edge_reid.runtime.pixels import prepare
from edge_reid.runtime.threshold import Strangers
from edge_reid.shipped import DEFAULT_EMBEDDER

_BULK = 12  # crops a batch, when there are more than a frame brings


class Embedder:
    """Turns pictures of one person each into vectors whose dot product is their similarity.

    Args:
        model: A shipped name or a bundle folder.
        engine: "onnxruntime" or "openvino"; by default OpenVINO where it is installed.
        precision: "int8" or "fp32"; by default INT8 where the bundle has it.
        threads: The cores that the engine may use.
    """

    def __init__(
        self,
        model: str | Path | Bundle | None = None,
        *,
        engine: str | None = None,
        precision: str | None = None,
        threads: int = 1,
    ) -> None:
        self.manifest = (bundle := Bundle.open(model or DEFAULT_EMBEDDER, "embedder")).manifest
        self.engine, self.precision = bundle.load(engine, precision, threads)

    @property
    def strangers(self) -> Strangers:
        if self.manifest.strangers is None:
            raise EdgeReidError(f"{self.manifest.name} has no thresholds: run edgereid calibrate")
        return self.manifest.strangers

    @cached_property
    def dimensions(self) -> int:
        return len(self([np.zeros((1, 1, 3), np.uint8)])[0])

    def __call__(self, crops: Sequence[Image]) -> Vectors:
        """uint8 BGR (or grey) arrays of any size -> (N, D) float32 with unit rows."""
        if isinstance(crops, np.ndarray) and crops.ndim < 4 and crops.size:
            raise EdgeReidError(f"wanted a list of crops, got one array of shape {crops.shape}")
        if not len(crops):
            return np.zeros((0, self.dimensions), np.float32)
        fixed, parts, start = self.engine.input_shape[0], [], 0
        while start < len(crops):
            # Only two sizes of batch, since OpenVINO compiles each one that it meets.
            size = fixed or (_BULK if len(crops) - start >= _BULK else 1)
            parts.append(self._run(crops[start : start + size], size))
            start += size
        vectors = np.concatenate(parts)
        return vectors if self.manifest.pixels == "uint8" else unit(vectors.astype(np.float32))

    def _run(self, crops: Sequence[Image], size: int) -> Array:
        manifest = self.manifest
        batch = [resize_crop(as_bgr(crop), manifest.height, manifest.width) for crop in crops]
        padded = np.array(batch + batch[:1] * (size - len(batch)))
        return self.engine(prepare(padded, manifest.pixels)).reshape(size, -1)[: len(batch)]
