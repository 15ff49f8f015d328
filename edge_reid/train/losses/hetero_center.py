"""Hetero-Center loss (Zhu et al. 2019). docs/methods/hetero-center.md has the formula."""

import torch
from torch import Tensor, nn

from edge_reid.train.losses.pairs import directions


class HeteroCenterLoss(nn.Module):
    """The squared distance between each person's colour and infrared centres, summed."""

    def forward(self, embeddings: Tensor, labels: Tensor, infrared: Tensor) -> Tensor:
        """`embeddings` are (N, D), or (N, stripes, D) for the sum over stripes."""
        vectors = directions(embeddings).flatten(1)
        person = torch.unique(labels)[:, None] == labels
        day, night = ((person & kind).to(vectors.dtype) for kind in (~infrared, infrared))
        both = day.any(1) & night.any(1)
        shares = day[both] / day[both].sum(1, True) - night[both] / night[both].sum(1, True)
        with torch.autocast(vectors.device.type, enabled=False):
            return (shares @ vectors).square().sum()
