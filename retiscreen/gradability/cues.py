"""Measures of how well a retina can be seen. They need no training, and are tensor operations so that ONNX has them."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from retiscreen.models.grids import mean_over, resized
from retiscreen.models.normalise import retina_of

_CELLS = 32  # across the crop
_SCALES = 4  # each half the size of the last
_STANDARD_SIDE = 128  # the scale at which crops of every size are held to one limit
_SECTORS = 8
_MIDDLE = 0.42  # of the radius: the macula, or the disc in a nasal field
_CENTRE = 0.6  # of the radius: what every camera's frame shows
_DARK_LEVEL = 6.0  # keeps sensor noise in dark regions from counting as contrast
_FAINTEST = 1e-3  # a relative gradient that is as good as none


class Cues(NamedTuple):
    features: Tensor
    """(B, C): vessel contrast at each scale, sharpness and light, in the middle and in the worst and best sectors."""
    green: Tensor
    """(B,) the green channel's usual level."""
    vessel_contrast: Tensor
    """(B,) the usual relative step across a vessel, as on a crop of 128 px."""
    centre_shown: Tensor
    """(B,) the share of the field's centre that is in the frame."""


def measure(crops: Tensor) -> Cues:
    """Of crops (B, 4, S, S)."""
    crops = crops.contiguous()
    retina = retina_of(crops)
    colours = crops[:, :3].float()
    shown = _cells(retina)
    # A cell that touches the rim would take it for a vessel.
    inside = ((-F.max_pool2d(-shown, 3, 1, 1) > 0.5) & (shown > 0.999)).float()
    light = (_cells(colours) + _DARK_LEVEL).log()
    vessels = _vessel_contrast(colours[:, 1:2], retina)
    sharpness = vessels[:, :-1] - vessels[:, 1:]

    by_region = _region_means(torch.cat([vessels, sharpness, light], 1), inside)
    sectors = by_region[..., 1:].sort(-1).values
    summaries = [by_region[..., 0], sectors[..., 0], sectors[..., 1], sectors[..., -1], sectors.mean(-1)]
    standard_scale = min(_SCALES - 1, max(0, round(math.log2(crops.shape[-1] / _STANDARD_SIDE))))
    y, x = _places(crops)
    return Cues(
        features=torch.cat([*summaries, _spots(light, inside)], 1),
        green=mean_over(light[:, 1], inside[:, 0]).exp() - _DARK_LEVEL,
        vessel_contrast=mean_over(vessels[:, standard_scale], inside[:, 0]).exp(),
        centre_shown=mean_over(shown[:, 0], (x * x + y * y < _CENTRE**2).float()),
    )


def _cells(values: Tensor) -> Tensor:
    """The mean in each cell."""
    side = values.shape[-1]
    if side % _CELLS:
        values = F.interpolate(values, _CELLS * math.ceil(side / _CELLS), mode="bilinear")
    return resized(values, torch.Size((_CELLS, _CELLS)))


def _places(beside: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's y and x, in radii from the middle."""
    along = (torch.arange(_CELLS, device=beside.device) + 0.5) * 2 / _CELLS - 1
    return along[:, None], along[None]


def _vessel_contrast(green: Tensor, retina: Tensor) -> Tensor:
    """For each scale and cell, the log of the gradient that keeps one direction there. Noise cancels."""
    level = (green + _DARK_LEVEL).log()
    found = []
    for _ in range(_SCALES):
        seen = retina[..., 1:-1, 2:] * retina[..., 1:-1, :-2] * retina[..., 2:, 1:-1] * retina[..., :-2, 1:-1]
        across = F.pad((level[..., 1:-1, 2:] - level[..., 1:-1, :-2]) * seen, (1, 1, 1, 1))
        down = F.pad((level[..., 2:, 1:-1] - level[..., :-2, 1:-1]) * seen, (1, 1, 1, 1))
        straight = _cells((across - down) * (across + down))
        slanted = 2 * _cells(across * down)
        # Scaled up first, since the ONNX optimiser drops the addition of a tiny constant.
        strength = (straight.square() + slanted.square()) * _FAINTEST**-4
        found.append((strength + 1).log() / 4 + math.log(_FAINTEST))
        level = _halved(level)
        retina = _halved(retina).floor()
    return torch.cat(found, 1)


def _halved(values: Tensor) -> Tensor:
    rows = values[..., :-1:2, :] + values[..., 1::2, :]
    return (rows[..., :-1:2] + rows[..., 1::2]) / 4


def _region_means(maps: Tensor, inside: Tensor) -> Tensor:
    """(B, C, 9): over the middle, and each sector around it. One that is out of frame takes the mean of all."""
    y, x = _places(maps)
    middle = x * x + y * y < _MIDDLE**2
    sector = 4 * (y > 0).int() + 2 * (x > 0).int() + (x.abs() > y.abs()).int()
    regions = torch.stack([middle, *(~middle & (sector == index) for index in range(_SECTORS))]).float().flatten(1).T
    sums = (maps * inside).flatten(2) @ regions
    areas = inside.flatten(2) @ regions
    return (sums + 0.5 * mean_over(maps, inside)[..., None]) / (areas + 0.5)


def _spots(light: Tensor, inside: Tensor) -> Tensor:
    """How far the brightest and darkest spots stand from their surroundings, as the optic disc and a shadow do."""
    along = torch.arange(_CELLS, device=light.device)

    def blurred(reach: int) -> Tensor:
        near = ((along[:, None] - along).abs() <= reach).float()
        return near @ (light * inside) @ near / (near @ inside @ near + 1e-3)

    brightest = ((blurred(1) - blurred(5)) * inside).amax((2, 3))
    darkest = ((blurred(10) - blurred(3)) * inside).amax((2, 3))
    return torch.cat([(brightest.clamp(min=0) + 0.02).log(), darkest], 1)
