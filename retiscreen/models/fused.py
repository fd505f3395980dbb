"""A faster copy of a trained network, for scoring only."""

import copy
from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from retiscreen.models.convolutions import OneDnnConvolution, is_ordinary

M = TypeVar("M", bound=nn.Module)
_TOLERANCE = 1e-3


@torch.no_grad()
def fused(network: M, example: Tensor) -> M:
    """Each BatchNorm goes into the convolution before it. `network` is in eval mode, and `example` is any input.

    That is wrong where a shortcut reads the convolution too. If the copy's answer differs, a plain copy comes back.
    """
    expected, pairs = _run_and_find_pairs(network, example)
    fast = copy.deepcopy(network)
    for name, module in list(fast.named_modules()):
        if example.device.type == "cpu" and isinstance(module, nn.Conv2d) and is_ordinary(module):
            fast.set_submodule(name, OneDnnConvolution.like(module))
    for convolution_name, norm_name in pairs.items():
        _fold(fast, convolution_name, norm_name)
    return fast if _agree(fast(example), expected) else copy.deepcopy(network)


def _run_and_find_pairs(network: nn.Module, example: Tensor) -> tuple[Iterable[Tensor | None], dict[str, str]]:
    """The network's answer, and by the name of each convolution that a BatchNorm reads, that BatchNorm's name."""
    names = {module: name for name, module in network.named_modules()}
    makers: dict[Tensor, str] = {}
    pairs: dict[str, str] = {}

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            makers[output] = names[module]
        elif inputs[0] in makers:
            pairs[makers[inputs[0]]] = names[module]

    watched = [module for module in names if is_ordinary(module) or isinstance(module, nn.BatchNorm2d)]
    hooks = [module.register_forward_hook(record) for module in watched]
    try:
        return network(example), pairs
    finally:
        for hook in hooks:
            hook.remove()


def _fold(network: nn.Module, convolution_name: str, norm_name: str) -> None:
    norm = network.get_submodule(norm_name)
    folded = fuse_conv_bn_eval(network.get_submodule(convolution_name), norm)  # type: ignore[type-var, arg-type]
    activation = getattr(norm, "act", nn.Identity())  # timm's carry their own
    if isinstance(folded, OneDnnConvolution) and type(activation) is nn.ReLU:
        folded.relu = True
        activation = nn.Identity()
    network.set_submodule(convolution_name, folded)
    network.set_submodule(norm_name, activation)


def _agree(first: Iterable[Tensor | None], second: Iterable[Tensor | None]) -> bool:
    pairs = zip(first, second, strict=True)
    return all(a is None or b is None or a.allclose(b, _TOLERANCE, _TOLERANCE) for a, b in pairs)
