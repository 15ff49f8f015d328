"""The losses that a recipe asks for, weighted."""

import torch
from msgspec.structs import asdict
from torch import Tensor, nn

from edge_reid.train import losses
from edge_reid.train.losses.pairs import directions, softmax_loss
from edge_reid.train.recipe import Losses

_OVER_PAIRS = {
    "ra": losses.RelationAwareLoss,
    "soft_mining": losses.SoftMiningLoss,
    "triplet": losses.TripletLoss,
    "triplet_ratio": losses.TripletRatioLoss,
    "contrastive": losses.ContrastiveLoss,
    "quadruplet": losses.QuadrupletLoss,
}


class Objective(nn.Module):
    """Takes features of shape (N, parts, width). Each part has a classifier of its own.

    `apart` is a (classes, classes) mask of those that surely differ, unless all do.
    """

    apart: Tensor | None

    def __init__(
        self, settings: Losses, parts: int, width: int, classes: int, apart: Tensor | None
    ) -> None:
        super().__init__()
        self.settings, self.weights = settings, dict[str, float]()
        self.register_buffer("apart", apart, persistent=False)
        self.classifiers = nn.ParameterList(
            0.001 * torch.randn(classes, width)
            for _ in range(parts if settings.cross_entropy else 0)
        )
        self.over_pairs = nn.ModuleDict()
        for name, kind in _OVER_PAIRS.items():
            if (section := getattr(settings, name)) and section.weight:
                options = asdict(section)
                self.weights[name], self.over_pairs[name] = options.pop("weight"), kind(**options)
        self.hetero_center = losses.HeteroCenterLoss()
        self.attention = (
            losses.ClassAwareAttention(parts * width, classes, settings.attention.temperature)
            if settings.attention
            else None
        )

    def forward(self, features: Tensor, labels: Tensor, infrared: Tensor) -> dict[str, Tensor]:
        settings, joined, terms = self.settings, directions(features).flatten(1), {}
        rivals = None if self.apart is None else self.apart[labels]
        apart = None if rivals is None else rivals[:, labels]
        if settings.cross_entropy:
            each_part = [
                softmax_loss(part @ weight.T, labels, rivals, settings.label_smoothing).mean()
                for part, weight in zip(features.unbind(1), self.classifiers, strict=True)
            ]
            terms["identity"] = settings.cross_entropy * torch.stack(each_part).sum()
        if settings.hetero_center:
            terms["hc"] = settings.hetero_center * self.hetero_center(features, labels, infrared)
        attention = None
        if self.attention:
            attention, terms["context"] = self.attention(joined, labels, rivals)
        for name, loss in self.over_pairs.items():
            extra = [attention] if name == "soft_mining" else []
            terms[name] = self.weights[name] * loss(joined, labels, apart, *extra)
        return terms

    def trust(self, vectors: Tensor, labels: Tensor) -> Tensor:
        """The attention of any number of images."""
        assert self.attention
        return torch.cat(
            [
                self.attention(part, own, None if self.apart is None else self.apart[own])[0]
                for part, own in zip(
                    torch.split(vectors, 1024), torch.split(labels, 1024), strict=True
                )
            ]
        )
