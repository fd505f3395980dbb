import json
import re
import shutil

import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from retiscreen.fundus.synthetic import write_set
from tests.support import invoke

HOSTILE = "=<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def new_eyes(tmp_path_factory):
    """`small_set` will not do: it shows the demo's eyes at another size, and `evaluate` knows them."""
    folder = tmp_path_factory.mktemp("new_eyes")
    write_set(folder, patients=25, height=160, seed=1)
    return folder


def test_evaluate_agrees_with_predict_and_keeps_users_text_as_text(demo, new_eyes, tmp_path):
    folder = shutil.copytree(new_eyes, tmp_path / "set")
    labels = pd.read_csv(folder / "labels.csv").query("split != 'train'").drop(columns="split")
    labels["clinic"] = [HOSTILE, "north"] * 10
    (folder / f"{HOSTILE}.jpg").write_bytes(b"broken")
    pd.concat([labels, pd.DataFrame([{"image": f"{HOSTILE}.jpg", "grade": 2, "patient": 999}])]).to_csv(
        folder / "labels.csv", index=False
    )
    model = ("--model", demo / "model")
    invoke("evaluate", *model, "--labels", folder / "labels.csv", "--against", demo / "model", "--out", tmp_path / "e")
    invoke("predict", *(folder / image for image in labels["image"]), *model, "--out", tmp_path / "p")

    predicted, scores = pd.read_csv(tmp_path / "p/predictions.csv"), pd.read_csv(tmp_path / "e/scores.csv")
    assert scores["probability"][:20].tolist() == predicted["probability"].tolist()
    test, truth = json.loads((tmp_path / "e/metrics.json").read_text())["test"], labels["grade"] >= 2
    assert test["auroc"] == pytest.approx(roc_auc_score(truth, predicted["probability"]), abs=1e-6)
    assert test["sensitivity"] == pytest.approx(recall_score(truth, predicted["referable"]), abs=1e-6)
    assert (test["images"], test["as_screened"]["images"], test["minus_rival"]["auroc"]) == (20, 21, 0)

    page = (tmp_path / "e/report.html").read_text()
    assert "<img src=x" not in page
    assert "clinic: =&lt;img src=x" in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "Table 1" not in page
    assert scores["image"].iloc[-1] == f"'{HOSTILE}.jpg"
    assert scores[["probability", "referred"]].iloc[-1].isna().all()


def test_a_set_with_one_class_still_gets_a_report(demo, new_eyes, tmp_path):
    (tmp_path / "labels.csv").write_text(f"image,grade\n{new_eyes}/images/synthetic0_left.jpg,0\n")
    invoke("evaluate", "--model", demo / "model", "--labels", tmp_path / "labels.csv", "--out", tmp_path / "e")
    assert "Sensitivity cannot be measured" in (tmp_path / "e/report.html").read_text()


def test_on_the_official_split_the_report_sets_the_model_beside_the_paper(demo, new_eyes, tmp_path, monkeypatch):
    monkeypatch.setattr("retiscreen.evaluation.report.is_official", lambda _: True)
    invoke("evaluate", "--model", demo / "model", "--labels", new_eyes / "labels.csv", "--out", tmp_path)
    own = json.loads((tmp_path / "metrics.json").read_text())["test"]["at_half"]["f1"]
    table = (tmp_path / "report.html").read_text().partition("Table 1")[2].partition("</table>")[0]
    assert "<td>Test</td><td>0.936</td><td>0.823</td><td>0.958</td>" in table
    assert f"<b>{own:.3f}</b>" in table
