"""The points of the ROC, precision-recall and calibration curves, for the report and for `dvc plots`."""

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from retiscreen.data.grades import is_referable
from retiscreen.reporting.metrics import calibration_bin

AXES = {
    "roc": ("false_positive_rate", "sensitivity"),
    "precision_recall": ("sensitivity", "precision"),
    "calibration": ("predicted", "observed"),
}
_MOST_POINTS = 400


def curves(by_split: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """For each curve, a table of `split`, x and y."""
    rows: dict[str, list[tuple[str, float, float]]] = {name: [] for name in AXES}
    for split, scores in by_split.items():
        scored = scores.dropna(subset="logit")
        truth, probability = is_referable(scored), scored["probability"]
        if truth.nunique() < 2:
            continue
        precision, recall, _ = precision_recall_curve(truth, probability)
        bins = calibration_bin(probability.to_numpy())
        points = {
            "roc": roc_curve(truth, probability)[:2],
            "precision_recall": (recall[::-1], precision[::-1]),
            "calibration": (probability.groupby(bins).mean().to_numpy(), truth.groupby(bins).mean().to_numpy()),
        }
        for name, (x, y) in points.items():
            kept = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).round().astype(int))
            rows[name] += [(split, x[i], y[i]) for i in kept]
    return {name: pd.DataFrame(rows[name], columns=["split", *axes]).round(5) for name, axes in AXES.items()}
