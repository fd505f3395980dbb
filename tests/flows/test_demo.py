import json

import numpy as np
import pandas as pd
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


def test_dvc_shows_the_figures_and_the_plots(demo, tmp_path):
    shown = json.loads(run("dvc", "metrics", "show", "--json", cwd=demo).stdout)[""]["data"]["reports/metrics.json"][
        "data"
    ]
    assert shown["test"]["auroc"] == json.loads((demo / "reports/metrics.json").read_text())["test"]["auroc"]
    run("dvc", "plots", "show", "--out", tmp_path, cwd=demo)
    assert all(
        name in (tmp_path / "index.html").read_text() for name in ("false_positive_rate", "val_auroc", "epoch_001")
    )
