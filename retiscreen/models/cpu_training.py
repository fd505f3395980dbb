"""Stand-ins that train faster on a CPU, where moving large maps through memory takes longer than the arithmetic.

Each shares the parameters of the layer that it replaces, and gives that layer's result and gradients.
"""

from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from timm.models._efficientnet_blocks import InvertedResidual
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

from retiscreen.engine.device import training_dtype
from retiscreen.models.convolutions import StandIn, has_onednn_operator, is_ordinary

_MOST_FOLDED_CHANNELS = 80  # past this, the covariance costs more than it saves


def use_cpu_stand_ins(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if type(module) is nn.Conv2d and _halves_depthwise(module):
            network.set_submodule(name, HalvingConvolution.like(module))
    for name, module in list(network.named_modules()):
        if type(module) is InvertedResidual and _can_fold(module):
            network.set_submodule(name, FoldingBlock(module))


def _halves_depthwise(layer: nn.Conv2d) -> bool:
    same_size = layer.padding == tuple(side // 2 for side in layer.kernel_size) and layer.kernel_size[0] % 2 == 1
    depthwise = layer.groups == layer.in_channels == layer.out_channels and layer.bias is None
    return is_ordinary(layer) and same_size and depthwise and (layer.stride, layer.dilation) == ((2, 2), (1, 1))


def _can_fold(block: InvertedResidual) -> bool:
    expand = block.conv_pw
    if block.conv_s2d is not None or not is_ordinary(expand) or not isinstance(block.bn1, nn.BatchNorm2d):
        return False
    return expand.kernel_size == (1, 1) and expand.groups == 1 and expand.in_channels <= _MOST_FOLDED_CHANNELS


class HalvingConvolution(StandIn):
    """A depthwise one of stride 2. oneDNN has a quick kernel for its input's gradient only at stride 1."""

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or not torch.is_grad_enabled():
            return super().forward(x)
        return _Halving.apply(*_autocast(x, self.weight), self.padding)


def _autocast(*tensors: Tensor) -> list[Tensor]:
    """As PyTorch does for its own convolutions."""
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else tensors[0].dtype
    return [tensor.to(dtype) for tensor in tensors]


class _Halving(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.layout = {"padding": padding, "groups": len(weight)}
        return F.conv2d(x, weight, stride=2, **ctx.layout)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = ctx.saved_tensors
        of_weight = conv2d_weight(x, weight.shape, gradients[0], stride=2, **ctx.layout)
        spread = torch.zeros_like(x)
        spread[..., ::2, ::2] = gradients[0]
        return F.conv2d(spread, weight.flip(2, 3), **ctx.layout), of_weight, None


class FoldingBlock(nn.Module):
    """MobileNet's block, which first widens its input by a 1 by 1 convolution and normalises the result.

    That is linear, so the wide map's mean and variance follow from the narrow map's mean and covariance. The
    normalisation can then go into the convolution's weights, and the wide map is written once.
    """

    conv_pw: nn.Conv2d
    bn1: Any

    def __init__(self, block: InvertedResidual) -> None:
        super().__init__()
        for name, layer in block.named_children():
            self.add_module(name, layer)
        self.has_skip = block.has_skip

    def forward(self, x: Tensor) -> Tensor:
        # Several processes share their statistics inside the normalisation.
        folds = self.training and x.device.type == "cpu" and not dist.is_initialized()
        y = self._widened(x) if folds else self.bn1(self.conv_pw(x))
        for name in ("conv_dw", "bn2", "aa", "se", "conv_pwl", "bn3", "drop_path"):
            y = self.get_submodule(name)(y)
        return y + x if self.has_skip else y

    def _widened(self, x: Tensor) -> Tensor:
        norm = self.bn1
        weight = self.conv_pw.weight.flatten(1)
        with torch.autocast("cpu", enabled=False):
            narrow_mean, covariance = _Moments.apply(x)
            mean = weight @ narrow_mean
            variance = (weight @ covariance * weight).sum(1).clamp(min=0)
            scale = norm.weight * (variance + norm.eps).rsqrt()
        count = x[:, 0].numel()
        norm.running_mean.lerp_(mean.detach(), norm.momentum)
        norm.running_var.lerp_(variance.detach() * count / (count - 1), norm.momentum)
        norm.num_batches_tracked += 1
        weight = (scale[:, None] * weight)[..., None, None]
        bias = norm.bias - scale * mean
        x, weight, bias = _autocast(x, weight, bias)
        is_native = x.dtype in (torch.float32, training_dtype("auto", x.device))
        if type(norm.act) is nn.ReLU and is_native and has_onednn_operator():
            return _RectifiedPointwise.apply(x, weight, bias)
        return norm.act(F.conv2d(x, weight, bias))


class _RectifiedPointwise(torch.autograd.Function):
    """A 1 by 1 convolution and its ReLU, in one pass over the wide map."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        y = torch.ops.mkldnn._convolution_pointwise(x, weight, bias, (0, 0), (1, 1), (1, 1), 1, "relu", [], "")
        ctx.save_for_backward(x, weight, y)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight, y = ctx.saved_tensors
        gradient = torch.ops.aten.threshold_backward(gradients[0], y, 0)
        layout = {"stride": (1, 1), "padding": (0, 0), "dilation": (1, 1), "output_padding": (0, 0), "groups": 1}
        return torch.ops.aten.convolution_backward(
            gradient, x, weight, [len(weight)], transposed=False, output_mask=[True] * 3, **layout
        )


class _Moments(torch.autograd.Function):
    """The mean (C,) and covariance (C, C) of the channels of (B, C, H, W)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        sums = []
        products = []
        for image in x.permute(0, 2, 3, 1):  # one at a time stays in the cache
            cells = image.flatten(0, 1).float()
            sums.append(cells.new_ones(len(cells)) @ cells)
            products.append(cells.T @ cells)
        count = x[:, 0].numel()
        mean = torch.stack(sums).sum(0) / count
        ctx.save_for_backward(x, mean)
        return mean, torch.stack(products).sum(0) / count - mean.outer(mean)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        x, mean = ctx.saved_tensors
        of_mean, of_covariance = (gradient / x[:, 0].numel() for gradient in gradients)
        slope = of_covariance + of_covariance.T
        return F.conv2d(x, slope[..., None, None].to(x.dtype), (of_mean - slope @ mean).to(x.dtype))
