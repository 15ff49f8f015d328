"""The losses that the methods are compared with. Distances are Euclidean, between unit vectors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_reid.train.losses.pairs import directions, distances, mean, pair_masks


class ContrastiveLoss(nn.Module):
    """pytorch-metric-learning's, over all pairs."""

    def __init__(self, margin: float = 1.0) -> None:
        super().__init__()
        from pytorch_metric_learning import losses  # slow to import, and seldom needed

        self.loss = losses.ContrastiveLoss(neg_margin=margin)

    def forward(self, embeddings: Tensor, labels: Tensor, apart: Tensor | None = None) -> Tensor:
        positive, negative = map(torch.where, pair_masks(labels, apart))
        return _in_full_precision(self.loss, embeddings, (*positive, *negative))


class TripletLoss(nn.Module):
    """pytorch-metric-learning's, on each image's hardest positive and hardest negative."""

    def __init__(self, margin: float = 0.3) -> None:
        super().__init__()
        from pytorch_metric_learning import losses, reducers

        self.loss = losses.TripletMarginLoss(margin, reducer=reducers.MeanReducer())

    def forward(self, embeddings: Tensor, labels: Tensor, apart: Tensor | None = None) -> Tensor:
        triplets = _hardest(distances(embeddings), labels, apart)
        return _in_full_precision(self.loss, embeddings, triplets)


class TripletRatioLoss(nn.Module):
    """Wants the hardest positive within `beta` times the distance of the hardest negative."""

    def __init__(self, beta: float = 0.4) -> None:
        super().__init__()
        self.beta = beta

    def forward(self, embeddings: Tensor, labels: Tensor, apart: Tensor | None = None) -> Tensor:
        anchor, positive, negative = _hardest(distance := distances(embeddings), labels, apart)
        ratios = distance[anchor, positive] / (distance[anchor, negative] + 1e-3)
        return mean(functional.relu(ratios - self.beta))


class QuadrupletLoss(nn.Module):
    """The batch-hard triplet loss, and a second margin to the closest pair of two other people."""

    def __init__(self, margin: float = 0.3, second_margin: float = 0.15) -> None:
        super().__init__()
        self.margin, self.second_margin = margin, second_margin

    def forward(self, embeddings: Tensor, labels: Tensor, apart: Tensor | None = None) -> Tensor:
        anchor, positive, negative = _hardest(distance := distances(embeddings), labels, apart)
        others = labels[anchor, None] != labels
        elsewhere = pair_masks(labels, apart)[1] & others[:, None] & others[..., None]
        closest = torch.where(elsewhere, distance, torch.inf).amin((1, 2))
        first = functional.relu(
            distance[anchor, positive] - distance[anchor, negative] + self.margin
        )
        second = functional.relu(distance[anchor, positive] - closest + self.second_margin)
        return mean(first + second)


def _hardest(
    distance: Tensor, labels: Tensor, apart: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The images that have both kinds of pair, their farthest positives and nearest negatives."""
    positive, negative = pair_masks(labels, apart)
    anchors = torch.where(positive.any(1) & negative.any(1))[0]
    farthest = distance.masked_fill(~positive, -1).argmax(1)
    nearest = distance.masked_fill(~negative, torch.inf).argmin(1)
    return anchors, farthest[anchors], nearest[anchors]


def _in_full_precision(loss: nn.Module, embeddings: Tensor, rows: tuple[Tensor, ...]) -> Tensor:
    with torch.autocast(embeddings.device.type, enabled=False):
        return loss(directions(embeddings), indices_tuple=rows)
