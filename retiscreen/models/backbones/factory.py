"""From a backbone's name to its adapter. A new family is a subclass of `Backbone` and a branch in `_family_of`."""

from collections.abc import Callable
from pathlib import Path

import timm

from retiscreen.errors import RetiscreenError
from retiscreen.models.backbones.base import Backbone
from retiscreen.models.backbones.resnet38 import ResNet38Backbone
from retiscreen.models.backbones.timm_models import FeaturePyramid, FixedSize, VisionTransformer
from retiscreen.models.backbones.weights import read_weights


def build_backbone(name: str, weights: str = "scratch") -> Backbone:
    """`weights` is `pretrained`, `scratch` or a file."""
    backbone = _family_of(name)(name, weights == "pretrained")
    if weights not in ("pretrained", "scratch"):
        backbone.load_weights(read_weights(Path(weights), backbone.net))
    return backbone


def _family_of(name: str) -> Callable[[str, bool], Backbone]:
    if name == "resnet38":
        return ResNet38Backbone
    # A bare registry name cannot point at a hub repository, so a bundle cannot make loading fetch anything.
    if ":" in name or not timm.is_model(name):
        raise RetiscreenError(f"backbone {name!r} is not resnet38 or a timm model")
    if timm.models.is_model_in_modules(name, ("vision_transformer", "deit", "eva")):
        return VisionTransformer
    if timm.models.get_pretrained_cfg_value(name.partition(".")[0], "fixed_input_size"):
        return FixedSize
    return FeaturePyramid
