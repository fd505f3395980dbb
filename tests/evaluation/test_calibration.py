import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_curve

from retiscreen.data.grades import with_typed_labels
from retiscreen.evaluation.calibration import at_sensitivity, at_specificity, fit_decisions
from retiscreen.evaluation.scores import GRADE_LOGITS, Scores, pixels_from_level
from retiscreen.evaluation.settings import CalibrateSettings


@given(st.integers(0, 999), st.sampled_from([0.5, 0.9, 0.95, 1]))
def test_operating_points_are_the_best_on_the_roc_curve_that_reach_the_target(seed, target):
    rng = np.random.default_rng(seed)
    truth = np.arange(80) < 20
    probability = expit(rng.normal(2 * truth - 1)).round(2).clip(0.01, 0.99)
    false, true, _ = roc_curve(truth, probability, drop_intermediate=False)
    points = list(zip(true, 1 - false, strict=True))
    point = at_sensitivity(truth, probability, target)
    assert (point.val_specificity, point.val_sensitivity) == pytest.approx(
        max((sp, se) for se, sp in points if se >= target)
    )
    point = at_specificity(truth, probability, target)
    assert point.val_specificity >= target - 1e-9
    assert point.val_sensitivity == pytest.approx(max(se for se, sp in points if sp >= target - 1e-9))


def scores(logit, truth):
    eyes = np.arange(len(truth))
    table = {
        "logit": logit,
        "grade": np.where(truth, "2", "0"),
        "patient": eyes // 2,
        "eye": np.where(eyes % 2, "left", "right"),
    }
    return with_typed_labels(pd.DataFrame(table)).assign(
        status="ok", marked_level=eyes % 200, **dict.fromkeys(GRADE_LOGITS, logit)
    )


def test_a_known_miscalibration_is_undone():
    rng = np.random.default_rng(0)
    logit = rng.normal(0, 3, 20_000)
    decisions = fit_decisions(scores(logit, rng.random(20_000) < expit(0.5 * logit - 1)), CalibrateSettings())
    assert (decisions.calibration.slope, decisions.calibration.intercept) == pytest.approx((0.5, -1), abs=0.05)
    assert decisions.both_eyes.fellow == pytest.approx(0, abs=0.03)
    assert decisions.mask_level == pytest.approx(180, abs=2)


def test_a_model_worse_than_chance_is_not_turned_over():
    truth = np.arange(40) < 10
    assert fit_decisions(scores(np.arange(40.0), truth), CalibrateSettings()).default.val_specificity == 0


def test_the_high_specificity_point_never_refers_more_than_the_default():
    decisions = fit_decisions(scores(np.arange(80.0), np.arange(80) >= 60), CalibrateSettings())
    assert decisions.high_specificity == decisions.default
    assert (decisions.default.val_sensitivity, decisions.default.val_specificity) == (1, 1)


def test_the_marked_level_by_hand():
    evidence = np.array([255, 200, 90, 90, 3], np.uint8)
    marked = pixels_from_level(evidence) / np.array([500, 1000, 2000, 3000, 4000])[:, None]
    found = Scores(np.arange(5), np.zeros(5), np.zeros((5, 4)), marked, np.zeros(5)).beside(
        pd.DataFrame(index=range(5)), 90
    )
    assert found["marked_level"].tolist() == [256, 201, 91, 91, 4]
    assert found["marked"][1] == 4 / 1000


def test_grade_probabilities_are_calibrated_and_add_up_to_the_referable_one():
    rng = np.random.default_rng(0)
    severity = rng.normal(0, 3, 20_000)
    steps = severity[:, None] - [-1, 0, 2, 4]
    grade = (rng.logistic(size=(20_000, 1)) < steps).sum(1)
    table = scores(2 * severity, grade >= 2).assign(grade=grade)
    table[GRADE_LOGITS] = 2 * steps + 1
    decisions = fit_decisions(table, CalibrateSettings())
    referable = decisions.calibration.probability(2 * severity)
    found = decisions.grades.probabilities(referable, 2 * steps + 1)
    assert found.sum(1) == pytest.approx(1)
    assert found[:, 2:].sum(1) == pytest.approx(referable)
    assert found.mean(0) == pytest.approx(np.bincount(grade) / len(grade), abs=0.005)
    true = -np.diff(expit(steps), prepend=1, append=0)
    assert np.abs(found - true).mean() < 0.02


def test_labels_that_say_only_referable_give_no_grades():
    table = scores(np.arange(40.0), np.arange(40) >= 30).assign(grade=pd.array([None] * 40, "Int64"))
    assert fit_decisions(table, CalibrateSettings()).grades is None
