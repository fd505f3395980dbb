import numpy as np
import pandas as pd
import pytest

from retiscreen.data.grades import with_typed_labels
from retiscreen.evaluation.report import is_official
from retiscreen.evaluation.summary import summarise, with_decisions
from retiscreen.prediction.decisions import BothEyes, Calibration, Decisions, OperatingPoint

POINT = OperatingPoint(threshold=0.3, val_sensitivity=1, val_specificity=1)
BOTH = BothEyes(own=1, fellow=1, intercept=0, threshold=0.5)
DECISIONS = Decisions(
    calibration=Calibration(slope=1, intercept=0), default=POINT, high_specificity=POINT, mask_level=99, both_eyes=BOTH
)
ROWS = [
    ("a", "left", "3", "ok", 4, "x"),
    ("a", "right", "2", "ok", -2, "x"),
    ("b", "left", "2", "ungradable", -3, "y"),
    ("b", "right", "0", "ok", -3, "y"),
    ("c", "left", "0", "unreadable", np.nan, "y"),
    ("d", "left", "1", "ok", -0.5, "y"),
    ("e", "left", "0", "ok", -5, "y"),
    ("f", "left", "", "excluded", np.nan, "y"),
]


def summary(rows, verdict=0):
    table = pd.DataFrame(rows, columns=["patient", "eye", "grade", "status", "logit", "extra:camera"])
    return summarise(
        with_decisions(with_typed_labels(table).assign(table="t", marked=0.0, reason="", verdict=verdict), DECISIONS),
        DECISIONS,
        100,
    )


def test_each_way_of_counting_by_hand():
    found = summary(ROWS)

    def brief(figures):
        return figures.images, figures.sensitivity, figures.specificity

    assert brief(found) == pytest.approx((6, 1 / 3, 2 / 3), abs=1e-5)
    assert brief(found.at_half) == pytest.approx((6, 1 / 3, 1), abs=1e-5)
    assert brief(found.as_screened) == pytest.approx((7, 2 / 3, 2 / 4), abs=1e-5)
    assert brief(found.by_patient) == pytest.approx((5, 1, 1 / 3), abs=1e-5)
    assert brief(found.both_eyes) == pytest.approx((6, 2 / 3, 2 / 3), abs=1e-5)
    groups = {(group.column, group.value): brief(group) for group in found.subgroups}
    assert groups["camera", "x"] == (2, 0.5, None)
    assert groups["grade", "1"] == (1, None, 0)


@pytest.mark.parametrize(("patients", "clears"), [(20, False), (60, True)])
def test_floors_are_cleared_by_lower_bounds_not_by_luck(patients, clears):
    assert (
        summary([(i, "left", str(i % 2 * 2), "ok", i % 2 * 6 - 3, "x") for i in range(patients)]).clears_floors
        is clears
    )


def test_only_the_official_split_is_set_beside_the_paper():
    scores = pd.DataFrame({"split": ["val"] * 10_906 + ["test"] * 42_670, "table": "EyePACS"})
    assert [is_official(rows) for rows in (scores, scores[1:], scores.assign(table="labels.csv"))] == [
        True,
        False,
        False,
    ]


def test_refusals_count_as_screened_and_leave_the_papers_figures_alone():
    clear, blurred, foreign = 0, 1, 6
    found = summary(ROWS, [blurred, blurred, clear, clear, np.nan, foreign, blurred, np.nan])
    assert (found.sensitivity, found.specificity) == (summary(ROWS).sensitivity, summary(ROWS).specificity)
    assert (found.as_screened.sensitivity, found.as_screened.specificity) == (1, 0.25)
    assert found.refused == pytest.approx(5 / 7)


@pytest.mark.parametrize(("logit_of_healthy", "fits"), [(-3, True), (3, False)])
def test_a_threshold_that_refers_a_sites_healthy_eyes_does_not_fit(logit_of_healthy, fits):
    rows = [(i, "left", str(i % 2 * 2), "ok", 4 if i % 2 else logit_of_healthy, "x") for i in range(40)]
    assert summary(rows).threshold_fits is fits
