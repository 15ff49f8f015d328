"""Metric-learning losses. Each takes (embeddings, labels) and works in any training loop."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional


class RelationAwareLoss(nn.Module):
    """RA Loss over all pairs of a batch, with distance = 1 - cosine. See docs/training.md.

    Args:
        alpha: The gap wanted between the mean positive and the mean negative distance (macro).
        beta: How many spreads from its kind's mean a pair may lie before it is pulled in (micro).
        micro_weight: The weight of the micro constraint; 0 leaves only the macro one.
        spread: Whether a spread is the standard deviation or the variance.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        beta: float = 1.0,
        micro_weight: float = 1.0,
        spread: Literal["deviation", "variance"] = "deviation",
    ) -> None:
        super().__init__()
        self.alpha, self.beta, self.micro_weight, self.spread = alpha, beta, micro_weight, spread

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            precise = embeddings.to(torch.promote_types(embeddings.dtype, torch.float32))
            vectors = functional.normalize(precise)
            distances = 1 - vectors @ vectors.T
        same = labels[:, None] == labels
        pairs = torch.ones_like(same).triu(1)
        positive, negative = distances[pairs & same], distances[pairs & ~same]
        if not len(positive) or not len(negative):
            return distances.sum() * 0
        macro = functional.relu(positive.mean() - negative.mean() + self.alpha)
        return macro + self.micro_weight * (self._excess(positive) + self._excess(-negative))

    def _excess(self, distances: Tensor) -> Tensor:
        """The mean amount by which the stragglers lie above their kind's bound."""
        fixed = distances.detach()  # a gradient through the bound would reward a wider spread
        variance = fixed.var(correction=0)
        spread = variance if self.spread == "variance" else variance.sqrt()
        excess = functional.relu(distances - (fixed.mean() + self.beta * spread))
        return excess.sum() / excess.count_nonzero().clamp(min=1)
