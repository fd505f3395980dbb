import numpy as np
import torch
from scipy import ndimage
from torch import nn

from retiscreen.models.anti_alias import Blur, blur_before_strides
from retiscreen.models.networks import build
from retiscreen.profiles import training_of


def test_the_blur_is_the_binomial_filter_on_each_channel():
    values = np.random.default_rng(0).random((2, 3, 7, 9), np.float32)
    binomial = np.outer([1, 2, 1], [1, 2, 1]) / 16
    expected = ndimage.convolve(values, binomial[None, None], mode="constant")
    np.testing.assert_allclose(Blur(3)(torch.from_numpy(values)), expected, atol=1e-6)


def test_a_dot_counts_the_same_on_an_odd_pixel_as_on_an_even_one():
    def totals(network):
        dots = torch.zeros(2, 2, 16, 16)
        dots[0, :, 8, 8] = dots[1, :, 8, 9] = 1
        return network(dots).sum((2, 3))

    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(2, 2, 3, stride=2, padding=1, groups=2, bias=False))
    assert not torch.allclose(*totals(network), atol=0.01)
    blur_before_strides(network)
    torch.testing.assert_close(*totals(network))


def test_the_cpu_backbone_is_blurred_at_each_stride_but_the_first_and_learns_nothing_more():
    settings = training_of("cpu").model
    blurred = build(settings)
    plain = build(settings.model_copy(update={"anti_alias": False}))
    assert [len(layer.kernel) for layer in blurred.modules() if isinstance(layer, Blur)] == [64, 72, 240, 672]
    assert len(list(blurred.parameters())) == len(list(plain.parameters()))
