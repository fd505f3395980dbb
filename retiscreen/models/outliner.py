"""What shape a lesion has, pixel by pixel, and the gate by which the classifier says where to believe it."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from timm.layers import BatchNormAct2d
from torch import Tensor, nn

from retiscreen.models.grids import resized
from retiscreen.models.normalise import local_contrast

_WIDTHS = (16, 32, 48, 64, 64)  # at strides 2 to 32
_GATE_REACH = 0.1  # of the crop's side
_GATE_OPEN = 0.25  # from this map value up, the outline is left as it is
_SURE = 80.0  # a logit whose exponential is still finite
_DOTS_KEPT = 0.5  # where the gate is shut


def _convolution(channels: int, out: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    convolution = nn.Conv2d(channels, out, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, BatchNormAct2d(out))


class Outliner(nn.Module):
    """A small U-Net from crops (B, 4, H, W) to logits (B, kinds, H, W), each of one kind against no lesion.

    It shares nothing with the backbone: on pretrained features it learns to tell drawn lesions from real ones.
    """

    def __init__(self, kinds: int) -> None:
        super().__init__()
        stages = (
            nn.Sequential(_convolution(fine, coarse, 2), _convolution(coarse, coarse))
            for fine, coarse in pairwise(_WIDTHS)
        )
        self.down = nn.ModuleList([_convolution(3, _WIDTHS[0], stride=2, kernel=4), *stages])
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(_WIDTHS))
        self.up = nn.ModuleList(_convolution(width, width) for width in _WIDTHS[:-1])
        self.pixels = nn.Conv2d(_WIDTHS[0], 4 * kinds, 3, padding=1)
        assert self.pixels.bias is not None
        nn.init.constant_(self.pixels.bias, -5)  # about the share of pixels that one kind has

    def forward(self, crops: Tensor) -> Tensor:
        return self.of_contrast(local_contrast(crops))

    def of_contrast(self, contrast: Tensor) -> Tensor:
        x = contrast.to(self.pixels.weight.dtype)
        skips = []
        for stage in self.down:
            x = stage(x)
            skips.append(x)
        for level in reversed(range(len(self.up))):
            x = self.up[level](skips[level] + F.interpolate(self.narrow[level](x), scale_factor=2.0))
        return F.pixel_shuffle(self.pixels(x).contiguous(), 2).float()


def with_background(logits: Tensor) -> Tensor:
    """Put first the logit of no lesion, which is 0."""
    return F.pad(logits, (0, 0, 0, 0, 1, 0))


def kind_probabilities(logits: Tensor) -> Tensor:
    """For one kind, this is the sigmoid."""
    odds = logits.clamp(max=_SURE).exp_()  # this takes half the time of a softmax over so few channels
    return odds / odds.sum(1, keepdim=True).add_(1)


def gated(outline: Tensor, cam: Tensor) -> Tensor:
    """The outline's probabilities, kept as far as the activation map (0 to 1) sees disease nearby.

    The map marks only the most telling lesions, so it speaks for their surroundings too. Far from any, it removes
    the reflections and dust that look like lesions on their own. Microaneurysms are only dimmed: alone they are not
    referable, so the map has not learned to mark them.
    """
    reach = round(_GATE_REACH * cam.shape[-1])
    nearby = F.avg_pool2d(F.max_pool2d(cam, 2 * reach + 1, 1, reach), 3, 1, 1, count_include_pad=False)
    gate = resized((nearby / _GATE_OPEN).clamp(max=1), outline.shape[-2:])
    if outline.shape[1] == 1:
        return outline * gate
    dots = outline[:, :1] * (_DOTS_KEPT + (1 - _DOTS_KEPT) * gate)
    return torch.cat([dots, outline[:, 1:] * gate], 1)
