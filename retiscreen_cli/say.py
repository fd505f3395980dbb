"""What the commands print when they end."""

from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from components.results import Evaluation, Masks, Model, Promotion
from components.workspace import Workspace
from retiscreen.bundle import Bundle, Description
from retiscreen.evaluation.phrases import Figures, headline_rows, lesion_line, status_counts


def results(workspace: Workspace) -> None:
    evaluation, model = Evaluation(workspace.root), Model(workspace.root)
    figures(evaluation.metrics(), Bundle.load(model.folder).description)
    print(verdict := Promotion(workspace.root).verdict())
    url = None if verdict.refused else workspace.settings().export_masks.url
    print(f"Model:  {model.folder}")
    print(f"Report: {evaluation.folder / 'report.html'}")
    print(f"Masks:  {Masks(workspace.root).folder}" + (f" and {url}" if url else ""))


def figures(metrics: Figures, model: Description) -> None:
    table(headline_rows(metrics))
    print("Ranges are 95% intervals. Decisions are at the default operating point.")
    if "lesions" in metrics:
        print(lesion_line(metrics["lesions"]))
    cautions(model)


def cautions(model: Description) -> None:
    if model.lineage.synthetic:
        print("This model was trained on synthetic photographs: its results say nothing about real eyes.")
    if model.lineage.collapse:
        print(f"Do not rely on this model's maps: when training ended, {model.lineage.collapse}.")


def table(rows: list[dict[str, str]]) -> None:
    shown = Table(*rows[0], box=box.MARKDOWN)
    for row in rows:
        shown.add_row(*row.values())
    Console(markup=False, highlight=False, emoji=False, width=400).print(shown)


def statuses(rows: pd.DataFrame, path: Path) -> None:
    print(f"Images: {status_counts(rows)}. See {path}")
