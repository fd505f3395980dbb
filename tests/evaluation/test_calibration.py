import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_curve

from retiscreen.data.grades import with_typed_labels
from retiscreen.evaluation.calibration import at_sensitivity, at_specificity, fit_decisions, marked_level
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
    return with_typed_labels(pd.DataFrame(table)).assign(status="ok", marked_level=eyes % 200)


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
    assert [marked_level(evidence, pixels) for pixels in (500, 1000, 2000, 3000, 4000)] == [256, 201, 91, 91, 4]
