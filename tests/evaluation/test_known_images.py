import json
import shutil

import pandas as pd
import pytest
from PIL import Image, ImageOps

from components.workspace.results import Promotion
from retiscreen.data.crop_set import CropSet
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation import candidate
from retiscreen.fundus.synthetic import write_set
from tests.serving import run_stages, tiny_workspace
from tests.support import invoke


def test_evaluate_leaves_out_the_patients_that_the_model_was_trained_on(tiny, small_set, tmp_path):
    folder = shutil.copytree(small_set, tmp_path / "set")
    labels = pd.read_csv(folder / "labels.csv")
    trained = labels["split"] == "train"
    with (folder / labels["image"][trained].iloc[0]).open("ab") as file:
        file.write(b"The same picture with other metadata")
    labels.loc[labels.index[trained][:2], "patient"] = [900, 901]
    labels.loc[labels.index[~trained][0], "patient"] = 901  # so this one is a trained patient's other eye
    labels.drop(columns="split").to_csv(folder / "labels.csv", index=False)
    invoke("evaluate", "--model", tiny, "--labels", folder / "labels.csv", "--out", tmp_path / "out")
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert set(scores["image"][scores["probability"].notna()]) == set(labels["image"][~trained][1:])
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    # The table has no splits now, and the model still knows the images that its thresholds were fitted to.
    assert [metrics[split]["as_screened"]["images"] for split in ("val", "test")] == [9, 10]

    labels[trained].drop(columns="split").to_csv(folder / "labels.csv", index=False)
    with pytest.raises(RetiscreenError, match="was trained on this image"):
        invoke("evaluate", "--model", tiny, "--labels", folder / "labels.csv", "--out", tmp_path / "out")


def test_resized_and_mirrored_copies_are_known_by_the_workspaces_crops(tmp_path):
    write_set(tmp_path / "set", patients=25, height=256)
    workspace = run_stages(tiny_workspace(tmp_path / "ws", tmp_path / "set"))
    labels = pd.read_csv(tmp_path / "set/labels.csv")
    for number, name in enumerate(labels["image"]):
        picture = Image.open(tmp_path / "set" / name)
        picture = picture.resize((picture.width * 7 // 8, picture.height * 7 // 8))
        (ImageOps.mirror(picture) if number % 2 else picture).save(tmp_path / "set" / name, quality=90)
    labels.drop(columns="split").to_csv(tmp_path / "set/labels.csv", index=False)
    invoke("evaluate", "--model", workspace.root, "--labels", tmp_path / "set/labels.csv", "--out", tmp_path / "out")
    scores = pd.read_csv(tmp_path / "out/scores.csv").dropna(subset="probability")
    held_out = labels[labels["split"] != "train"]
    assert dict(zip(scores["image"], scores["split"], strict=True)) == held_out.set_index("image")["split"].to_dict()


def test_the_champion_is_judged_only_where_it_was_not_trained(own_tiny, monkeypatch):
    table = own_tiny.root / "photos/labels.csv"
    labels = pd.read_csv(table)
    unseen = set(labels["image"][labels["split"] == "val"])
    labels.loc[labels["patient"] < 5, "split"] = "val"
    labels.to_csv(table, index=False)
    compared, compare = [], candidate.compare
    monkeypatch.setattr(candidate, "compare", lambda *both: compared.append(both[1]) or compare(*both))
    run_stages(own_tiny)
    assert len(CropSet.open(own_tiny.root / "data/crops").of("val")) == 20
    assert set(compared[0]["image"]) == unseen
    assert not Promotion(own_tiny.root).verdict().refused
