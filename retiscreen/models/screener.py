"""All that a bundle's weights hold, and how it looks at an eye."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retiscreen.models.cam import refine
from retiscreen.models.grids import resized
from retiscreen.models.mil import REFERABLE
from retiscreen.models.networks import build
from retiscreen.models.outliner import Outliner, gated
from retiscreen.models.settings import ModelSettings


class View(NamedTuple):
    """Maps run from 0 to 1, on one scale for all images."""

    logit: Tensor
    """(B,)"""
    evidence: Tensor
    """(B, 1, H, W)"""
    cam: Tensor
    """(B, 1, h, w)"""
    refined: Tensor
    """The same as `cam` for an arm with no pixel correlation."""


class Screener(nn.Module):
    def __init__(self, settings: ModelSettings, weights: str = "scratch") -> None:
        super().__init__()
        self.network = build(settings, weights)
        self.outliner = Outliner() if settings.has_outliner else None
        self.to(memory_format=torch.channels_last)

    def forward(self, crops: Tensor) -> View:
        """The mean of two looks, upright and upside down, which also cancels the lean of a strided grid."""
        output = self.network(both := torch.cat([crops, crops.flip(2, 3)]))
        cam = output.cam.sigmoid() * resized(output.retina, output.cam.shape[-2:])
        refined = cam if output.affinity is None else refine(cam, output.affinity)
        cam, refined = _merged(cam), _merged(refined)
        evidence = (
            gated(_merged(self.outliner(both).sigmoid()), cam) if self.outliner else resized(refined, crops.shape[-2:])
        )
        upright, turned = output.logits[:, REFERABLE].chunk(2)
        return View((upright + turned) / 2, evidence * output.retina.chunk(2)[0], cam, refined)


def _merged(maps: Tensor) -> Tensor:
    upright, turned = maps.chunk(2)
    return (upright + turned.flip(2, 3)) / 2
