"""Figures in words, the same in the report, the terminal and Prefect."""

from datetime import UTC, datetime

import pandas as pd

from retiscreen.reporting.figures import Figure, Figures

SPLIT_NAMES = {"val": "Validation", "test": "Test"}
HEADLINES = {
    "auroc": "AUROC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "f1": "F1",
}
_SHARES = {"sensitivity", "specificity", "accuracy", "ppv", "npv", "refused"}
_SHARES |= {"lesion_recall", "lesion_precision", "recall"}


def number(name: str, figure: Figure) -> str:
    if figure is None:
        return "n/a"
    return f"{figure:.1%}" if name in _SHARES else f"{figure:.3f}"


def value(figures: Figures, name: str) -> str:
    return number(name, figures.get(name))


def interval(figures: Figures, name: str) -> str:
    return " to ".join(number(name, end) for end in figures.intervals.get(name, ()))


def with_interval(figures: Figures, name: str) -> str:
    ends = interval(figures, name)
    return f"{value(figures, name)} ({ends})" if ends else value(figures, name)


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def status_counts(rows: pd.DataFrame) -> str:
    counts = [f"{count:,} {status}" for status, count in rows["status"].value_counts().items()]
    if "referable" in rows:
        counts.append(f"{rows['referable'].astype(str).eq('True').sum():,} referable")
    return ", ".join(counts)
