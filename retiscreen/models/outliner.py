"""What shape a lesion has, pixel by pixel, and the gate by which the classifier says where to believe it."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retiscreen.models.grids import resized
from retiscreen.models.normalise import local_contrast

_WIDTHS = (16, 32, 48, 64, 64)  # at strides 2 to 32
_GATE_REACH = 0.1  # of the crop's side
_GATE_OPEN = 0.25  # from this map value up, the outline is left as it is


def _convolution(channels: int, out: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    convolution = nn.Conv2d(channels, out, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out), nn.ReLU(inplace=True))


class Outliner(nn.Module):
    """A small U-Net from crops (B, 4, H, W) to lesion logits (B, 1, H, W).

    It shares nothing with the backbone: on pretrained features it learns to tell drawn lesions from real ones.
    """

    def __init__(self) -> None:
        super().__init__()
        stages = (
            nn.Sequential(_convolution(fine, coarse, 2), _convolution(coarse, coarse))
            for fine, coarse in pairwise(_WIDTHS)
        )
        self.down = nn.ModuleList([_convolution(3, _WIDTHS[0], stride=2, kernel=4), *stages])
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(_WIDTHS))
        self.up = nn.ModuleList(_convolution(width, width) for width in _WIDTHS[:-1])
        self.pixels = nn.Conv2d(_WIDTHS[0], 4, 3, padding=1)
        assert self.pixels.bias is not None
        nn.init.constant_(self.pixels.bias, -3.5)  # about the share of pixels that are lesions

    def forward(self, crops: Tensor) -> Tensor:
        x = local_contrast(crops)
        skips = []
        for stage in self.down:
            x = stage(x)
            skips.append(x)
        for level in reversed(range(len(self.up))):
            x = self.up[level](skips[level] + F.interpolate(self.narrow[level](x), scale_factor=2.0))
        return F.pixel_shuffle(self.pixels(x).float(), 2)


def gated(outline: Tensor, cam: Tensor) -> Tensor:
    """The outline's probabilities, kept as far as the activation map (0 to 1) sees disease nearby.

    The map marks only the most telling lesions, so it speaks for their surroundings too. Far from any, it removes
    the reflections and dust that look like lesions on their own.
    """
    reach = round(_GATE_REACH * cam.shape[-1])
    nearby = F.avg_pool2d(F.max_pool2d(cam, 2 * reach + 1, 1, reach), 3, 1, 1, count_include_pad=False)
    return torch.mul(outline, resized((nearby / _GATE_OPEN).clamp(max=1), outline.shape[-2:]))
