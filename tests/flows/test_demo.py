import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from tests.support import run


def test_the_demo_learns_and_says_that_it_is_synthetic(demo):
    labels = pd.read_csv(demo / "synthetic/labels.csv").query("split == 'test'")
    exported = labels.merge(pd.read_csv(demo / "masks/predictions.csv"))
    auroc = roc_auc_score(exported["grade"] >= 2, exported["probability"])
    assert len(exported) == len(labels)
    assert auroc >= 0.95
    assert abs(json.loads((demo / "reports/metrics.json").read_text())["test"]["auroc"] - auroc) < 1e-6
    assert all("synthetic" in path.read_text() for path in (demo.parent / "output.txt", demo / "model/README.md"))
    assert "trained on synthetic" in (demo / "reports/report.html").read_text()


def test_its_masks_lie_on_the_planted_lesions(demo):
    masks = pd.read_csv(demo / "masks/predictions.csv").set_index("image")["mask"]
    hit = total = 0
    for path in (demo / "synthetic/lesions/images").iterdir():
        truth = np.any(
            [
                np.asarray(Image.open(path.parents[1] / kind / f"{path.stem}.png"))
                for kind in ("haemorrhages", "hard_exudates")
            ],
            0,
        )
        mask = np.asarray(Image.open(demo / "masks" / masks[f"images/{path.name}"])) > 0
        hit, total = hit + (truth & mask).sum(), total + truth.sum() + mask.sum()
    assert 2 * hit / total > 0.45  # chance is 0.02


@pytest.mark.slow
def test_dvc_shows_a_few_figures_in_80_columns(tiny):
    names, values = run("dvc", "metrics", "show", cwd=tiny).stdout.splitlines()
    assert max(len(names), len(values)) <= 80
    shown = dict(zip(names.split()[1:], map(float, values.split()[1:]), strict=True))
    val, test = (json.loads((tiny / "reports/metrics.json").read_text())[split] for split in ("val", "test"))
    expected = {"test.auroc": test["auroc"], "test.sens": test["sensitivity"], "test.spec": test["specificity"]}
    assert shown == pytest.approx({"val.auroc": val["auroc"], **expected}, abs=1e-5)


def test_dvc_shows_the_plots(demo, tmp_path):
    run("dvc", "plots", "show", "--out", tmp_path, cwd=demo)
    assert all(
        name in (tmp_path / "index.html").read_text() for name in ("false_positive_rate", "val_auroc", "epoch_001")
    )
