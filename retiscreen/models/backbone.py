"""One interface to every backbone: features from fine to coarse, with their channels and strides."""

import logging
import pickle
from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from retiscreen.errors import RetiscreenError, some_of
from retiscreen.models.resnet38 import ResNet38

# timm warns that the classifier's weights go unused, which is the point of a backbone.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
_CLASSIFIER = ("fc", "linear", "classifier", "head", "conv_head", "norm_head")


class Backbone(nn.Module):
    def __init__(self, name: str, weights: str) -> None:
        """`weights` is `pretrained`, `scratch` or a file."""
        super().__init__()
        self.net: nn.Module
        if name == "resnet38":
            if weights == "pretrained":
                raise RetiscreenError(
                    "ResNet38's ImageNet weights are on no model hub: set train.model.weights to your copy "
                    "(ilsvrc-cls_rna-a1_cls1000_ep-0001, converted to PyTorch), or to `scratch`"
                )
            self.net = ResNet38()
            self.channels, self.strides = list(ResNet38.channels), list(ResNet38.strides)
        else:
            self.net = net = _from_timm(name, weights == "pretrained")
            self.channels, self.strides = net.feature_info.channels(), net.feature_info.reduction()  # type: ignore[union-attr, operator]
            if self.strides[-4:] != [4, 8, 16, 32]:
                raise RetiscreenError(f"backbone {name} has no features at strides 4, 8, 16 and 32")
        if weights not in ("pretrained", "scratch"):
            _load_strictly(self.net, Path(weights))
            if isinstance(self.net, ResNet38):
                self.net.freeze_early_layers()

    def forward(self, x: Tensor) -> list[Tensor]:
        return list(self.net(x))


class _StridedDepthwise(nn.Conv2d):
    """On a CPU, this convolution's gradient has a fast kernel in float32 and none in bfloat16."""

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or not torch.is_grad_enabled():
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def _from_timm(name: str, pretrained: bool) -> nn.Module:
    # A bare registry name cannot point at a hub repository, so a bundle cannot make loading fetch anything.
    if ":" in name or not timm.is_model(name):
        raise RetiscreenError(f"backbone {name!r} is not resnet38 or a timm model")
    # TensorFlow's lopsided padding costs a copy at every stride, and fine-tuning does not need it.
    options = {"pad_type": ""} if name.startswith("tf_") else {}
    try:
        net = timm.create_model(name, pretrained=pretrained, features_only=True, **options)  # type: ignore[arg-type]
    except (OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:160]
        raise RetiscreenError(
            f"backbone {name} could not be loaded ({cause}): train.model.weights can name a file"
        ) from None
    for module in net.modules():
        if type(module) is nn.Conv2d and module.groups == module.in_channels and module.stride[0] > 1:
            module.__class__ = _StridedDepthwise
    return net


def _load_strictly(net: nn.Module, path: Path) -> None:
    """Every backbone tensor must be there in its shape, and nothing else but a classifier."""
    try:
        given = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        given = {key: value for key, value in given.items() if not key.endswith("num_batches_tracked")}
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError):
        raise RetiscreenError(f"{path} is not a safetensors file or a PyTorch state dict") from None
    own = {key: value for key, value in net.state_dict().items() if not key.endswith("num_batches_tracked")}
    faults = {
        "lacks": [key for key in own if key not in given],
        "has another shape for": [key for key in own if key in given and given[key].shape != own[key].shape],
        "has no place for": [key for key in given if key not in own and not key.startswith(_CLASSIFIER)],
    }
    for fault, keys in faults.items():
        if keys:
            raise RetiscreenError(f"{path} does not fit the backbone: it {fault} {some_of(keys)}")
    net.load_state_dict({key: given[key] for key in own}, strict=False)
