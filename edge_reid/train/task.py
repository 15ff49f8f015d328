"""What the training loop knows of a model: batches, a loss and a validation score."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from edge_reid.arrays import Array
from edge_reid.runtime.threshold import Strangers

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


def infer(network: nn.Module, batch: Array) -> Array:
    """Run a network as an engine would run its graph."""
    with torch.inference_mode():
        output: Tensor = network(torch.from_numpy(batch).to(next(network.parameters()).device))
    return output.cpu().numpy()


def fingerprint(parts: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:16]
