"""Online Soft Mining and Class-Aware Attention (Wang et al., AAAI 2019).

docs/methods/soft-mining.md has the formulas.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_reid.train.losses.pairs import cosines, distances, pair_masks, softmax_loss


class SoftMiningLoss(nn.Module):
    """A contrastive loss in which each pair has a weight.

    Args:
        alpha: The margin for negatives.
        sigma: Smaller gives far positives less weight.
        balance: The negatives' share of the loss; the paper's lambda.
        pairs: "mined" is OSM. "all" weighs all pairs alike, and "fixed" gives each image only
            the next positive and the next negative in the batch: the paper's two baselines.
    """

    def __init__(
        self,
        alpha: float = 1.2,
        sigma: float = 0.8,
        balance: float = 0.5,
        pairs: Literal["mined", "all", "fixed"] = "mined",
    ) -> None:
        super().__init__()
        self.alpha, self.sigma, self.balance, self.pairs = alpha, sigma, balance, pairs

    def forward(
        self,
        embeddings: Tensor,
        labels: Tensor,
        apart: Tensor | None = None,
        attention: Tensor | None = None,
    ) -> Tensor:
        """`attention` is each image's, from `ClassAwareAttention`."""
        distance, masks = distances(embeddings), pair_masks(labels, apart)
        gap = functional.relu(self.alpha - distance)
        with torch.no_grad():
            pull, push = (
                (_next_only(mask) if self.pairs == "fixed" else mask).to(gap.dtype)
                for mask in masks
            )
            if self.pairs == "mined":
                pull, push = pull * torch.exp(-((distance / self.sigma) ** 2)), push * gap
            if attention is not None:
                trust = torch.minimum(attention[:, None], attention)
                pull, push = pull * trust, push * trust
        positive, negative = _half_mean(distance**2, pull), _half_mean(gap**2, push)
        return (1 - self.balance) * positive + self.balance * negative


class ClassAwareAttention(nn.Module):
    """How well each image fits its own class, by a context vector that is learnt for each class.

    Args:
        temperature: Divides the cosines, whose softmax would otherwise be nearly flat.
    """

    def __init__(self, dimensions: int, classes: int, temperature: float = 0.18) -> None:
        super().__init__()
        self.context = nn.Parameter(0.001 * torch.randn(classes, dimensions))
        self.temperature = temperature

    def forward(
        self, embeddings: Tensor, labels: Tensor, rivals: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each image's attention, and a loss to add, which trains only the context vectors.

        `rivals` is an (N, classes) mask of the classes that each image surely is not.
        """
        logits = cosines(embeddings.detach(), self.context) / self.temperature
        surprises = softmax_loss(logits, labels, rivals)
        return torch.exp(-surprises.detach()), surprises.mean()


def _half_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (weights * values).sum() / (2 * weights.sum()).clamp(min=1e-20)


def _next_only(mask: Tensor) -> Tensor:
    """Of each row's pairs, the first after the diagonal, going round."""
    places = torch.arange(len(mask), device=mask.device)
    steps = ((places - places[:, None]) % len(mask)).masked_fill(~mask, len(mask))
    return mask & (steps == steps.amin(1, keepdim=True))
