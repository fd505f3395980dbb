"""Figures in words, the same in the report, the terminal and Prefect."""

from typing import Any

import pandas as pd

Figures = dict[str, Any]
"""Values by name, None where the data cannot give one, and their `intervals`."""

SPLIT_NAMES = {"val": "Validation", "test": "Test"}
HEADLINES = {
    "auroc": "AUROC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "f1": "F1",
}
_SHARES = {"sensitivity", "specificity", "accuracy", "ppv", "npv", "lesion_recall", "lesion_precision", "recall"}


def value(figures: Figures, name: str) -> str:
    return "n/a" if figures.get(name) is None else _number(name, figures[name])


def interval(figures: Figures, name: str) -> str:
    return " to ".join(_number(name, end) for end in figures.get("intervals", {}).get(name, ()))


def with_interval(figures: Figures, name: str) -> str:
    return value(figures, name) + (f" ({ends})" if (ends := interval(figures, name)) else "")


def headline_rows(metrics: Figures) -> list[dict[str, str]]:
    """A row a figure, a column a split."""
    splits = {title: metrics[split] for split, title in SPLIT_NAMES.items() if split in metrics}
    rows = [{"Figure": "Images", **{title: f"{figures['images']:,}" for title, figures in splits.items()}}]
    for name, label in HEADLINES.items():
        rows.append({"Figure": label, **{title: with_interval(figures, name) for title, figures in splits.items()}})
    for name in ("auroc", "sensitivity", "specificity"):
        if gaps := {title: with_interval(f["minus_rival"], name) for title, f in splits.items() if "minus_rival" in f}:
            rows.append({"Figure": f"{HEADLINES[name]} minus the other model's", **gaps})
    return rows


def lesion_line(lesions: Figures) -> str:
    return (
        f"Masks on {lesions['images']} outlined images: pixel AUPR {with_interval(lesions, 'aupr')}, "
        f"where chance is {value(lesions, 'chance')}; Dice {with_interval(lesions, 'dice')}"
    )


def arm_rows(metrics: Figures) -> list[dict[str, str]]:
    """A row for each arm of the OCT pipeline."""
    rows = []
    for arm, figures in metrics.items():
        reported = figures.get("by_report", {})
        row = {
            "Arm": arm,
            "Dice": with_interval(figures, "dice"),
            "Balanced accuracy": with_interval(figures, "accuracy"),
        }
        rows.append(
            row
            | {f"{HEADLINES[name]} by report": with_interval(reported, name) for name in ("sensitivity", "specificity")}
        )
    return rows


def status_counts(rows: pd.DataFrame) -> str:
    counts = [f"{count:,} {status}" for status, count in rows["status"].value_counts().items()]
    if "referable" in rows:
        counts.append(f"{rows['referable'].astype(str).eq('True').sum():,} referable")
    return ", ".join(counts)


def _number(name: str, number: float) -> str:
    return f"{number:.1%}" if name in _SHARES else f"{number:.3f}"
