import pytest
import torch
from torch import nn

from retiscreen.models import convolutions
from retiscreen.models.fused import fused
from retiscreen.models.screener import Screener
from retiscreen.models.settings import ModelSettings
from retiscreen.training.batches import stacked
from tests.support import SMALL_BACKBONE


@pytest.mark.parametrize(
    "model",
    [
        {"backbone": SMALL_BACKBONE},
        {"backbone": SMALL_BACKBONE, "anti_alias": True},
        {"backbone": SMALL_BACKBONE, "arm": "patch_mil"},
        {"backbone": "resnet18"},
        {"backbone": "efficientnet_lite0", "arm": "plain"},
        {"backbone": "resnet38", "map_stride": 8, "maps": "paper"},
    ],
    ids=str,
)
@torch.no_grad()
def test_the_fused_copy_gives_what_the_network_does(small_crops, model):
    torch.manual_seed(0)
    screener = Screener(ModelSettings(**model))
    crops = stacked([small_crops.crop(row).pixels() for row in small_crops.rows.head(4).itertuples()])
    for norm in (module for module in screener.modules() if isinstance(module, nn.BatchNorm2d)):
        norm.momentum = 0.9
        norm.weight.uniform_(0.5, 1)
        norm.bias.normal_(0, 0.2)
    screener(crops)
    fast = fused(screener.eval(), crops[:1])
    before, after = (sum(isinstance(m, nn.BatchNorm2d) for m in network.modules()) for network in (screener, fast))
    assert after < before / 2
    for plain, quick in zip(screener(crops[1:2]), fast(crops[1:2]), strict=True):
        torch.testing.assert_close(quick, plain, atol=1e-4, rtol=1e-3)


def test_a_convolution_that_is_also_read_by_a_shortcut_is_left_alone():
    class Shortcut(nn.Sequential):
        def forward(self, x):
            return (y := self[0](x)) + self[1](y)

    network, x = Shortcut(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2)).eval(), torch.randn(1, 2, 4, 4)
    network[1].running_mean.fill_(3)
    torch.testing.assert_close(fused(network, x)(x), network(x))


@pytest.mark.parametrize("private_operator", [True, False])
def test_the_private_operator_and_the_public_functions_agree(monkeypatch, private_operator):
    if not private_operator:
        monkeypatch.setattr(convolutions, "has_onednn_operator", lambda: False)
    plain = nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2)
    fast = convolutions.OneDnnConvolution.like(plain)
    fast.relu = True
    x = torch.randn(1, 4, 9, 9)
    with torch.no_grad():
        torch.testing.assert_close(fast(x), plain(x).relu())
