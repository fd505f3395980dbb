"""Figures for the five grades."""

import numpy as np
import pandas as pd

from retiscreen.data.grades import GRADES
from retiscreen.evaluation.figures import Grading
from retiscreen.prediction.decisions import median_grade
from retiscreen.reporting.metrics import Cases, percentiles, resample, weighted_auroc


def grading(truth: np.ndarray, probabilities: np.ndarray, patient: np.ndarray, resamples: int) -> Grading:
    """From each image's grade, its probabilities (N, 5) and whose it is."""
    predicted = median_grade(probabilities)
    cells = np.eye(GRADES**2)[truth * GRADES + predicted]
    one_against_rest = [Cases(truth == g, probabilities[:, g], predicted == g, patient) for g in np.unique(truth)]

    def figures(weights: np.ndarray) -> pd.DataFrame:
        aurocs = pd.DataFrame([weighted_auroc(cases, weights) for cases in one_against_rest])
        confusions = (weights @ cells).reshape(-1, GRADES, GRADES)
        return pd.DataFrame({"kappa": _quadratic_kappa(confusions), "mean_auroc": aurocs.mean()})

    point = figures(np.ones((1, len(truth)))).iloc[0].to_dict()
    intervals = percentiles(pd.concat(map(figures, resample(patient, resamples))))
    confusion = cells.sum(0).reshape(GRADES, GRADES).astype(int).tolist()
    return Grading.rounded(point, intervals, images=len(truth), confusion=confusion)


def _quadratic_kappa(confusions: np.ndarray) -> np.ndarray:
    grades = np.arange(GRADES)
    cost = np.subtract.outer(grades, grades) ** 2
    by_chance = confusions.sum(2)[:, :, None] * confusions.sum(1)[:, None] / confusions.sum((1, 2), keepdims=True)
    with np.errstate(invalid="ignore"):
        return 1 - (cost * confusions).sum((1, 2)) / (cost * by_chance).sum((1, 2))
