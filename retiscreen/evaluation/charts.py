"""The report's charts, as SVG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from retiscreen.evaluation.curves import AXES
from retiscreen.evaluation.phrases import SPLIT_NAMES, Figures

_COLOURS = {"val": "#c9822b", "test": "#14618c"}
_LABELS = {
    "roc": ("ROC", "1 \N{MINUS SIGN} specificity", "Sensitivity"),
    "precision_recall": ("Precision and recall", "Sensitivity", "Positive predictive value"),
    "calibration": ("Calibration", "Predicted probability", "Share that is referable"),
}
_STYLE = {"svg.hashsalt": "retiscreen", "font.size": 10, "axes.spines.top": False, "axes.spines.right": False}


def charts(plots: dict[str, pd.DataFrame], metrics: Figures, training: pd.DataFrame) -> dict[str, bytes]:
    """By title."""
    drawn: dict[str, bytes] = {}
    for name, (x, y) in AXES.items():
        if plots[name].empty:
            continue
        with _chart(drawn, *_LABELS[name]) as axes:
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
    with _chart(drawn, "Training", "Epoch", "") as axes:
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


@contextmanager
def _chart(drawn: dict[str, bytes], title: str, x: str, y: str) -> Iterator[Axes]:
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure, file = Figure(figsize=(3.6, 3.4), layout="constrained"), io.BytesIO()
        axes = figure.add_subplot(xlabel=x, ylabel=y)
        axes.grid(color="#eee")
        yield axes
        axes.legend(frameon=False)
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    drawn[title] = file.getvalue()
