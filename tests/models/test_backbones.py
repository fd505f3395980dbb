import argparse
import logging
import math

import pytest
import timm
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from retiscreen.errors import RetiscreenError
from retiscreen.models.backbones.factory import build_backbone
from retiscreen.models.backbones.resnet38 import ResNet38
from retiscreen.models.grids import stitched, tiles_of
from tests.support import SMALL_BACKBONE

FAMILIES = [
    SMALL_BACKBONE,
    "resnet18",
    "resnet38",
    "pvt_v2_b0",
    "vit_small_patch14_reg4_dinov2",
    "deit_tiny_distilled_patch16_224",
    "eva02_tiny_patch14_224",
    "swin_tiny_patch4_window7_224",
    "beit_base_patch16_224",
]


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_gives_maps_from_fine_to_coarse_at_any_size(name):
    with torch.device("meta"):
        backbone = build_backbone(name)
        assert len(backbone.strides) >= 3
        assert 8 in backbone.strides
        assert backbone.strides == sorted(backbone.strides)
        for side in (64, 208, 512):
            grids = [math.ceil(side / stride) for stride in backbone.strides]
            expected = [(2, channels, grid, grid) for channels, grid in zip(backbone.channels, grids, strict=True)]
            assert [values.shape for values in backbone(torch.empty(2, 3, side, side))] == expected


def test_tiles_are_cut_row_by_row_and_stitched_back():
    images = torch.rand(2, 3, 8, 12)
    tiles = tiles_of(images, 2, 3)
    assert torch.equal(tiles[6 + 3 + 2], images[1, :, 4:, 8:])
    assert torch.equal(stitched(tiles, 2, 3), images)


def test_a_masked_autoencoder_checkpoint_gives_the_tokens_of_its_encoder(tmp_path):
    name = "vit_tiny_patch16_224"
    encoder = timm.create_model(name, num_classes=0).eval()
    decoder = {"mask_token": torch.zeros(1), "decoder_blocks.0.norm1.weight": torch.zeros(1)}
    checkpoint = {"model": encoder.state_dict() | decoder, "epoch": 799, "args": argparse.Namespace(mask_ratio=0.75)}
    torch.save(checkpoint, tmp_path / "mae.pth")
    images = torch.randn(1, 3, 224, 224)
    with torch.no_grad():
        tokens = build_backbone(name, str(tmp_path / "mae.pth")).eval()(images)[-1]
        assert_close(tokens.flatten(2).mT, encoder.forward_features(images)[:, 1:])


@pytest.mark.parametrize("content", [[1], {"epoch": 3}, {"model": logging.Filter()}], ids=["list", "number", "object"])
def test_a_file_that_holds_no_weights_is_refused(tmp_path, content):
    torch.save(content, tmp_path / "w.pth")
    with pytest.raises(RetiscreenError, match="not a safetensors file or a PyTorch state dict"):
        build_backbone(SMALL_BACKBONE, str(tmp_path / "w.pth"))


def test_the_logging_of_timm_is_left_as_it_was():
    build_backbone(SMALL_BACKBONE)
    logger = logging.getLogger("timm.models._builder")
    assert logger.level == logging.NOTSET
    assert not logger.filters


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
    net = build_backbone("resnet38", str(tmp_path / "good.pth")).train().net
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
    weights = build_backbone("resnet18", "scratch").net.state_dict()
    torch.save({name: value for name, value in (weights | change).items() if value is not None}, tmp_path / "w.pth")
    with pytest.raises(RetiscreenError, match=message):
        build_backbone("resnet18", str(tmp_path / "w.pth"))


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
        build_backbone(name, "pretrained")
