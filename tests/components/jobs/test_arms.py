import pytest
import torch
from safetensors.torch import save_file

from components.workspace.pipelines import FUNDUS
from retiscreen.models.backbones.factory import build_backbone
from tests.support import invoke


@pytest.mark.slow
def test_each_variant_is_trained_once_and_again_when_its_weights_are_replaced(own_tiny, capsys, said):
    def new_weights(seed):
        torch.manual_seed(seed)
        backbone = build_backbone(own_tiny.settings(FUNDUS).train.model.backbone).net
        save_file({name: t.contiguous() for name, t in backbone.state_dict().items()}, own_tiny.root / "w.safetensors")

    def trained():
        said.clear()
        invoke("arms", "--workspace", own_tiny.root, "--ablate", "train.model.arm=plain")
        return sum(line.startswith("Epoch 1") for line in said)

    new_weights(1)
    own_tiny.change({"train.model.weights": "w.safetensors", "train.epochs": 0.3})
    before = (own_tiny.root / "model/model.json").read_bytes()
    assert trained() == 3
    rows = [line.split("|")[1:] for line in capsys.readouterr().out.splitlines() if "(" in line]
    assert [row[0].strip() for row in rows] == ["plain", "patch_mil", "seam_mil", "train.model.arm=plain"]
    assert rows[0][1:] == rows[3][1:]
    new_weights(2)
    assert trained() == 3
    assert (own_tiny.root / "model/model.json").read_bytes() == before
