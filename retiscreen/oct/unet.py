"""A small U-Net (Ronneberger et al. 2015), which gives every pixel an answer of its own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_CHANNELS = (16, 32, 48)
_FOLD = 2  # each square of so many pixels a side is one cell, which makes the network four times cheaper
_MULTIPLE = _FOLD * 2 ** (len(_CHANNELS) - 1)
_DEPTH = 2  # its place in a band's location


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """It sees the image and the depth within the retina, and nothing of where the fovea is."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        fine, middle, coarse = _CHANNELS
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.Conv2d(2, fine, 2 * _FOLD, _FOLD, 1, bias=False), nn.BatchNorm2d(fine), nn.ReLU()),
                nn.Sequential(_layer(fine, middle, stride=2), _layer(middle, middle)),
                nn.Sequential(_layer(middle, coarse, stride=2), _layer(coarse, coarse, dilation=2)),
            ]
        )
        self.narrow = nn.ModuleList([nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)])
        self.up = nn.ModuleList([_layer(middle, middle), _layer(fine, fine)])
        self.classify = nn.Conv2d(fine, outputs * _FOLD**2, 1)
        nn.init.constant_(self.classify.bias, -3)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)

    def forward(self, image: Tensor, location: Tensor) -> Tensor:
        """Image (B, 1, h, w) and location (B, 4, h, w) to logits (B, outputs, h, w)."""
        height, width = image.shape[2:]
        x = torch.cat([image - 0.4, location[:, _DEPTH, None]], 1)
        x = F.pad(x, (0, -width % _MULTIPLE, 0, -height % _MULTIPLE), "replicate")
        x = x.contiguous(memory_format=torch.channels_last)
        skips = []
        for down in self.down:
            x = down(x)
            skips.append(x)
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = up(F.interpolate(narrow(x), scale_factor=2.0) + skip)
        return F.pixel_shuffle(self.classify(x).contiguous(), _FOLD)[..., :height, :width].float()
