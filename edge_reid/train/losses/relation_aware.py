"""Relation-Aware Loss (ACCV 2022). docs/methods/relation-aware.md has the formulas."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from edge_reid.train.losses.pairs import cosines, pair_masks


class RelationAwareLoss(nn.Module):
    """RA Loss over all pairs of a batch, with distance = 1 - cosine.

    Args:
        alpha: The gap wanted between the mean positive and the mean negative distance (macro).
        beta: How many spreads from its kind's mean a pair may lie before it is pulled in (micro).
        micro_weight, macro_weight: 0 turns that constraint off.
        spread: Whether a spread is the standard deviation or the variance.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        beta: float = 1.0,
        micro_weight: float = 1.0,
        macro_weight: float = 1.0,
        spread: Literal["deviation", "variance"] = "deviation",
    ) -> None:
        super().__init__()
        self.alpha, self.beta, self.spread = alpha, beta, spread
        self.micro_weight, self.macro_weight = micro_weight, macro_weight

    def forward(self, embeddings: Tensor, labels: Tensor, apart: Tensor | None = None) -> Tensor:
        distances = 1 - cosines(embeddings, embeddings)
        positive, negative = (distances[mask.triu(1)] for mask in pair_masks(labels, apart))
        if not len(positive) or not len(negative):
            return distances.sum() * 0
        macro = functional.relu(positive.mean() - negative.mean() + self.alpha)
        micro = self._excess(positive) + self._excess(-negative)
        return self.macro_weight * macro + self.micro_weight * micro

    def _excess(self, distances: Tensor) -> Tensor:
        """The mean amount by which the stragglers lie above their kind's bound."""
        fixed = distances.detach()  # a gradient through the bound would reward a wider spread
        variance = fixed.var(correction=0)
        spread = variance if self.spread == "variance" else variance.sqrt()
        excess = functional.relu(distances - (fixed.mean() + self.beta * spread))
        return excess.sum() / excess.count_nonzero().clamp(min=1)
