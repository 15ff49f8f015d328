"""Training in several processes, started by torchrun, with the gradients of one.

Every rank draws the same batch, runs the network on its share, and takes the loss of all the
outputs. So pair statistics and batch norms see the whole batch.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn

from edge_reid.errors import EdgeReidError


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def is_first() -> bool:
    """Whether this process is the one that logs and saves."""
    return os.environ.get("RANK", "0") == "0"


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Be one of torchrun's group, if there is one."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        yield
        return
    # The others wait while the first fills its caches.
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=1)
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def first_goes_first() -> Iterator[None]:
    """For work that fills a cache in the run's folder."""
    if count() > 1 and not is_first():
        distributed.barrier()
    yield
    if count() > 1 and is_first():
        distributed.barrier()


def largest(value: int, device: torch.device) -> int:
    """Of all the ranks' values."""
    if count() == 1:
        return value
    distributed.all_reduce(values := torch.tensor(value, device=device), distributed.ReduceOp.MAX)
    return int(values)


def spread(network: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """The outputs for a whole batch. Gradients flow back only through this rank's share."""
    if count() == 1:
        return network(*inputs)
    total, rank = len(inputs[0]), distributed.get_rank()
    if total < count():
        raise EdgeReidError(f"a batch of {total} cannot be shared by {count()} processes")
    start, end = total * rank // count(), total * (rank + 1) // count()
    own = network(*(tensor[start:end] for tensor in inputs))
    whole = own.new_zeros((total, *own.shape[1:]))
    whole[start:end] = own.detach()
    distributed.all_reduce(whole)
    return torch.cat([whole[:start], own, whole[end:]])


def add_gradients(network: nn.Module) -> None:
    """Sum what each rank's share gave. Layers behind `spread` have the whole gradient already."""
    if count() > 1:
        gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
        distributed.all_reduce(total := torch.cat([each.flatten() for each in gradients]))
        for each, part in zip(
            gradients, torch.split(total, [g.numel() for g in gradients]), strict=True
        ):
            each.copy_(part.view(each.shape))


def share_batch_norms(network: nn.Module) -> None:
    """torch's SyncBatchNorm runs only on GPUs, and would drop timm's fused activations."""
    for layer in network.modules() if count() > 1 else ():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.__class__ = type(type(layer).__name__, (_SharedNorm, type(layer)), {})


class _SharedNorm(nn.modules.batchnorm._BatchNorm):
    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        values = input.movedim(1, -1).to(self.weight.dtype)
        rows = values.flatten(0, -2)
        sums = _Sum.apply(torch.cat([rows.sum(0), rows.new_tensor([len(rows)])]))
        size, mean = sums[-1], sums[:-1] / sums[-1]
        variance = _Sum.apply((rows - mean).square().sum(0)) / size
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * size / (size - 1), self.momentum)
        scaled = (values - mean) * (self.weight * (variance + self.eps).rsqrt()) + self.bias
        return getattr(self, "act", nn.Identity())(scaled.to(input.dtype)).movedim(-1, 1)


class _Sum(torch.autograd.Function):
    """A sum over the ranks, whose gradient is one too."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        distributed.all_reduce(total := values.clone())
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0].contiguous())
