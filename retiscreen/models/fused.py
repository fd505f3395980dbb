"""A faster copy of a trained network, for scoring only."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

M = TypeVar("M", bound=nn.Module)


class _OneDnn(nn.Conv2d):
    """PyTorch passes oneDNN over for a 1 by 1 convolution on one thread, and never fuses the ReLU."""

    relu = False

    def forward(self, x: Tensor) -> Tensor:
        shape = (self.padding, self.stride, self.dilation, self.groups)
        after = "relu" if self.relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(x, self.weight, self.bias, *shape, after, [], "")


@torch.no_grad()
def fused(network: M, example: Tensor) -> M:
    """Each BatchNorm goes into the convolution before it. `network` is in eval mode, and `example` is any input."""
    network = copy.deepcopy(network)
    on_cpu = example.device.type == "cpu" and torch.backends.mkldnn.is_available()
    for convolution in network.modules():
        if on_cpu and _is_ordinary(convolution):
            convolution.__class__ = _OneDnn
    for convolution, name in _pairs(network, example):
        norm = network.get_submodule(name)
        folded = fuse_conv_bn_eval(convolution, norm)  # type: ignore[arg-type]
        convolution.weight, convolution.bias = folded.weight, folded.bias
        activation = getattr(norm, "act", nn.Identity())  # timm's carry their own
        if isinstance(convolution, _OneDnn) and type(activation) is nn.ReLU:
            convolution.relu, activation = True, nn.Identity()
        network.set_submodule(name, activation)
    return network


def _is_ordinary(module: nn.Module) -> bool:
    """Some of timm's convolutions pad or standardise as they run."""
    own = type(module) is nn.Conv2d or type(module).__module__.startswith("retiscreen.")
    return (
        isinstance(module, nn.Conv2d) and own and module.padding_mode == "zeros" and not isinstance(module.padding, str)
    )


def _pairs(network: nn.Module, example: Tensor) -> list[tuple[nn.Conv2d, str]]:
    """Each convolution whose output is read by one BatchNorm and by nothing else, with that BatchNorm's name."""
    made: dict[int, tuple[nn.Conv2d, Tensor]] = {}
    pairs: dict[int, tuple[nn.Conv2d, str]] = {}
    names = {module: name for name, module in network.named_modules()}

    def after(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            made[id(output)] = module, output
        elif (key := id(inputs[0])) in made:
            pairs[key] = made[key][0], names[module]
            inputs[0].fill_(torch.nan)  # whatever else reads it will show

    chosen = [module for module in names if _is_ordinary(module) or isinstance(module, nn.BatchNorm2d)]
    hooks = [module.register_forward_hook(after) for module in chosen]
    spoiled = any(output.isnan().any() for output in network(example))
    for hook in hooks:
        hook.remove()
    return [] if spoiled else list(pairs.values())
