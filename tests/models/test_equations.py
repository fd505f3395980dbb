"""Each equation of the paper against a naive loop."""

import math

import pytest
import torch
from torch.testing import assert_close

from retiscreen.models import losses
from retiscreen.models.cam import correlation, peak, refine, scaled_by_image
from retiscreen.models.mil import AttentionMil
from retiscreen.models.normalise import local_contrast
from retiscreen.models.outliner import gated


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def gaps(a, b):
    return sorted((abs(x - y) for x, y in zip(a.flatten().tolist(), b.flatten().tolist(), strict=True)), reverse=True)


def test_equation_1():
    a, b = torch.rand(2, 3, 1, 4, 5)
    assert losses.equivariant(a, b).tolist() == pytest.approx([sum(gaps(a[i], b[i])) / 20 for i in range(3)])


def test_equations_2_and_3():
    features, cam = torch.randn(1, 6, 3, 4), torch.rand(1, 1, 3, 4)
    cells, values = features[0].flatten(1).T, cam.flatten()
    naive = torch.tensor([[max(0.0, float(i @ j / i.norm() / j.norm())) for j in cells] for i in cells])
    assert_close(correlation(features)[0], naive)
    refined = [sum(naive[i, j] * values[j] for j in range(12)) / naive[i].sum() for i in range(12)]
    assert_close(refine(cam, naive[None]).flatten(), torch.tensor(refined), atol=1e-4, rtol=0)


def test_equation_4():
    cam, refined, second_cam, second_refined = torch.rand(4, 1, 1, 4, 5)
    naive = sum(gaps(cam, second_refined)[:4]) / 4 + sum(gaps(refined, second_cam)[:4]) / 4
    assert losses.equivariant_cross(cam, refined, second_cam, second_refined).item() == pytest.approx(naive)


def test_equations_5_and_6():
    mil, features = AttentionMil(5, width=7, hidden=3), torch.randn(1, 9, 5)
    instances = mil.embed(features[0]).relu()
    attention = [torch.sigmoid(mil.w1.weight[0] @ (mil.w2.weight @ f).relu()) for f in instances]
    bag = sum(a * f for a, f in zip(attention, instances, strict=True)) / sum(attention)
    assert_close(mil(features)[0], mil.classify(bag), atol=1e-4, rtol=0)


def test_equations_8_and_9():
    logits, labels = torch.tensor([1.5, -0.3, 0.2]), torch.tensor([1.0, 1.0, 0.0])
    softmax = -sum(torch.tensor([0, z]).softmax(0)[int(y)].log() for z, y in zip(logits, labels, strict=True)) / 3
    margin = (
        -sum(
            y * math.log(1 / (1 + math.exp(-z))) + (1 - y) * math.log(math.exp(-z) / (1 + math.exp(-z)))
            for z, y in zip(logits, labels, strict=True)
        )
        / 3
    )
    assert_close(losses.cross_entropy(logits, labels), softmax)
    assert_close(losses.cross_entropy(logits, labels), margin)


def test_one_bright_cell_all_but_cancels_er_on_the_papers_scale_and_not_on_ours():
    a, b = 2 * torch.randn(2, 1, 1, 16, 16)
    spike = torch.zeros(1, 1, 16, 16)
    spike[..., 0, 0] = 500
    for scale, at_least, at_most in ((scaled_by_image, 0, 0.02), (torch.sigmoid, 0.98, 1)):
        assert (
            at_least
            < losses.equivariant(scale(a + spike), scale(b + spike)) / losses.equivariant(scale(a), scale(b))
            <= at_most
        )


def test_the_peak_is_taken_on_the_retina_alone():
    cam, retina = torch.zeros(1, 1, 20, 20), torch.ones(1, 1, 20, 20)
    cam[0, 0, 0, :3], retina[0, 0, 0, 0] = torch.tensor([9.0, 3.0, 1.0]), 0
    assert peak(cam, retina).item() == 2


def test_the_gate_keeps_outlines_near_the_map_and_removes_far_ones():
    cam = torch.zeros(1, 1, 32, 32)
    cam[..., 8, 8], cam[..., 8, 24] = 0.5, 0.125
    evidence = gated(torch.full((1, 1, 512, 512), 0.8), cam)[0, 0]
    assert (evidence[150, 120].item(), evidence[150, 390].item(), evidence[400, 400].item()) == pytest.approx(
        (0.8, 0.4, 0)
    )


def test_local_contrast_is_flat_up_to_the_rim_and_shows_a_dot():
    crops = torch.zeros(1, 4, 128, 128)
    crops[0, :, 20:110, 30:100] = torch.tensor([200.0, 90, 40, 255])[:, None, None]
    assert local_contrast(crops).abs().max() < 0.05
    crops[0, 1, 60, 60] = 70
    assert local_contrast(crops)[0, 1, 60, 60] < -5
