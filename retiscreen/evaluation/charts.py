"""The report's charts, as SVG."""

import pandas as pd

from retiscreen.evaluation.curves import AXES
from retiscreen.evaluation.figures import Metrics
from retiscreen.reporting.charts import chart
from retiscreen.reporting.phrases import SPLIT_NAMES

_COLOURS = {"val": "#c9822b", "test": "#14618c"}
_LABELS = {
    "roc": ("ROC", "1 \N{MINUS SIGN} specificity", "Sensitivity"),
    "precision_recall": ("Precision and recall", "Sensitivity", "Positive predictive value"),
    "calibration": ("Calibration", "Predicted probability", "Share that is referable"),
}
_TRAINING = {"val_auroc": ("Validation AUROC", _COLOURS["val"]), "cross_entropy": ("Training cross-entropy", "#555")}


def charts(plots: dict[str, pd.DataFrame], metrics: Metrics, training: pd.DataFrame) -> dict[str, bytes]:
    """By title."""
    drawn: dict[str, bytes] = {}
    for name, (x, y) in AXES.items():
        if plots[name].empty:
            continue
        with chart(drawn, *_LABELS[name]) as axes:
            if name != "precision_recall":
                axes.plot([0, 1], [0, 1], ":", color="#999")
            style = "o-" if name == "calibration" else "-"
            for split, figures in metrics.splits.items():
                points = plots[name][plots[name]["split"] == split]
                axes.plot(points[x], points[y], style, color=_COLOURS[split], label=SPLIT_NAMES[split], markersize=4)
                if name == "roc" and figures.specificity is not None and figures.sensitivity is not None:
                    axes.plot(1 - figures.specificity, figures.sensitivity, "o", color=_COLOURS[split])
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    with chart(drawn, "Training", "Epoch", "") as axes:
        for column, (label, colour) in _TRAINING.items():
            if column in training:
                axes.plot(training["epoch"], training[column], "o-", color=colour, label=label, markersize=4)
        axes.set(ylim=(0, None))
    return drawn
