import numpy as np
import torch

from benchmarks.oct_dense import patch_by_patch
from retiscreen.oct import arms
from retiscreen.oct.augment import SUBRETINAL
from retiscreen.oct.batches import Batch
from retiscreen.oct.clinical_reports import REGIONS, read_reports
from retiscreen.oct.network import MultiScaleCnn
from retiscreen.oct.semantic import decode, encode
from retiscreen.oct.settings import Vocabulary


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


def test_region_mil_raises_dark_pixels_of_the_described_region_and_drawn_ones_and_lowers_all_else():
    regions = torch.arange(8).repeat_interleave(6).expand(1, 8, -1).clone()
    drawn = torch.zeros(1, 8, 48, dtype=torch.uint8)
    drawn[0, 0, 42], regions[0, 0, 42] = SUBRETINAL, -1
    darkness = torch.tensor([1.0] * 4 + [-1] * 4)[None, :, None].expand(1, 8, 48)
    bags = torch.zeros(1, 1, 2, 8, dtype=torch.bool)
    bags[0, 0, 0, 3] = True
    logits = torch.zeros(1, 3, 8, 48, requires_grad=True)
    drawn_as = torch.tensor([[0, 0], [1, 0], [0, 1]]).bool()
    batch = Batch(None, None, regions, None, darkness, drawn, drawn_as, None, bags)
    sum(arms.objective("region_mil", lambda *_: logits, *batch).values()).backward()
    fluid, cyst, subretinal = logits.grad[0] < 0
    assert np.array_equal(fluid, ((regions == 3) & (darkness > 0) | (drawn > 0))[0])
    assert set(regions[0][cyst].tolist()) == {3}
    assert np.array_equal(subretinal, drawn[0] > 0)
