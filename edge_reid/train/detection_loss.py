"""The detector's loss: GIoU on boxes, and a focal loss that teaches scores to mean overlap."""

import torch
from torch import Tensor
from torch.nn import functional

_CELLS_PER_PERSON = 9
_BOX_WEIGHT = 2.0


def detection_losses(output: Tensor, cells: Tensor, people: Tensor) -> dict[str, Tensor]:
    """
    Args:
        output: (N, cells, 5) from `DetectorNet`.
        cells: (cells, 3) from `runtime.grid`.
        people: (N, most, 5) x1 y1 x2 y2 ignored, padded with empty boxes.
    """
    logits, centres = output[..., 0], cells[:, :2]
    reach = output[..., 1:].clamp(max=6).exp() * cells[:, 2:]
    boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
    owners, quality, excused = _assign(logits.detach().sigmoid(), boxes.detach(), cells, people)

    total, positive = quality.sum().clamp(min=1), quality > 0
    errors = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focus = (logits.sigmoid() - quality).square() * (positive | ~excused)
    truth = people[..., :4].gather(1, owners[..., None].expand(-1, -1, 4))
    box_errors = 1 - _overlap(boxes[positive], truth[positive], generalised=True)
    return {
        "score": (errors * focus).sum() / total,
        "box": _BOX_WEIGHT * (box_errors * quality[positive]).sum() / total,
    }


def _assign(
    scores: Tensor, boxes: Tensor, cells: Tensor, people: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Give each person the cells inside their box that already find them best.

    Returns each cell's person, its target score (0 for background), and whether it lies on
    someone who is ignored.
    """
    truth, ignored = people[:, :, None, :4], people[:, :, None, 4] > 0
    middle, half = (truth[..., :2] + truth[..., 2:]) / 2, (truth[..., 2:] - truth[..., :2]) / 2
    # A thin person may fall between the finest cells, so a box reaches half a cell at least.
    reach = half.clamp(min=cells[0, 2] / 2) * (half > 0)
    inside = ((cells[:, :2] - middle).abs() < reach).all(-1)

    overlap = _overlap(boxes[:, None], truth) * (inside & ~ignored)
    fit = scores[:, None].sqrt() * overlap**4
    chosen = fit >= fit.topk(_CELLS_PER_PERSON, -1).values[..., -1:].clamp(min=1e-20)
    owners = (overlap * chosen).argmax(1)
    owned = chosen & (
        owners[:, None] == torch.arange(people.shape[1], device=people.device)[:, None]
    )
    fit, best_overlap = fit * owned, (overlap * owned).amax(-1, keepdim=True)
    quality = fit / fit.amax(-1, keepdim=True).clamp(min=1e-20) * best_overlap
    return owners, quality.amax(1), (inside & ignored).any(1)


def _overlap(first: Tensor, second: Tensor, *, generalised: bool = False) -> Tensor:
    def area(low: Tensor, high: Tensor) -> Tensor:
        extent = (high - low).clamp(min=0)
        return extent[..., 0] * extent[..., 1]

    (low, high), (other_low, other_high) = first.split(2, -1), second.split(2, -1)  # type: ignore[no-untyped-call]
    shared = area(low.maximum(other_low), high.minimum(other_high))
    union = area(low, high) + area(other_low, other_high) - shared + 1e-6
    if not generalised:
        return shared / union
    hull = area(low.minimum(other_low), high.maximum(other_high)) + 1e-6
    return shared / union - (hull - union) / hull
