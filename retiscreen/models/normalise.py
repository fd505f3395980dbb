"""From a crop to the network's input. Crops are (B, 4, H, W): RGB from 0 to 255, and 255 where there is retina."""

import torch
import torch.nn.functional as F
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor

_FINE_CELL = 4  # pixels
_COARSE_CELLS = 8  # fine cells in a coarse one
_COARSE_WEIGHT = 0.35
_DARK_LEVEL = 12.0  # keeps sensor noise in dark regions from being amplified
_MIN_SPREAD = 0.01


def retina_of(crops: Tensor) -> Tensor:
    """(B, 1, H, W), 1 on the retina."""
    return (crops[:, 3:] > 250).float().contiguous()


def imagenet(crops: Tensor) -> Tensor:
    """Channels last. It works on whole rows, since three values at a time is several times slower."""
    mean, std = 255 * _constant((IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD), crops).repeat(1, crops.shape[3])
    pixels = crops[:, :3].permute(0, 2, 3, 1)
    rows = pixels.to(torch.float32, memory_format=torch.contiguous_format, copy=True).flatten(2)
    return rows.sub_(mean).div_(std).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)


@torch.autocast("cpu", enabled=False)
@torch.autocast("cuda", enabled=False)
def local_contrast(crops: Tensor) -> Tensor:
    """Log ratio of each pixel to its surroundings, in units of the image's own fine detail; 0 off the retina.

    This removes exposure, colour cast and shading, which tell the camera and not the disease, and lifts the smallest
    lesions most. Only retina enters the surroundings, so the rim leaves no edge for a map to collapse onto.
    """
    retina = retina_of(crops)
    level = crops[:, :3].contiguous().float().add(_DARK_LEVEL).log_().mul_(retina)
    sums = F.avg_pool2d(level, _FINE_CELL)
    area = F.avg_pool2d(retina, _FINE_CELL)
    fine = _surroundings(sums, area)
    coarse = _surroundings(*(F.avg_pool2d(cells, _COARSE_CELLS) for cells in (sums, area)))
    background = fine.lerp(F.interpolate(coarse, fine.shape[-2:], mode="bilinear"), _COARSE_WEIGHT)
    spread = (sums - fine * area)[:, 1:2].abs().sum((2, 3), keepdim=True) / (area.sum((2, 3), keepdim=True) + 1)
    contrast = level.sub_(F.interpolate(background, level.shape[-2:], mode="bilinear"))
    return contrast.mul_(retina / (1.5 * (spread + _MIN_SPREAD))).contiguous(memory_format=torch.channels_last)


def _constant(values: tuple[object, ...], beside: Tensor) -> Tensor:
    """Making it on a GPU directly would wait for all the work in the queue."""
    return torch.tensor(values, dtype=torch.float32).to(beside.device, non_blocking=True)


def _surroundings(sums: Tensor, area: Tensor) -> Tensor:
    """The mean over the retina in each cell's neighbourhood."""
    cells = torch.cat([sums, area], 1)
    taps = _constant((1, 2, 3, 2, 1), cells)
    cells = F.conv2d(cells, (taps[:, None] * taps).expand(4, 1, 5, 5), padding=2, groups=4)
    return cells[:, :3] / (cells[:, 3:] + 1e-4)
