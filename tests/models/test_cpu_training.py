import copy

import pytest
import timm
import torch
import torch.nn.functional as F
from torch import nn

from retiscreen.models.cpu_training import FoldingBlock, HalvingConvolution, use_cpu_stand_ins
from retiscreen.models.grids import resized


def plain_and_quick(name):
    torch.manual_seed(0)
    plain = timm.create_model(name, features_only=True)
    for norm in (module for module in plain.modules() if isinstance(module, nn.BatchNorm2d)):
        nn.init.uniform_(norm.weight, 0.5, 1.5)
        nn.init.normal_(norm.bias, 0, 0.5)
    quick = copy.deepcopy(plain)
    use_cpu_stand_ins(quick)
    return plain, quick


def gradients(network, images):
    maps = network(images)
    sum((values.float() * torch.linspace(-1, 1, values.shape[-1])).square().mean() for values in maps).backward()
    return maps, torch.cat([weights.grad.flatten() for weights in network.parameters()])


@pytest.mark.parametrize(("name", "size"), [("mobilenetv3_small_050", (64, 64)), ("mobilenetv2_035", (75, 90))])
def test_the_stand_ins_give_timms_maps_gradients_and_statistics(name, size):
    plain, quick = plain_and_quick(name)
    assert {FoldingBlock, HalvingConvolution} <= {type(module) for module in quick.modules()}
    images = torch.randn(3, 3, *size) + 1
    expected_maps, expected = gradients(plain, images)
    maps, found = gradients(quick, images)
    torch.testing.assert_close(maps, expected_maps, atol=2e-3, rtol=1e-3)
    assert (found - expected).norm() < 0.02 * expected.norm()
    torch.testing.assert_close(quick.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)


def test_in_bfloat16_they_are_as_near_to_float32_as_timm_is():
    plain, quick = plain_and_quick("mobilenetv3_small_050")
    images = torch.randn(4, 3, 96, 96)
    _, exact = gradients(copy.deepcopy(plain), images)
    with torch.autocast("cpu", torch.bfloat16):
        theirs, ours = ((gradients(network, images)[1] - exact).norm() for network in (plain, quick))
    assert ours < 1.25 * theirs


@pytest.mark.parametrize("size", [(4, 6), (5, 7)])
def test_shrinking_averages_as_pooling_does(size):
    maps = torch.randn(2, 3, 24, 36)
    torch.testing.assert_close(resized(maps, torch.Size(size)), F.adaptive_avg_pool2d(maps, size))
