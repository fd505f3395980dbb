import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retiscreen.data.grades import with_typed_labels
from retiscreen.data.settings import SplitSettings
from retiscreen.data.splits import assign_splits
from retiscreen.errors import RetiscreenError


def eyes(patients, table="t", split=""):
    rows = [
        {"patient": f"p{patient}", "split_key": f"p{patient}", "grade": grade} for patient in patients for grade in "03"
    ]
    return with_typed_labels(pd.DataFrame(rows)).assign(table=table, split=split, location="file")


@given(st.integers(0, 99), st.lists(st.integers(0, 500), min_size=1))
def test_new_data_moves_no_patient_and_tears_none(seed, more):
    settings = SplitSettings(seed=seed)
    before = assign_splits(eyes(range(200)), settings).groupby("patient")["split"].first()
    after = assign_splits(pd.concat([eyes(more), eyes(range(200))], ignore_index=True), settings).groupby("patient")[
        "split"
    ]
    assert after.nunique().max() == 1
    assert after.first()[before.index].equals(before)


def test_the_shares_are_as_asked():
    shares = assign_splits(eyes(range(5000)), SplitSettings(val=0.1, test=0.3))["split"].value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"train": 0.6, "val": 0.1, "test": 0.3}, abs=0.02)


def test_a_later_visit_follows_the_stated_split():
    images = pd.concat(
        [eyes(range(99)), eyes(range(100, 120), split="test"), eyes(range(100, 120), "new")], ignore_index=True
    )
    assert set(assign_splits(images, SplitSettings()).query("table == 'new'")["split"]) == {"test"}


@pytest.mark.parametrize(
    "tables", [[eyes([1], split="train"), eyes([1], split="test")], [eyes(range(99)), eyes(range(99), "new", "test")]]
)
def test_a_patient_is_never_put_on_both_sides_or_moved(tables):
    with pytest.raises(RetiscreenError, match="patients in more than one split"):
        assign_splits(pd.concat(tables, ignore_index=True), SplitSettings())


def test_a_split_with_one_class_is_named():
    images = pd.concat(
        [eyes([1], split="train"), eyes([2], split="val").assign(grade=1, referable=False), eyes([3], split="test")],
        ignore_index=True,
    )
    with pytest.raises(RetiscreenError, match="val split has 2 usable images, 0 of them referable"):
        assign_splits(images, SplitSettings())
