"""Blurring a map before it is halved (Zhang 2019), so that a score depends less on where the eye lies in the crop."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Blur(nn.Module):
    """A 3 by 3 binomial filter on each channel. It learns nothing."""

    kernel: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        taps = torch.tensor([0.25, 0.5, 0.25])
        self.register_buffer("kernel", taps.outer(taps).repeat(channels, 1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.kernel, padding=1, groups=len(self.kernel))


def blur_before_strides(backbone: nn.Module) -> None:
    """Only before depthwise convolutions. The stem is not one, so the photograph and its microaneurysms stay sharp."""
    for name, layer in list(backbone.named_modules()):
        if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2) and layer.groups == layer.in_channels:
            backbone.set_submodule(name, nn.Sequential(Blur(layer.in_channels), layer))
