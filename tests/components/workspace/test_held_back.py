import pandas as pd
import pytest

from components.workspace.folder import Workspace
from components.workspace.held_back import hold_back_figures, is_held_back
from retiscreen.data.splits import has_small_split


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
