"""What the losses share: the pairs of a batch, in full precision."""

import torch
from torch import Tensor
from torch.nn import functional


def directions(embeddings: Tensor) -> Tensor:
    """Unit vectors along the last axis, in float32 or better."""
    precise = embeddings.to(torch.promote_types(embeddings.dtype, torch.float32))
    return functional.normalize(precise, dim=-1)


def cosines(first: Tensor, second: Tensor) -> Tensor:
    with torch.autocast(first.device.type, enabled=False):
        return directions(first) @ directions(second).T


def distances(embeddings: Tensor) -> Tensor:
    """Euclidean, between unit vectors."""
    return (2 - 2 * cosines(embeddings, embeddings)).clamp(min=1e-12).sqrt()


def pair_masks(labels: Tensor, apart: Tensor | None) -> tuple[Tensor, Tensor]:
    """(N, N) positive and negative pairs. No image pairs with itself."""
    same = labels[:, None] == labels
    negative = ~same if apart is None else ~same & apart
    return same.fill_diagonal_(False), negative


def mean(values: Tensor) -> Tensor:
    """Zero for none, still joined to the graph."""
    return values.sum() / max(values.numel(), 1)


def softmax_loss(
    logits: Tensor, labels: Tensor, rivals: Tensor | None = None, smoothing: float = 0
) -> Tensor:
    """Each row's cross-entropy against its `rivals`: the (N, classes) that it surely is not."""
    own = functional.one_hot(labels, logits.shape[1]).bool()
    counted = torch.ones_like(own) if rivals is None else rivals | own
    wanted = (1 - smoothing) * own + smoothing * counted / counted.sum(1, keepdim=True)
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return -(wanted * logits.masked_fill(~counted, -1e4).log_softmax(1)).sum(1)
