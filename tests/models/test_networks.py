import pytest
import torch
from torch.testing import assert_close

from retiscreen.models.networks import build
from retiscreen.models.outliner import gated
from retiscreen.models.screener import Screener
from retiscreen.models.settings import ModelSettings
from retiscreen.training.batches import stacked
from tests.support import SMALL_BACKBONE


@pytest.mark.parametrize("backbone", [SMALL_BACKBONE, "convnext_atto", "test_vit"])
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
    assert_close(both.pooled[:1], first.pooled, atol=1e-4, rtol=1e-4)
    assert both.pooled.shape == (2, sum(screener.network.backbone.channels[-3:-1]))
    assert torch.equal(both.grade_logits[:, 1], both.logit)
    if arm == "seam_mil":
        assert both.kinds.shape[1] == 4
        assert_close(both.kinds.sum(1, keepdim=True), both.evidence)
    else:
        assert both.kinds is None
    assert 0 < both.evidence.max() <= 1
    assert not both.evidence[crops[:, 3:] == 0].any()


def test_far_from_the_activation_map_only_microaneurysms_remain_at_half_strength():
    cam = torch.zeros(1, 1, 20, 20)
    cam[..., 3, 3] = 1
    kept = gated(torch.full((1, 4, 80, 80), 0.2), cam)[0]
    assert kept[:, 14, 14].tolist() == pytest.approx([0.2] * 4)
    assert kept[:, 70, 70].tolist() == pytest.approx([0.1, 0, 0, 0])


def test_a_patch_is_scored_from_its_own_pixels_alone():
    network = build(ModelSettings(arm="patch_mil", backbone="resnet18")).eval()
    crops = torch.rand(1, 4, 128, 128).repeat(2, 1, 1, 1) * 255
    crops[1, :3, 32:64, 96:] = 0
    first, second = network(crops).cam[:, 0]
    assert ((first - second).abs() > 1e-5).nonzero().tolist() == [[1, 3]]
