import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from retiscreen.errors import RetiscreenError
from retiscreen.models.backbone import Backbone
from retiscreen.models.networks import build
from retiscreen.models.resnet38 import ResNet38
from retiscreen.models.screener import Screener
from retiscreen.models.settings import ModelSettings
from retiscreen.training.batches import stacked
from tests.support import SMALL_BACKBONE


@pytest.mark.parametrize("backbone", [SMALL_BACKBONE, "resnet18", "convnext_atto"])
@pytest.mark.parametrize("arm", ["plain", "patch_mil", "seam_mil"])
def test_every_arm_on_every_backbone_scores_alone_and_marks_only_retina(arm, backbone, small_crops):
    crops = (
        stacked([small_crops.crop(row).pixels() for row in small_crops.rows.head(2).itertuples()])
        .repeat_interleave(2, 2)
        .repeat_interleave(2, 3)
    )
    screener = Screener(ModelSettings(arm=arm, backbone=backbone, map_stride=8)).eval()
    with torch.no_grad():
        both, first = screener(crops), screener(crops[:1].flip(2, 3))
    assert_close(both.logit[:1], first.logit, atol=1e-4, rtol=1e-4)
    assert_close(both.evidence[:1], first.evidence.flip(2, 3), atol=1e-4, rtol=1e-4)
    assert 0 < both.evidence.max() <= 1
    assert not both.evidence[crops[:, 3:] == 0].any()


def test_a_patch_is_scored_from_its_own_pixels_alone():
    network = build(ModelSettings(arm="patch_mil", backbone="resnet18")).eval()
    crops = torch.rand(1, 4, 128, 128).repeat(2, 1, 1, 1) * 255
    crops[1, :3, 32:64, 96:] = 0
    first, second = network(crops).cam[:, 0]
    assert ((first - second).abs() > 1e-5).nonzero().tolist() == [[1, 3]]


def test_resnet38_has_its_published_size_cost_and_names():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        net = ResNet38()
        features = net(torch.empty(1, 3, 512, 512))
    assert sum(p.numel() for p in net.parameters()) == pytest.approx(105e6, rel=0.005)
    assert counter.get_total_flops() == pytest.approx(1.04e12, rel=0.01)
    assert [(f.shape[1], 512 // f.shape[2]) for f in features] == list(zip(net.channels, net.strides, strict=True))
    assert {"b4_5.bn_branch2b1.weight", "b7.conv_branch2b2.weight", "b5.conv_branch1.weight", "bn7.bias"} <= set(
        net.state_dict()
    )
    assert (net.b5.conv_branch2a.dilation, net.b5.conv_branch2b1.dilation, net.b6.conv_branch2b1.dilation) == (
        (1, 1),
        (2, 2),
        (4, 4),
    )


def test_resnet38_takes_weights_strictly_and_freezes_as_seam_does(tmp_path):
    with torch.device("meta"):
        shapes = {name: tensor.shape for name, tensor in ResNet38().state_dict().items()}
    weights = {name: torch.tensor(0.5).expand(shape) for name, shape in shapes.items()}
    torch.save(weights | {"linear1000.weight": torch.zeros(1)}, tmp_path / "good.pth")
    net = Backbone("resnet38", str(tmp_path / "good.pth")).train().net
    assert (net.b7.conv_branch2a.weight == 0.5).all()
    assert [
        p.requires_grad
        for p in (net.conv1a.weight, net.b2_2.conv_branch2a.weight, net.bn7.weight, net.b3.conv_branch2a.weight)
    ] == [False, False, False, True]
    assert (net.b4.bn_branch2a.training, net.b7.training) == (False, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conv1.weight": None}, "lacks conv1.weight"),
        ({"conv1.weight": torch.zeros(1)}, "another shape"),
        ({"extra": torch.zeros(1)}, "no place for extra"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, change, message):
    weights = Backbone("resnet18", "scratch").net.state_dict()
    torch.save({name: value for name, value in (weights | change).items() if value is not None}, tmp_path / "w.pth")
    with pytest.raises(RetiscreenError, match=message):
        Backbone("resnet18", str(tmp_path / "w.pth"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet38", "on no model hub"),
        ("resnet19", "not resnet38 or a timm model"),
        ("hf-hub:timm/resnet18", "not resnet38"),
    ],
)
def test_no_backbone_falls_back_to_scratch(name, message):
    with pytest.raises(RetiscreenError, match=message):
        Backbone(name, "pretrained")
