"""The three arms of Table 1 in Zhu et al., "Self-Supervised Equivariant Regularization Reconciles MIL"."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from retiscreen.models.anti_alias import blur_before_strides
from retiscreen.models.backbones.factory import build_backbone
from retiscreen.models.cam import Embedding, Neck, correlation, refine, scaled_by_image
from retiscreen.models.grids import resized, stitched, tiles_of
from retiscreen.models.mil import GRADE_STEPS, REFERABLE, AttentionMil
from retiscreen.models.normalise import imagenet, retina_of
from retiscreen.models.settings import ModelSettings

PATCHES_ACROSS = 4
_CELL_PRIOR = -4.0  # starts the attention's sigmoid in its tail, where a few cells can outweigh all the rest


@dataclass(frozen=True)
class Output:
    logits: Tensor
    """(B, 4): grade 1, 2, 3 and 4 or more."""
    cam: Tensor
    """(B, 1, h, w) logits of referable disease."""
    retina: Tensor
    """(B, 1, H, W)"""
    scaled: Tensor
    """The map from 0 to 1, as the equivariant losses see it."""
    features: list[Tensor]
    """The backbone's maps, from fine to coarse."""
    refined: Tensor | None = None
    """That map after pixel correlation."""
    affinity: Tensor | None = None
    """(B, hw, hw)"""


class Network(nn.Module):
    """Takes crops (B, 4, H, W) and returns an `Output`."""

    def __init__(self, settings: ModelSettings, weights: str) -> None:
        super().__init__()
        self.settings = settings
        self.backbone = build_backbone(settings.backbone, weights)
        if settings.anti_alias:
            blur_before_strides(self.backbone)


class Plain(Network):
    """Global average pooling and a linear layer, in the order that leaves the map in view."""

    def __init__(self, settings: ModelSettings, weights: str) -> None:
        super().__init__(settings, weights)
        self.classify = nn.Conv2d(self.backbone.channels[-1], GRADE_STEPS, 1)

    def forward(self, crops: Tensor) -> Output:
        features = self.backbone(imagenet(crops))
        maps = self.classify(features[-1]).float()
        cam = maps[:, REFERABLE, None]
        return Output(maps.mean((2, 3)), cam, retina_of(crops), cam.sigmoid(), features)


class PatchMil(Network):
    """Each patch goes through the backbone by itself and is one instance. The map is each patch's own score."""

    def __init__(self, settings: ModelSettings, weights: str) -> None:
        super().__init__(settings, weights)
        self.mil = AttentionMil(self.backbone.channels[-1])

    def forward(self, crops: Tensor) -> Output:
        n = PATCHES_ACROSS
        patches = tiles_of(imagenet(crops), n, n)
        by_patch = self.backbone(patches)
        instances = by_patch[-1].mean((2, 3))
        cam = self.mil(instances[:, None])[:, REFERABLE].reshape(-1, 1, n, n).float()
        logits = self.mil(instances.unflatten(0, (-1, n * n))).float()
        features = [stitched(values, n, n) for values in by_patch]
        return Output(logits, cam, retina_of(crops), cam.sigmoid(), features)


class SeamMil(Network):
    """One branch of Figure 2. The objective runs it on both views."""

    def __init__(self, settings: ModelSettings, weights: str) -> None:
        super().__init__(settings, weights)
        self.neck = Neck(self.backbone.channels, self.backbone.strides, settings.map_stride)
        self.dropout = nn.Dropout2d(0.5 if settings.maps == "paper" else 0)
        self.cam = nn.Conv2d(self.neck.channels, 1, 1)
        self.embedding = Embedding(*self.backbone.channels[-3:-1])
        self.narrow = nn.Conv2d(self.neck.channels, 128, 1) if self.neck.channels > 128 else nn.Identity()
        self.mil = AttentionMil(2 * 128)

    def forward(self, crops: Tensor) -> Output:
        image = imagenet(crops)
        retina = retina_of(crops)
        features = self.backbone(image)
        top = self.neck(features)
        size = top.shape[-2:]
        original = self.narrow(top)
        absolute = self.settings.maps == "absolute"
        cells = resized(retina, size)
        embedding = self.embedding(image, features[-3], features[-2], size)
        with torch.autocast("cuda" if crops.is_cuda else "cpu", enabled=False):
            # In bfloat16, scaling by image would stretch rounding noise to full scale.
            cam = self.cam(self.dropout(top.float()))
        scaled = cam.sigmoid() * cells if absolute else scaled_by_image(cam)
        affinity = correlation(embedding)
        refined = refine(scaled.detach(), affinity).float()
        revised = refine(original, affinity.detach()).to(original.dtype)
        instances = torch.cat([original, revised], 1).flatten(2).mT
        prior = (cam + _CELL_PRIOR - 30 * (cells < 0.5)).flatten(2).mT if absolute else 0
        return Output(self.mil(instances, prior).float(), cam, retina, scaled, features, refined, affinity)


def build(settings: ModelSettings, weights: str = "scratch") -> Network:
    arms = {"plain": Plain, "patch_mil": PatchMil, "seam_mil": SeamMil}
    return arms[settings.arm](settings, weights)
