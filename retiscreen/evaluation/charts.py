"""The report's charts, as SVG."""

import pandas as pd

from retiscreen.evaluation.curves import AXES
from retiscreen.reporting.charts import chart
from retiscreen.reporting.phrases import SPLIT_NAMES, Figures

_COLOURS = {"val": "#c9822b", "test": "#14618c"}
_LABELS = {
    "roc": ("ROC", "1 \N{MINUS SIGN} specificity", "Sensitivity"),
    "precision_recall": ("Precision and recall", "Sensitivity", "Positive predictive value"),
    "calibration": ("Calibration", "Predicted probability", "Share that is referable"),
}


def charts(plots: dict[str, pd.DataFrame], metrics: Figures, training: pd.DataFrame) -> dict[str, bytes]:
    """By title."""
    drawn: dict[str, bytes] = {}
    for name, (x, y) in AXES.items():
        if plots[name].empty:
            continue
        with chart(drawn, *_LABELS[name]) as axes:
            if name != "precision_recall":
                axes.plot([0, 1], [0, 1], ":", color="#999")
            for key, points in plots[name].groupby("split"):
                split = str(key)
                axes.plot(
                    points[x],
                    points[y],
                    "o-" if name == "calibration" else "-",
                    color=_COLOURS[split],
                    label=SPLIT_NAMES[split],
                    markersize=4,
                )
                if name == "roc":
                    axes.plot(
                        1 - metrics[split]["specificity"], metrics[split]["sensitivity"], "o", color=_COLOURS[split]
                    )
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    with chart(drawn, "Training", "Epoch", "") as axes:
        axes.plot(
            training["epoch"],
            training["val_auroc"],
            "o-",
            color=_COLOURS["val"],
            label="Validation AUROC",
            markersize=4,
        )
        axes.plot(
            training["epoch"],
            training["cross_entropy"],
            "o-",
            color="#555",
            label="Training cross-entropy",
            markersize=4,
        )
        axes.set(ylim=(0, None))
    return drawn
