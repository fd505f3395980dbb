"""ResNet38: model A1 of Wu, Shen and van den Hengel, "Wider or Deeper" (2019), dilated to an output stride of 8.

Parameters carry the names of the PyTorch conversions of its ImageNet weights.
"""

from typing import Self

from torch import Tensor, nn
from torch.nn.functional import dropout2d, relu

from retiscreen.errors import RetiscreenError
from retiscreen.models.backbones.base import Backbone


class _Block(nn.Module):
    """Pre-activation convolutions beside a shortcut. Each layer is (channels out, kernel, dilation)."""

    def __init__(self, channels: int, layers: list[tuple[int, int, int]], stride: int = 1, dropout: float = 0) -> None:
        super().__init__()
        self.dropout = dropout
        self.branches = ("2a", "2b1", "2b2")[: len(layers)]
        out = layers[-1][0]
        self.conv_branch1 = nn.Conv2d(channels, out, 1, stride, bias=False) if (channels, stride) != (out, 1) else None
        for branch, (width, kernel, dilation) in zip(self.branches, layers, strict=True):
            self.add_module(f"bn_branch{branch}", nn.BatchNorm2d(channels))
            convolution = nn.Conv2d(channels, width, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
            self.add_module(f"conv_branch{branch}", convolution)
            channels = width
            stride = 1

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the activated input."""
        activated = relu(self.get_submodule("bn_branch2a")(x))
        y = self.get_submodule("conv_branch2a")(activated)
        for branch in self.branches[1:]:
            y = dropout2d(relu(self.get_submodule(f"bn_branch{branch}")(y)), self.dropout, self.training)
            y = self.get_submodule(f"conv_branch{branch}")(y)
        return y + (x if self.conv_branch1 is None else self.conv_branch1(activated)), activated


class ResNet38(nn.Module):
    """Returns the activated outputs of b2, b3, b4, b5 and b7."""

    channels = (128, 256, 512, 1024, 4096)
    strides = (2, 4, 8, 8, 8)

    def __init__(self) -> None:
        super().__init__()
        self.conv1a = nn.Conv2d(3, 64, 3, padding=1, bias=False)
        channels = 64
        for name, count, middle, out, stride, dilation in (
            ("b2", 3, 128, 128, 2, 1),
            ("b3", 3, 256, 256, 2, 1),
            ("b4", 6, 512, 512, 2, 1),
            ("b5", 3, 512, 1024, 1, 2),
        ):
            self.add_module(name, _Block(channels, [(middle, 3, 1), (out, 3, dilation)], stride))
            for index in range(1, count):
                self.add_module(f"{name}_{index}", _Block(out, [(middle, 3, dilation), (out, 3, dilation)]))
            channels = out
        self.b6 = _Block(1024, [(512, 1, 1), (1024, 3, 4), (2048, 1, 1)], dropout=0.3)
        self.b7 = _Block(2048, [(1024, 1, 1), (2048, 3, 4), (4096, 1, 1)], dropout=0.5)
        self.bn7 = nn.BatchNorm2d(4096)

    def freeze_early_layers(self) -> None:
        """As SEAM does with ImageNet weights. Without them, a frozen BatchNorm would normalise nothing."""
        early = [child for name, child in self.named_children() if name.startswith(("conv1a", "b2"))]
        for module in early + [module for module in self.modules() if isinstance(module, nn.BatchNorm2d)]:
            module.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d | nn.SyncBatchNorm) and not module.weight.requires_grad:
                module.eval()
        return self

    def forward(self, x: Tensor) -> list[Tensor]:
        features = []
        x = self.conv1a(x)
        for name, block in self.named_children():
            if isinstance(block, _Block):
                x, activated = block(x)
                if name in ("b3", "b4", "b5", "b6"):
                    features.append(activated)
        return [*features, relu(self.bn7(x))]


class ResNet38Backbone(Backbone):
    net: ResNet38

    def __init__(self, name: str, pretrained: bool) -> None:
        if pretrained:
            raise RetiscreenError(
                f"the ImageNet weights of {name} are on no model hub: set train.model.weights to your copy "
                "(ilsvrc-cls_rna-a1_cls1000_ep-0001, converted to PyTorch), or to `scratch`"
            )
        super().__init__(ResNet38(), ResNet38.channels, ResNet38.strides)

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        super().load_weights(weights)
        self.net.freeze_early_layers()
