"""The points of the ROC, precision-recall and calibration curves, for the report and for `dvc plots`."""

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from retiscreen.data.grades import is_referable
from retiscreen.reporting.disclosure import MIN_PATIENTS
from retiscreen.reporting.metrics import calibration_bin

AXES = {
    "roc": ("false_positive_rate", "sensitivity"),
    "precision_recall": ("sensitivity", "precision"),
    "calibration": ("predicted", "observed"),
}
_MOST_POINTS = 400


def curves(by_split: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """For each curve, a table of `split`, x, y and the number of `patients` that a point describes."""
    rows: dict[str, list[tuple[str, float, float, int]]] = {name: [] for name in AXES}
    for split, scores in by_split.items():
        scored = scores.dropna(subset="logit")
        truth = is_referable(scored)
        if truth.nunique() < 2:
            continue
        precision, recall, _ = precision_recall_curve(truth, scored["probability"])
        bins = scored.assign(truth=truth).groupby(calibration_bin(scored["probability"].to_numpy()))
        patients = scored["patient"].nunique()
        points = {
            "roc": (*roc_curve(truth, scored["probability"])[:2], patients),
            "precision_recall": (recall[::-1], precision[::-1], patients),
            "calibration": (bins["probability"].mean(), bins["truth"].mean(), bins["patient"].nunique()),
        }
        for name, columns in points.items():
            x, y, counts = np.broadcast_arrays(*columns)
            kept = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).round().astype(int))
            rows[name] += [(split, x[i], y[i], counts[i]) for i in kept]
    return {name: pd.DataFrame(rows[name], columns=["split", *xy, "patients"]).round(5) for name, xy in AXES.items()}


def disclosable_points(points: pd.DataFrame) -> pd.DataFrame:
    """A bin of the calibration curve is a group of patients like any other."""
    if "observed" in points:
        points = points[points["patients"] >= MIN_PATIENTS]
    return points.drop(columns="patients")
