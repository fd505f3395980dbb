"""The one interface to every backbone."""

from collections.abc import Sequence

from torch import Tensor, nn


class Backbone(nn.Module):
    """From images (B, 3, H, W) to three or more maps, fine to coarse. H and W are any multiples of 16.

    Map i is (B, channels[i], H / strides[i], W / strides[i]), rounded up. One of them has stride 8.
    """

    def __init__(self, net: nn.Module, channels: Sequence[int], strides: Sequence[int]) -> None:
        super().__init__()
        self.net = net
        self.channels = list(channels)
        self.strides = list(strides)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.net(images))

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        """They are a file's tensors, which are known to fit `net`."""
        self.net.load_state_dict(weights, strict=False)
