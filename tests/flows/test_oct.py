import io
import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence
from sklearn.metrics import balanced_accuracy_score, f1_score

from benchmarks.oct_artefacts import ARTEFACTS, beside
from components.workspace.stage import run_stage
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.oct.batches import Batches
from retiscreen.oct.evaluation import voxel_figures
from retiscreen.oct.marks import DEFAULT_THRESHOLD
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import TrainSettings
from retiscreen.oct.synthetic import draw_volume
from retiscreen.oct.training import train_arm
from tests.oct_files import as_folder, read
from tests.serving import run_stages, tiny_oct_workspace
from tests.support import invoke, retiscreen, run


def pages(path):
    return np.stack([np.array(page) for page in ImageSequence.Iterator(Image.open(path))])


@pytest.fixture(scope="module")
def oct_demo(tmp_path_factory):
    retiscreen("oct", "demo", "--dir", folder := tmp_path_factory.mktemp("oct") / "a workspace")
    return folder


@pytest.fixture
def small(tmp_path):
    return tiny_oct_workspace(tmp_path)


def test_the_demo_ranks_the_arms_and_its_exported_masks_give_its_figures(oct_demo):
    metrics = json.loads((oct_demo / "reports/metrics.json").read_text())
    assert metrics["naive"]["dice"] < metrics["semantic"]["dice"] <= metrics["region_mil"]["dice"]
    assert metrics["region_mil"]["by_report"]["specificity"] >= 0.75
    assert metrics["supervised"]["dice"] > 0.85
    table = pd.read_csv(oct_demo / "masks/predictions.csv")
    masks = np.stack([pages(oct_demo / "masks" / path) for path in table["mask"]])
    truth = np.stack([pages(oct_demo / f"synthetic/masks/{name}.tif") for name in table["volume"]])
    dice = f1_score(truth.ravel(), masks.ravel(), labels=[1, 2], average="macro")
    assert metrics["region_mil"]["dice"] == pytest.approx(dice, abs=1e-6)
    assert table["cyst_mm3"].tolist() == pytest.approx((masks == 1).sum((1, 2, 3)) * 0.4 * 0.008 * 0.02, abs=1e-6)
    assert table.filter(regex="^cyst_layer").sum(axis=1).tolist() == pytest.approx(table["cyst_mm3"], abs=1e-5)
    assert not json.loads((oct_demo / "reports/promotion.json").read_text())["refused"]
    assert "trained on synthetic" in (oct_demo / "reports/report.html").read_text()
    assert re.findall(r"Running stage '(\w+)'", run("dvc", "repro", cwd=oct_demo).stdout) == ["fingerprint"]


def test_predict_gives_every_volume_a_row_in_s3_and_a_finer_scan_the_same_fluid(oct_demo, s3, bucket, tmp_path):
    known = pd.read_csv(oct_demo / "masks/predictions.csv").iloc[1]
    source = shutil.copy(oct_demo / f"synthetic/volumes/{known['volume']}.tif", tmp_path / "=same.tif")
    (tmp_path / "cut.tif").write_bytes(source.read_bytes()[:100_000])
    for name, stack in (("finer", pages(source).repeat(2, 1).repeat(2, 2)), ("dark", 0 * pages(source))):
        (tmp_path / name).mkdir()
        for at, page in enumerate(stack):
            Image.fromarray(page).save(tmp_path / name / f"{2 * at}.png")
    (tmp_path / "table.csv").write_text("volume,between_um,depth_um,across_um\nfiner,200,4,10\n")
    options = ["--model", oct_demo, "--table", tmp_path / "table.csv", "--spacing", 400, 8, 20]
    invoke("oct", "predict", tmp_path, *options, "--out", f"s3://{bucket}/out")

    def fetched(name):
        return io.BytesIO(s3.get_object(Bucket=bucket, Key=f"out/{name}")["Body"].read())

    table = pd.read_csv(fetched("predictions.csv"), index_col="volume")
    assert table["status"].to_dict() == {
        "'=same": "ok",
        "cut": "unreadable",
        "dark": "ungradable",
        "finer": "ok",
        "table.csv": "set_aside",
    }
    assert set(table["cyst_mm3"].dropna().index) == {"'=same", "finer"}
    assert table["cyst_mm3"]["'=same"] == known["cyst_mm3"] > 0
    assert table["cyst_mm3"]["finer"] == pytest.approx(known["cyst_mm3"], rel=0.05)
    assert pages(fetched(table["mask"]["finer"])).shape == (6, 320, 512)


def test_subretinal_fluid_is_told_from_cysts_and_not_overstated(oct_demo):
    table = pd.read_csv(oct_demo / "masks/predictions.csv")
    masks = np.stack([pages(oct_demo / "masks" / path) for path in table["mask"]])
    truth = np.stack([pages(oct_demo / f"synthetic/masks/{name}.tif") for name in table["volume"]])
    assert (masks == 2).sum() / (truth == 2).sum() == pytest.approx(1, abs=0.15)
    assert (masks[truth == 2] == 1).mean() < 0.02
    assert (masks[truth == 1] == 2).mean() < 0.02


def test_a_spoiled_dry_volume_stays_dry_and_what_is_no_upright_retina_gets_no_amount(oct_demo, tmp_path):
    rng = np.random.default_rng(100)
    dry, _, depth = (part[:3] for part in draw_volume(rng, cysts=False, subretinal=False))
    tops = (depth < 0).sum(1)
    spoiled = {
        name: [spoil(*pair, 8, rng) for pair in zip(dry, tops, strict=True)] for name, spoil in ARTEFACTS.items()
    }
    photograph = cv2.circle(np.zeros_like(dry[0]), (128, 80), 75, 130, -1)
    refused = {"upside down": dry[:, ::-1], "negative": 255 - dry, "photograph": [photograph] * 3}
    refused["localiser"] = [beside(page, photograph[30:130, 80:180]) for page in dry]
    for name, stack in (spoiled | refused).items():
        as_folder(tmp_path / "in" / name, pixels=stack)
    invoke("oct", "predict", tmp_path / "in", "--model", oct_demo, "--spacing", 200, 8, 20, "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/predictions.csv", index_col="volume")
    amounts = table["cyst_mm3"] + table["subretinal_fluid_mm3"]
    assert amounts.dropna().to_dict() == dict.fromkeys(spoiled, 0)
    assert table["measured"][list(spoiled)].min() > 0.95
    assert table["status"][list(refused)].eq("ungradable").all()


def test_a_bundle_names_its_training_volumes_and_has_a_threshold_from_validation(oct_demo):
    description = OctPredictor.load(oct_demo / "model").description
    table = pd.read_csv(oct_demo / "synthetic/volumes.csv")
    names = table["volume"][table["split"] == "train"]
    assert description.trained_on == sorted(
        read(oct_demo / f"synthetic/volumes/{name}.tif").stack.digest for name in names
    )
    assert description.threshold != DEFAULT_THRESHOLD


def test_the_two_pipelines_refuse_each_others_models_and_workspaces(oct_demo, tmp_path):
    with pytest.raises(RetiscreenError, match="is a model for OCT"):
        invoke("predict", oct_demo / "synthetic", "--model", oct_demo / "model", "--out", tmp_path)
    with pytest.raises(RetiscreenError, match="is a workspace for OCT"):
        invoke("run", "--workspace", oct_demo)


def test_weak_arms_see_no_mask_and_no_volume_without_a_report(small, tmp_path):
    reports = pd.read_csv(path := tmp_path / "set/reports.csv")
    reports[reports["volume"] != "synthetic00"].to_csv(path, index=False)
    prepared = Prepared.open(run_stage(small, "oct_prepare").folder)
    batches = Batches(prepared, 0, with_truth=False)
    assert all(batches[step].bits.flatten(1).any(1).all() for step in range(20))

    cases = replace(prepared.cases, cases=[replace(case, masks=None) for case in prepared.cases.cases[1:]])
    without = Prepared.make(tmp_path / "without", cases, Files())
    weights = [
        train_arm(one, "region_mil", TrainSettings(steps=3), "", tmp_path / "c").weights for one in (prepared, without)
    ]
    assert weights[0] == weights[1]
    with pytest.raises(RetiscreenError, match="no training volume has masks"):
        Batches(without, 0, with_truth=True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("reports.csv", "volume,finding\nsynthetic0,cyst", "lacks: synthetic0"),
        ("reports.csv", "volume,bscan,finding\nsynthetic00,0,cyst\nsynthetic03,,none", "row 2 .* numbered from 1 to 6"),
        (
            "volumes.csv",
            "volume,patient,split\nsynthetic00,p,train\nsynthetic01,p,test\nsynthetic02,q,\nsynthetic03,r,",
            "more than one split: p",
        ),
        (
            "volumes.csv",
            "volume,split\nsynthetic00,train\nsynthetic01,test",
            "synthetic00: its voxel spacing is missing",
        ),
    ],
)
def test_tables_that_do_not_fit_the_volumes_stop_the_first_stage(small, tmp_path, name, text, message):
    (tmp_path / "set" / name).write_text(text)
    with pytest.raises(RetiscreenError, match=message):
        run_stage(small, "oct_prepare")


def test_voxel_figures_are_scikit_learns():
    truth, predicted = np.random.default_rng(0).choice(3, (2, 500), p=[0.7, 0.2, 0.1])
    figures = voxel_figures(pd.crosstab(truth, predicted).to_numpy()[None]).iloc[0]
    assert figures["accuracy"] == pytest.approx(balanced_accuracy_score(truth, predicted))
    assert figures["dice"] == pytest.approx(f1_score(truth, predicted, labels=[1, 2], average="macro"))


@pytest.mark.slow
def test_oct_run_does_every_stage_and_ends_refused_with_the_gaps_to_the_champion(small):
    """The one validation volume has both findings, so the two models cannot be ranked."""
    champion = run_stages(small, "oct_prepare", "oct_train", "oct_promote").registry().champion()
    settings = ["--set", "oct_train.seed=1", "--set", "oct_promote.store=store", "--set", "oct_export.url=out"]
    said = retiscreen("oct", "run", "--workspace", small.root, *settings).stdout
    assert "region_mil" in said
    assert "was refused" in said
    assert len(pd.read_csv(small.root / "masks/predictions.csv")) == 1
    assert not (small.root / "out/predictions.csv").exists()
    with closing(sqlite3.connect(small.scratch / "prefect/prefect.db")) as server:
        assert server.execute("select state_name, state_type from flow_run").fetchall() == [("Refused", "FAILED")]
        ((verdict,),) = server.execute("select data from artifact where key = 'verdict'")
    assert "was refused" in verdict
    assert f"Minus model {champion}" in verdict
    assert re.search(r"\| Dice \| \S+ \(\S+ to \S+\) \|", verdict)
    shown = run("dvc", "metrics", "show", cwd=small.root).stdout
    assert "test.dice" in shown
    assert max(map(len, shown.splitlines())) <= 80
