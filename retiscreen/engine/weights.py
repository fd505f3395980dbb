"""A network's weights as the bytes that a bundle holds."""

from safetensors.torch import save
from torch import nn


def packed(network: nn.Module) -> bytes:
    return save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()})
