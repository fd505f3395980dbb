import shutil

import pandas as pd
import pytest
from safetensors.torch import load

from components.workspace.folder import Workspace
from components.workspace.results import Evaluation
from retiscreen.fundus.synthetic import write_set
from retiscreen.prediction.predictor import Predictor
from tests.serving import OPEN_GATE, run_stages
from tests.support import invoke

pytestmark = pytest.mark.slow


def test_training_starts_from_the_whole_model_and_is_compared_with_it(tiny, small_set, tmp_path):
    write_set(tmp_path / "clinic", patients=25, height=112)
    labels = pd.read_csv(tmp_path / "clinic/labels.csv")
    # The clinic tests on a photograph that the first model was trained on.
    known = labels[labels["split"] == "test"].iloc[0]
    shutil.copy(small_set / "images/synthetic0_left.jpg", tmp_path / "clinic" / known["image"])
    labels[labels["patient"] > 0].to_csv(tmp_path / "clinic/labels.csv", index=False)
    changes = {
        "train.epochs": 0.3,
        "train.learning_rate": 1e-9,
        "train.precision": "float32",
        "evaluate.resamples": 100,
    }
    changes |= {f"promote.{name}": value for name, value in OPEN_GATE.items()}
    options = (
        part
        for key, value in changes.items()
        for part in ("--set", f"{key}={value:.9f}" if value == 1e-9 else f"{key}={value}")
    )
    invoke("init", tmp_path / "ws", "--from", tiny, "--labels", tmp_path / "clinic/labels.csv", *options)
    workspace = run_stages(Workspace.open(tmp_path / "ws"))

    parent, child = (Predictor.load(root / "model").bundle for root in (tiny, workspace.root))
    assert child.description.lineage.started_from == parent.version
    before, after = load(parent.weights), load(child.weights)
    assert all(after[name].allclose(before[name], atol=1e-5) for name in before if name.endswith("weight"))
    test = Evaluation(workspace.root).metrics().test
    assert (test.images, test.minus_rival.images) == (8, 8)
    assert f"fine-tuned from model {parent.version}" in Evaluation(workspace.root).report.read_text()
    assert "was promoted" in (workspace.root / "reports/promotion.html").read_text()
    assert "as the first champion" in (workspace.root / f"store/versions/{child.version}/README.md").read_text()
