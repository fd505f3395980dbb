import json

import pandas as pd
import pytest

from components.workspace.folder import Workspace
from components.workspace.held_back import WHY, hold_back_figures, is_held_back
from retiscreen.data.splits import has_small_split
from retiscreen.evaluation.reference import Reference
from tests.serving import run_stages
from tests.support import invoke


@pytest.mark.parametrize(
    ("val", "test", "synthetic", "is_small"),
    [(10, 10, "", False), (9, 10, "", True), (10, 9, "", True), (9, 9, "yes", False)],
)
def test_patients_count_and_not_their_photographs(val, test, synthetic, is_small):
    rows = pd.DataFrame({"split": ["val"] * val + ["test"] * test, "patient": range(val + test)})
    assert (
        has_small_split(pd.concat([rows, rows], ignore_index=True).assign(**{"extra:synthetic": synthetic})) is is_small
    )


def test_the_rules_come_once_and_go_without_the_users_own(tmp_path):
    workspace = Workspace.create(tmp_path, "cpu", {})
    rules = tmp_path / ".gitignore"
    before = rules.read_text()
    hold_back_figures(workspace, True)
    rules.write_text(rules.read_text() + "mine/\n")
    hold_back_figures(workspace, True)
    assert is_held_back(tmp_path)
    assert rules.read_text().count("\n/reports/metrics.json\n") == 1
    hold_back_figures(workspace, False)
    assert not is_held_back(tmp_path)
    assert rules.read_text() == before + "mine/\n"


def test_the_bundle_and_the_store_get_no_figure_of_five_patients(own_tiny, tmp_path, said):
    table = own_tiny.root / "photos/labels.csv"
    pd.read_csv(table).drop(columns="synthetic").to_csv(table, index=False)
    run_stages(own_tiny)
    assert said.count(WHY) == 1
    stored = own_tiny.root / "store/versions" / own_tiny.registry().champion()
    description = json.loads((stored / "model.json").read_text())
    assert description["decisions"]["default"]["val_sensitivity"] is None
    assert "val_auroc" not in description["lineage"]["curves"][0]
    assert "| Too few patients | Too few patients |\n| High specificity |" in (stored / "README.md").read_text()
    assert own_tiny.registry().reference(stored.name, Reference) == Reference()
    invoke("score", table.parent, "--workspace", own_tiny.root, "--out", tmp_path / "scored")
    assert json.loads((tmp_path / "scored/drift.json").read_text())["drift"] == []
