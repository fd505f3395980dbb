"""A backbone's weights from a file."""

import argparse
import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from retiscreen.errors import RetiscreenError, some_of

_CLASSIFIER = ("fc", "linear", "classifier", "head", "conv_head", "norm_head")
_MAE_DECODER = ("decoder_", "mask_token")


def read_weights(path: Path, net: nn.Module) -> dict[str, Tensor]:
    """Every tensor of `net` must be there in its shape, and nothing else but a classifier or a decoder."""
    given = _without_counters(_read(path))
    own = _without_counters(net.state_dict())
    faults = {
        "lacks": [key for key in own if key not in given],
        "has another shape for": [key for key in own if key in given and given[key].shape != own[key].shape],
        "has no place for": [key for key in given if key not in own and not key.startswith(_CLASSIFIER + _MAE_DECODER)],
    }
    for fault, keys in faults.items():
        if keys:
            raise RetiscreenError(f"{path} does not fit the backbone: it {fault} {some_of(keys)}")
    return {key: given[key] for key in own}


def _read(path: Path) -> dict[str, Tensor]:
    """A masked autoencoder's checkpoint, such as RETFound's, has its weights under `model` and its command line too."""
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        weights = content.get("model", content)
        if all(isinstance(value, Tensor) for value in weights.values()):
            return dict(weights)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError):
        pass
    raise RetiscreenError(f"{path} is not a safetensors file or a PyTorch state dict")


def _without_counters(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: value for key, value in weights.items() if not key.endswith("num_batches_tracked")}
