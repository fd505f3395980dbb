import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.oct_dense import patch_by_patch
from retiscreen.oct import arms
from retiscreen.oct.batches import Batch
from retiscreen.oct.clinical_reports import REGIONS, read_reports
from retiscreen.oct.network import MultiScaleCnn
from retiscreen.oct.predictor import without_specks
from retiscreen.oct.semantic import decode, encode
from retiscreen.oct.settings import Grid, Vocabulary


def test_figure_2_encodes_and_decodes():
    report = b'volume,finding,where\nv,cyst,"layer 1, layer 2 and layer 3, close to the fovea"\n'
    bits = encode(read_reports(report, "", Vocabulary())["v"], findings=2)
    assert bits.ravel().tolist() == [1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0]
    predicted = torch.tensor(bits).float()[None, :, :, None, None].expand(1, 2, 6, 1, 8)
    cyst, subretinal = decode(predicted, torch.arange(8)[None, None])[0, :, 0]
    assert [REGIONS[at] for at in cyst.nonzero()] == ["layer1_near", "layer2_near", "layer3_near"]
    assert not subretinal.any()


def test_one_dense_pass_equals_scoring_each_patch_alone():
    torch.manual_seed(0)
    network, image, location = MultiScaleCnn(3), torch.randn(1, 1, 70 + 12, 70 + 16), torch.randn(1, 4, 12, 16)
    with torch.no_grad():
        for _ in range(20):  # gives the batch statistics some values
            network(image, location)
        expected = patch_by_patch(network.eval(), image, location)
        assert [(len(stack.convolutions), stack.patch) for stack in network.stacks] == [(3, 71), (2, 35)]
        assert expected.std((2, 3)).min() > 0.01
        for step in (1, 2, 4):
            assert (network(image, location, step) - expected[..., ::step, ::step]).abs().max() < 1e-4


def test_region_mil_raises_dark_pixels_of_the_described_region_and_lowers_all_else():
    regions = torch.arange(8).repeat_interleave(4).expand(1, 4, -1)
    darkness = torch.tensor([1.0, 1, -1, -1])[None, :, None].expand(1, 4, 32)
    bags = F.one_hot(torch.tensor(3), 8).bool()[None, None, None]
    logits = torch.zeros(1, 1, 4, 32, requires_grad=True)
    batch = Batch(None, None, regions, None, darkness, None, bags)
    sum(arms.objective("region_mil", lambda *_: logits, *batch).values()).backward()
    assert np.array_equal(logits.grad[:, 0] < 0, (regions == 3) & (darkness > 0))


def test_only_a_patch_that_is_both_large_and_somewhere_sure_stays():
    values = np.full((5, 20), 0.1, np.float32)
    values[:, :5], values[:, 7:12], values[:4, 14:19], values[0, 0] = 0.6, 0.6, 0.9, 0.8  # 25 pixels are 4,000 µm²
    assert np.flatnonzero((without_specks(values, Grid()) > 0.5).any(0)).tolist() == [0, 1, 2, 3, 4]
