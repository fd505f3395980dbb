"""Adapters for timm's three kinds of model: those that take any size, plain transformers, and those of one size."""

import logging
import math
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor

from retiscreen.errors import RetiscreenError
from retiscreen.models.backbones.base import Backbone
from retiscreen.models.cpu_training import use_cpu_stand_ins
from retiscreen.models.grids import resized, stitched, tiles_of

_PYRAMID_STRIDES = [4, 8, 16, 32]
_TOKEN_STRIDE = 16
_TOKEN_STRIDES = (8, _TOKEN_STRIDE, _TOKEN_STRIDE)  # the first map is enlarged, for a class activation map at stride 8


class FeaturePyramid(Backbone):
    """A model that halves its maps stage by stage, as convolutional ones do."""

    def __init__(self, name: str, pretrained: bool) -> None:
        # TensorFlow's lopsided padding costs a copy at every stride, and fine-tuning does not need it.
        options = {"pad_type": ""} if name.startswith("tf_") else {}
        net = _create(name, pretrained, features_only=True, **options)
        super().__init__(net, net.feature_info.channels(), net.feature_info.reduction())
        if self.strides[-4:] != _PYRAMID_STRIDES:
            raise RetiscreenError(f"backbone {name} has no features at strides 4, 8, 16 and 32")
        use_cpu_stand_ins(net)


class VisionTransformer(Backbone):
    """A plain transformer, such as DINOv2 or RETFound. The maps are its tokens at half, three quarters and full depth.

    The image is resized so that a token stands for 16 of its pixels: with patches of 14, 512 px becomes 448.
    """

    net: Any

    def __init__(self, name: str, pretrained: bool) -> None:
        net = _create(name, pretrained, dynamic_img_size=True)
        super().__init__(net, [net.embed_dim] * len(_TOKEN_STRIDES), _TOKEN_STRIDES)
        depth = len(net.blocks)
        self._blocks = [depth // 2 - 1, 3 * depth // 4 - 1, depth - 1]
        net.prune_intermediate_layers(self._blocks, prune_head=True)

    def forward(self, images: Tensor) -> list[Tensor]:
        rows, columns = _grid(images, _TOKEN_STRIDE)
        height, width = self.net.patch_embed.patch_size
        scaled = _rescaled(images, rows * height, columns * width)
        maps = self.net.forward_intermediates(scaled, indices=self._blocks, norm=True, intermediates_only=True)
        return _on_grids(maps, images, self.strides)


class FixedSize(Backbone):
    """A model that takes one size only, such as Swin or BEiT. It sees the image in tiles, so no detail is lost."""

    def __init__(self, name: str, pretrained: bool) -> None:
        net = _create(name, pretrained, features_only=True)
        channels = net.feature_info.channels()
        strides = net.feature_info.reduction()
        if strides[-4:] != _PYRAMID_STRIDES:
            channels = channels[-len(_TOKEN_STRIDES) :]
            strides = _TOKEN_STRIDES
        super().__init__(net, channels, strides)
        self._tile = net.pretrained_cfg["input_size"][-2:]
        self._channels_last = getattr(net, "output_fmt", None) == "NHWC"

    def forward(self, images: Tensor) -> list[Tensor]:
        height, width = self._tile
        rows = max(1, round(images.shape[2] / height))
        columns = max(1, round(images.shape[3] / width))
        tiles = tiles_of(_rescaled(images, rows * height, columns * width), rows, columns)
        maps = self.net(tiles)[-len(self.strides) :]
        if self._channels_last:
            maps = [values.permute(0, 3, 1, 2) for values in maps]
        return _on_grids([stitched(values, rows, columns) for values in maps], images, self.strides)


def _create(name: str, pretrained: bool, **options: Any) -> Any:
    def is_news(record: logging.LogRecord) -> bool:
        """timm warns that the classifier's weights go unused, which is the point of a backbone."""
        return not record.getMessage().startswith("Unexpected keys")

    logger = logging.getLogger("timm.models._builder")
    logger.addFilter(is_news)
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:160]
        raise RetiscreenError(
            f"backbone {name} could not be loaded ({cause}): train.model.weights can name a file"
        ) from None
    finally:
        logger.removeFilter(is_news)


def _grid(images: Tensor, stride: int) -> torch.Size:
    return torch.Size(math.ceil(side / stride) for side in images.shape[-2:])


def _on_grids(maps: list[Tensor], images: Tensor, strides: list[int]) -> list[Tensor]:
    return [resized(values, _grid(images, stride)) for values, stride in zip(maps, strides, strict=True)]


def _rescaled(images: Tensor, height: int, width: int) -> Tensor:
    if images.shape[-2:] == (height, width):
        return images
    return F.interpolate(images, (height, width), mode="bicubic")
