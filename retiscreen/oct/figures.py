"""The content of metrics.json for OCT, and its headlines."""

from pydantic import RootModel

from retiscreen.reporting.figures import Classification, Figure, Figures
from retiscreen.reporting.phrases import with_interval


class ArmFigures(Figures):
    volumes: int = 0
    """Those with masks. Without any there is no `dice` or `accuracy`."""
    dice: Figure
    accuracy: Figure
    by_report: Classification = Classification()
    level: float | None = None
    """Of the `threshold` baseline."""


class OctMetrics(RootModel[dict[str, ArmFigures]]):
    def headlines(self) -> list[dict[str, str]]:
        return [
            {
                "Arm": arm,
                "Dice": with_interval(figures, "dice"),
                "Balanced accuracy": with_interval(figures, "accuracy"),
                "Sensitivity by report": with_interval(figures.by_report, "sensitivity"),
                "Specificity by report": with_interval(figures.by_report, "specificity"),
            }
            for arm, figures in self.root.items()
        ]
