import shutil

import pandas as pd
import pytest

from retiscreen.errors import RetiscreenError
from retiscreen.fundus.synthetic import write_set
from retiscreen.prediction.predictor import Predictor
from tests.support import invoke

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Fifty patients, of whom twenty are referable, and ten more to test on."""
    folder = tmp_path_factory.mktemp("site")
    write_set(folder, patients=60, height=112, seed=1)
    labels = pd.read_csv(folder / "labels.csv")
    labels.assign(split=["val"] * 100 + ["test"] * 20).to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def test_a_site_gets_the_same_weights_with_thresholds_of_its_own(tiny, site, tmp_path, capsys):
    invoke("calibrate", "--model", tiny, "--labels", site, "--sensitivity", 0.8, "--out", tmp_path / "own")
    printed = capsys.readouterr().out
    old, new = Predictor.load(tiny / "model").bundle, Predictor.load(tmp_path / "own").bundle
    assert new.weights == old.weights
    assert new.description.lineage.recalibrated_from == old.version
    assert new.description.gate.photographs == 100
    assert f"Recalibrated from | Model `{old.version}`" in (tmp_path / "own/README.md").read_text()

    def sensitivities(model):
        invoke("evaluate", "--model", model, "--labels", site, "--out", tmp_path / "check")
        scores = pd.read_csv(tmp_path / "check/scores.csv").query("split == 'val' and grade >= 2")
        threshold = Predictor.load(model).patient_threshold
        return scores["referred"].mean(), (scores.groupby("patient")["probability"].max() >= threshold).mean()

    assert min(sensitivities(tmp_path / "own")) >= 0.8
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in printed.splitlines() if "| Old" in line]
    for (counted, _, shown), unit, expected in zip(
        rows, ("100 photographs", "50 patients"), sensitivities(tiny / "model"), strict=True
    ):
        assert (counted, shown.split()[0]) == (unit, f"{expected:.1%}")


def test_each_patient_is_cross_validated_by_a_fit_that_did_not_see_them(tiny, site, tmp_path, monkeypatch):
    from retiscreen.evaluation import site as module

    fitted, decided, fit, decide = [], [], module.fit_decisions, module._decided
    monkeypatch.setattr(
        module, "fit_decisions", lambda rows, settings: fitted.append(set(rows["patient"])) or fit(rows, settings)
    )
    monkeypatch.setattr(
        module, "_decided", lambda rows, point: decided.append(set(rows["patient"])) or decide(rows, point)
    )
    invoke("calibrate", "--model", tiny, "--labels", site, "--out", tmp_path)
    everyone, *held_out = decided
    assert sum(map(len, held_out)) == len(everyone) == 50
    assert fitted == [everyone - patients for patients in held_out]


def test_too_few_cases_and_files_in_the_way_are_refused(tiny, site, small_set, tmp_path):
    with pytest.raises(
        RetiscreenError, match="needs 20 patients with referable disease and 20 without, and there are 8 and 12"
    ):
        invoke("calibrate", "--model", tiny, "--labels", small_set / "labels.csv", "--out", tmp_path)
    (tmp_path / "README.md").write_text("mine")
    for out in (tmp_path, shutil.copytree(tiny / "model", tmp_path / "model")):
        with pytest.raises(RetiscreenError, match="did not write"):
            invoke("calibrate", "--model", tiny, "--labels", site, "--out", out)
    assert (tmp_path / "README.md").read_text() == "mine"
