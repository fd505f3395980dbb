"""All that a bundle's weights hold, and how it looks at an eye."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.models.cam import refine
from retiscreen.models.grids import mean_over, resized
from retiscreen.models.mil import REFERABLE
from retiscreen.models.networks import build
from retiscreen.models.normalise import local_contrast
from retiscreen.models.outliner import Outliner, gated, kind_probabilities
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
    grade_logits: Tensor
    """(B, 4): grade 1, 2, 3 and 4 or more. `logit` is the second of them."""
    kinds: Tensor | None
    """(B, 4, H, W), in the order of `LESION_KINDS`, adding up to `evidence`. None if the model names no kinds."""
    pooled: Tensor
    """(B, C): the two maps before the backbone's last, each averaged over the retina. The gate tells a foreign picture
    by them. The last answers to disease, so with it the gravest eyes would be the most foreign."""


class Screener(nn.Module):
    def __init__(self, settings: ModelSettings, weights: str = "scratch") -> None:
        super().__init__()
        self.network = build(settings, weights)
        kinds = len(LESION_KINDS) if settings.kinds else 1
        self.outliner = Outliner(kinds) if settings.has_outliner else None
        self.to(memory_format=torch.channels_last)

    def forward(self, crops: Tensor) -> View:
        looks = looks_at(crops)
        output = self.network(looks)
        cam = output.cam.sigmoid() * resized(output.retina, output.cam.shape[-2:])
        refined = map_of_looks(cam if output.affinity is None else refine(cam, output.affinity))
        cam = map_of_looks(cam)
        if self.outliner is None:
            by_kind = resized(refined, crops.shape[-2:])
        else:
            logits = self.outliner.of_contrast(looks_at(local_contrast(crops)))
            by_kind = gated(map_of_looks(kind_probabilities(logits)), cam)
        by_kind = by_kind * output.retina.chunk(2)[0]
        grade_logits = mean_of_looks(output.logits)
        middle = output.features[-3:-1]
        pooled = torch.cat([mean_over(values, resized(output.retina, values.shape[-2:])) for values in middle], 1)
        return View(
            logit=grade_logits[:, REFERABLE],
            evidence=by_kind.sum(1, keepdim=True).clamp(max=1),
            cam=cam,
            refined=refined,
            grade_logits=grade_logits,
            kinds=by_kind if by_kind.shape[1] > 1 else None,
            pooled=mean_of_looks(pooled),
        )


def looks_at(crops: Tensor) -> Tensor:
    """The crops upright, then upside down. Their mean cancels the lean of a strided grid."""
    return torch.cat([crops, crops.flip(2, 3)])


def mean_of_looks(values: Tensor) -> Tensor:
    upright, turned = values.chunk(2)
    return (upright + turned) / 2


def map_of_looks(maps: Tensor) -> Tensor:
    upright, turned = maps.chunk(2)
    return (upright + turned.flip(2, 3)) / 2
