import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.figures import Subgroup
from retiscreen.evaluation.subgroups import disclosable, groups_by
from tests.serving import run_stages


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6))
def test_neither_a_group_nor_what_is_left_of_the_total_has_under_ten_patients(sizes):
    groups = [Subgroup(column="Clinic", value=str(at), patients=size) for at, size in enumerate(sizes)]
    shown = [group.patients for group in disclosable(groups, ["clinic"], sum(sizes))]
    assert min(shown, default=10) >= 10
    assert not shown or sum(sizes) - sum(shown) not in range(1, 10)
    assert len(shown) >= sum(size >= 10 for size in sizes) - 1
    assert not disclosable(groups, ["grade"], sum(sizes))


def test_quartiles_do_not_give_away_the_oldest_patients_age():
    ages = pd.Series([*map(str, range(41, 81)), "103"])
    groups = {name: len(rows) for name, rows in groups_by(ages).items()}
    assert groups == {"up to 51": 11, "over 51, up to 61": 10, "over 61, up to 71": 10, "over 71": 10}


def test_a_note_is_in_the_report_but_not_in_metrics_json_even_if_its_column_is_named(own_tiny):
    index = own_tiny.root / "data/crops/index.csv"
    rows = pd.read_csv(index, dtype=str)
    rows.loc[rows.index[rows["split"] == "test"][0], "extra:Comments"] = "pregnant, see letter"
    rows.to_csv(index, index=False)
    own_tiny.change({"evaluate.subgroups": ["comments"]})
    run_stages(own_tiny, "evaluate")
    assert json.loads((own_tiny.root / "reports/metrics.json").read_text())["test"]["subgroups"] == []
    assert "pregnant" in (own_tiny.root / "reports/report.html").read_text()
    assert len(pd.read_csv(own_tiny.root / "reports/plots/calibration.csv")) == 0
    own_tiny.change({"evaluate.subgroups": ["coments"]})
    with pytest.raises(RetiscreenError, match="coments"):
        run_stages(own_tiny, "evaluate")
