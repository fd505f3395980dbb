"""Faster stand-ins for `nn.Conv2d` on a CPU. Each gives the same result from the same parameters."""

from typing import Self

import torch
from torch import Tensor, nn


class StandIn(nn.Conv2d):
    @classmethod
    def like(cls, old: nn.Conv2d) -> Self:
        """It shares the parameters of `old`."""
        layout = {name: getattr(old, name) for name in ("kernel_size", "stride", "padding", "dilation", "groups")}
        new = cls(old.in_channels, old.out_channels, padding_mode=old.padding_mode, device="meta", **layout)
        new.weight = old.weight
        new.bias = old.bias
        return new.train(old.training)

    def reset_parameters(self) -> None:
        """It has none of its own to draw."""


class OneDnnConvolution(StandIn):
    """For scoring only, with an optional ReLU.

    PyTorch passes oneDNN over for a 1 by 1 convolution on one thread, and never fuses the ReLU. The operator that does
    both is private, so where it is missing the public functions do the work.
    """

    relu = False

    def forward(self, x: Tensor) -> Tensor:
        if not has_onednn_operator():
            y = super().forward(x)
            return y.relu_() if self.relu else y
        layout = (self.padding, self.stride, self.dilation, self.groups)
        activation = "relu" if self.relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(x, self.weight, self.bias, *layout, activation, [], "")


def product(first: Tensor, second: Tensor) -> Tensor:
    """Of two batches of matrices. In scoring it goes through oneDNN, which on some CPUs is twice as quick as BLAS."""
    if not (first.device.type == "cpu" and torch.is_inference_mode_enabled() and has_onednn_operator()):
        return first @ second
    pairs = zip(first, second, strict=True)
    return torch.stack([torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "") for a, b in pairs])


def has_onednn_operator() -> bool:
    return torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_convolution_pointwise")


def is_ordinary(module: nn.Module) -> bool:
    """Whether it is a convolution and no more. Some of timm's pad or standardise as they run."""
    plain = type(module) is nn.Conv2d or isinstance(module, StandIn)
    return plain and module.padding_mode == "zeros" and not isinstance(module.padding, str)
