"""What makes training on a CPU fast. Neither measure changes a result."""

import ctypes
import platform
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def reuse_freed_memory() -> None:
    """Stop glibc from handing each step's activations back to the kernel, to fault in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def speed_up_depthwise(network: nn.Module) -> None:
    """Give strided and 5x5 depthwise layers a backward pass made of kernels that oneDNN has.

    With its fallbacks, these few layers take most of a MobileNetV4's training step.
    """
    slow = {((3, 3), (1, 1), (2, 2)), ((5, 5), (2, 2), (1, 1)), ((5, 5), (2, 2), (2, 2))}
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.groups == layer.in_channels == layer.out_channels
            and (layer.kernel_size, layer.padding, layer.stride) in slow
            and (layer.dilation, layer.bias) == ((1, 1), None)
        ):
            layer.__class__ = _FastDepthwise


class _FastDepthwise(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu):
            return super().forward(input)
        weight = self.weight.to(input.dtype)
        return _Depthwise.apply(input, weight, self.stride[0])


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.stride = stride
        return functional.conv2d(inputs, weight, None, stride, weight.shape[2] // 2, 1, len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (inputs, weight), (gradient,) = context.saved_tensors, gradients
        stride, channels, size = context.stride, len(weight), weight.shape[2]

        # To the inputs: a forward convolution with the kernel turned round.
        spread = gradient
        if stride > 1:
            spread = torch.zeros_like(inputs)
            spread[..., ::stride, ::stride] = gradient
        to_inputs = functional.conv2d(spread, weight.flip(2, 3), None, 1, size // 2, 1, channels)

        # To the weights: three columns at a time. A 5x5 kernel's two sets share the middle one.
        def columns(padded: Tensor, padding: tuple[int, int]) -> Tensor:
            shape = (channels, 1, size, 3)
            found: Tensor = conv2d_weight(padded, shape, gradient, stride, padding, 1, channels)  # type: ignore[no-untyped-call]
            return found

        if size == 3:
            return to_inputs, columns(inputs, (1, 1)), None
        left, right = (columns(functional.pad(inputs, side), (2, 0)) for side in ((2, 0), (0, 2)))
        return to_inputs, torch.cat([left, right[..., 1:]], -1), None
