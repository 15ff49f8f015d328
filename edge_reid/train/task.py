"""What the training loop knows of a model: batches, a loss and a validation score."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from edge_reid.arrays import Array, Image, Vectors
from edge_reid.images import Modality, resize_crop
from edge_reid.runtime.threshold import Strangers
from edge_reid.train.networks import EmbedderNet

Batch = dict[str, Tensor]


class Task(nn.Module, ABC):
    """Holds the network, and any layers that exist only for its loss."""

    network: nn.Module
    fingerprint: str  # changes when the data does

    @abstractmethod
    def batch(self, random: np.random.Generator) -> dict[str, Array]:
        """A batch that depends on nothing but `random`, which is what makes resuming exact."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The weighted terms of the loss, by name."""

    @abstractmethod
    def validate(self, network: nn.Module) -> tuple[dict[str, float], Strangers | None]:
        """A copy of the network's scores on held-out data, and an embedder's thresholds."""

    def finish(self, network: nn.Module, folder: Path) -> None:
        """Write whatever else a finished run leaves in its folder."""


def infer(network: nn.Module, *inputs: Array) -> Array:
    """Run a network as an engine would run its graph."""
    device = next(network.parameters()).device
    with torch.inference_mode():
        output: Tensor = network(*(torch.from_numpy(array).to(device) for array in inputs))
    return output.cpu().numpy()


def embed(network: nn.Module, crops: Sequence[Image], modality: Modality = "colour") -> Vectors:
    """Run an embedder's network as `Embedder` would run its bundle."""
    assert isinstance(network, EmbedderNet)
    batch = np.stack([resize_crop(crop, *network.size) for crop in crops])
    return infer(network, batch, np.full(len(batch), modality == "infrared"))


def fingerprint(parts: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:16]
