"""The multi-scale CNN of Schlegl et al., "Predicting Semantic Descriptions from Medical Images", Figure 1."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MARGIN = 35
"""Pixels from the larger patch's centre to its edge."""
_HIDDEN, _LOCATION = 32, 4


class Stack(nn.Module):
    """Pairs of convolution and max pooling on a square patch, then this stack's half of the first dense layer."""

    def __init__(self, channels: tuple[int, ...], cells: int) -> None:
        """`cells` is the side of what the last pooling leaves."""
        super().__init__()
        kernels = (4, 3, 3)[: len(channels)]
        self.convolutions = nn.ModuleList(map(nn.Conv2d, (1, *channels), channels, kernels))
        self.norms = nn.ModuleList(map(nn.BatchNorm2d, channels))
        self.dense = nn.Conv2d(channels[-1], _HIDDEN, cells, bias=False)
        self.patch = cells
        for kernel in reversed(kernels):
            self.patch = 2 * self.patch + kernel - 1

    def forward(self, x: Tensor, step: int) -> Tensor:
        """Every `step`-th patch at once. Where a patch's layer would stride, this one dilates all the later ones."""
        if cut := MARGIN - self.patch // 2:
            x = x[..., cut:-cut, cut:-cut]
        dilation = 1
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = F.conv2d(x, convolution.weight, convolution.bias, dilation=dilation)  # type: ignore[arg-type]
            stride = 2 if step > 1 else 1
            x = norm(F.max_pool2d(x, 2, stride, dilation=dilation)).relu_()
            step, dilation = step // stride, 2 * dilation // stride
        return F.conv2d(x, self.dense.weight, dilation=dilation)


class MultiScaleCnn(nn.Module):
    """Concentric patches of 71 and 35 pixels."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.stacks = nn.ModuleList([Stack((16, 16, 16), cells=7), Stack((16, 16), cells=7)])
        self.first = nn.BatchNorm2d(_HIDDEN)
        self.second = nn.Sequential(nn.Conv2d(_HIDDEN, _HIDDEN, 1), nn.ReLU())
        self.classify = nn.Conv2d(_HIDDEN + _LOCATION, outputs, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, image: Tensor, location: Tensor, step: int = 1) -> Tensor:
        """Image (B, 1, h + 70, w + 70) and location (B, 4, h, w) to the logits of every `step`-th pixel, up to 4."""
        image = image.contiguous(memory_format=torch.channels_last)
        hidden = self.second(self.first(sum(stack(image, step) for stack in self.stacks)).relu_())
        return self.classify(torch.cat([hidden, location[..., ::step, ::step].to(hidden.dtype)], 1)).float()
