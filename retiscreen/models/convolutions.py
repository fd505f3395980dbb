"""Faster stand-ins for `nn.Conv2d` on a CPU. Each gives the same result from the same parameters."""

from typing import Self

import torch
from torch import Tensor, nn


class _StandIn(nn.Conv2d):
    @classmethod
    def like(cls, old: nn.Conv2d) -> Self:
        """It shares the parameters of `old`."""
        layout = {name: getattr(old, name) for name in ("kernel_size", "stride", "padding", "dilation", "groups")}
        new = cls(old.in_channels, old.out_channels, padding_mode=old.padding_mode, device="meta", **layout)
        new.weight = old.weight
        new.bias = old.bias
        return new.train(old.training)


class Float32Convolution(_StandIn):
    """It trains in float32 under autocast."""

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or not torch.is_grad_enabled():
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


class OneDnnConvolution(_StandIn):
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


def has_onednn_operator() -> bool:
    return torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_convolution_pointwise")


def is_ordinary(module: nn.Module) -> bool:
    """Whether it is a convolution and no more. Some of timm's pad or standardise as they run."""
    plain = type(module) is nn.Conv2d or isinstance(module, _StandIn)
    return plain and module.padding_mode == "zeros" and not isinstance(module.padding, str)


def use_float32_for_strided_depthwise(network: nn.Module) -> None:
    """On a CPU, the gradient of such a convolution has a fast kernel in float32 and none in bfloat16."""
    for name, module in list(network.named_modules()):
        if type(module) is nn.Conv2d and module.groups == module.in_channels and module.stride[0] > 1:
            network.set_submodule(name, Float32Convolution.like(module))
