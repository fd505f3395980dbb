"""Fitting what turns the network's output into decisions. All of it is fitted on validation images alone."""

import math

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from retiscreen.data.grades import REFERABLE_GRADE, is_healthy, is_referable
from retiscreen.evaluation.scores import GRADE_LOGITS
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.prediction.decisions import (
    NO_BETTER_THAN_CHANCE,
    BothEyes,
    Calibration,
    Decisions,
    GradeCalibration,
    GradeStep,
    OperatingPoint,
)
from retiscreen.reporting.sensitivity import lowest_to_find

MIN_MASK_LEVEL = 90
"""Of 255. However clean the healthy eyes are, fainter evidence than this is not outlined."""
_FAINTEST_LEVEL = 8
_MIN_PAIRED_PER_CLASS = 10
_MIN_PATIENTS_PER_CLASS = 10


def fit_decisions(scores: pd.DataFrame, settings: CalibrateSettings, learned_grades: bool = True) -> Decisions:
    """`scores` are as `Scores.beside` gives them. `learned_grades` is false if only the referable logit was trained."""
    truth = is_referable(scores).to_numpy()
    calibration = _calibration(scores["logit"].to_numpy(), truth)
    probability = calibration.probability(scores["logit"].to_numpy())
    healthy = scores["marked_level"][is_healthy(scores)]
    level = int(healthy.quantile(1 - settings.healthy_marked, interpolation="higher")) if len(healthy) else 128
    default = at_sensitivity(truth, probability, settings.sensitivity)
    specific = at_specificity(truth, probability, settings.specificity)
    return Decisions(
        calibration=calibration,
        default=default,
        high_specificity=specific if specific.threshold > default.threshold else default,
        mask_level=min(255, max(MIN_MASK_LEVEL, level)),
        both_eyes=_fit_both_eyes(scores, settings.sensitivity),
        grades=_fit_grades(scores.dropna(subset="grade"), learned_grades),
        faintest_level=_FAINTEST_LEVEL,
        patients=_fit_patients(scores.assign(probability=probability), settings.sensitivity, default.threshold),
    )


def at_sensitivity(truth: np.ndarray, probability: np.ndarray, target: float) -> OperatingPoint:
    """The most specific point that reaches the target."""
    needed = lowest_to_find(probability[truth], target)
    passed_over = probability[~truth & (probability < needed)]
    return _just_above(truth, probability, passed_over.max(initial=0))


def at_specificity(truth: np.ndarray, probability: np.ndarray, target: float) -> OperatingPoint:
    """The most sensitive point that reaches the target."""
    negatives = np.sort(probability[~truth])
    return _just_above(truth, probability, negatives[math.ceil(round(target * len(negatives), 9)) - 1])


def fellow_logits(scores: pd.DataFrame) -> pd.Series:
    """For each image, the mean logit of the gradable images of the patient's other eye. NaN where there are none."""
    by_eye = scores[scores["status"] == "ok"].groupby(["patient", "eye"])["logit"].mean()
    other = scores["eye"].map({"left": "right", "right": "left"}).fillna("unknown")
    return pd.Series(by_eye.reindex(pd.MultiIndex.from_arrays([scores["patient"], other])).to_numpy(), scores.index)


def _just_above(truth: np.ndarray, probability: np.ndarray, floor: float) -> OperatingPoint:
    return _point(truth, probability, (floor + probability[probability > floor].min(initial=1)) / 2)


def _point(truth: np.ndarray, probability: np.ndarray, threshold: float) -> OperatingPoint:
    referred = probability >= threshold
    return OperatingPoint(
        threshold=threshold, val_sensitivity=referred[truth].mean(), val_specificity=1 - referred[~truth].mean()
    )


def _calibration(logits: np.ndarray, truth: np.ndarray) -> Calibration:
    if truth.any() and not truth.all():
        (slope,), intercept = _platt(logits[:, None], truth)
        if slope > NO_BETTER_THAN_CHANCE:
            return Calibration(slope=slope, intercept=intercept)
    # The logit says nothing. Turning the ranking over would only hide that.
    return Calibration(slope=NO_BETTER_THAN_CHANCE, intercept=math.log((truth.sum() + 1) / ((~truth).sum() + 1)))


def _fit_grades(scores: pd.DataFrame, learned_grades: bool) -> GradeCalibration | None:
    if scores.empty:
        return None
    grades = scores["grade"].to_numpy(int)

    def step(grade: int, among: np.ndarray) -> GradeStep:
        logit = (grade if learned_grades else REFERABLE_GRADE) - 1
        fit = _calibration(scores[GRADE_LOGITS[logit]].to_numpy()[among], grades[among] >= grade)
        return GradeStep(slope=fit.slope, intercept=fit.intercept, logit=logit)

    return GradeCalibration(mild=step(1, grades < 2), severe=step(3, grades >= 2), proliferative=step(4, grades >= 3))


def _fit_patients(scores: pd.DataFrame, sensitivity: float, lowest: float) -> OperatingPoint | None:
    """Never under the threshold for an eye: a referred patient has a referred photograph, with its outlines."""
    patients = scores.groupby("patient")[["referable", "probability"]].max()
    truth = is_referable(patients).to_numpy()
    probability = patients["probability"].to_numpy()
    if min(truth.sum(), (~truth).sum()) < _MIN_PATIENTS_PER_CLASS:
        return None
    return _point(truth, probability, max(lowest, at_sensitivity(truth, probability, sensitivity).threshold))


def _fit_both_eyes(scores: pd.DataFrame, sensitivity: float) -> BothEyes | None:
    pairs = scores.assign(fellow=fellow_logits(scores)).dropna(subset="fellow")
    truth = is_referable(pairs).to_numpy()
    logits = pairs[["logit", "fellow"]].to_numpy()
    if min(truth.sum(), (~truth).sum()) < _MIN_PAIRED_PER_CLASS:
        return None
    (own, fellow), intercept = _platt(logits, truth)
    blend = BothEyes(own=own, fellow=fellow, intercept=intercept, threshold=0)
    point = at_sensitivity(truth, blend.probability(*logits.T), sensitivity)
    return blend.model_copy(update={"threshold": point.threshold})


def _platt(features: np.ndarray, truth: np.ndarray) -> tuple[list[float], float]:
    """Logistic regression on Platt's softened targets, which stay finite when the classes do not overlap."""
    soft = np.where(truth, (truth.sum() + 1) / (truth.sum() + 2), 1 / ((~truth).sum() + 2))
    weights = 1e6 * np.concatenate([soft, 1 - soft])  # so large that the default penalty counts for nothing
    fit = LogisticRegression(tol=1e-8, max_iter=1000)
    fit.fit(np.vstack([features, features]), np.repeat([1, 0], len(truth)), weights)
    return fit.coef_[0].tolist(), float(fit.intercept_[0])
