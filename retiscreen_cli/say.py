"""What the commands print when they end."""

from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from components.workspace.folder import Workspace
from components.workspace.results import Evaluation, Masks, Model, Promotion
from retiscreen.io.bundle import Bundle, Lineage
from retiscreen.oct.settings import OctSettings
from retiscreen.prediction.description import Description
from retiscreen.reporting.phrases import Figures, arm_rows, headline_rows, lesion_line, status_counts


def results(workspace: Workspace) -> None:
    evaluation, model = Evaluation(workspace.root), Model(workspace.root)
    figures(evaluation.metrics(), Bundle.load(model.folder, Description).description)
    print(verdict := Promotion(workspace.root).verdict())
    _places(workspace, None if verdict.refused else workspace.settings().export_masks.url)


def oct_results(workspace: Workspace) -> None:
    from retiscreen.oct.predictor import OctDescription

    table(arm_rows(Evaluation(workspace.root).metrics()))
    print("On the test volumes, with 95% intervals.")
    cautions(Bundle.load(Model(workspace.root).folder, OctDescription).description.lineage)
    _places(workspace, workspace.checked(OctSettings).oct_export.url)


def _places(workspace: Workspace, url: str | None) -> None:
    print(f"Model:  {Model(workspace.root).folder}")
    print(f"Report: {Evaluation(workspace.root).folder / 'report.html'}")
    print(f"Masks:  {Masks(workspace.root).folder}" + (f" and {url}" if url else ""))


def figures(metrics: Figures, model: Description) -> None:
    table(headline_rows(metrics))
    print("Ranges are 95% intervals. Decisions are at the default operating point.")
    if "lesions" in metrics:
        print(lesion_line(metrics["lesions"]))
    cautions(model.lineage)


def cautions(lineage: Lineage) -> None:
    if lineage.synthetic:
        print("This model was trained on synthetic images: its results say nothing about real eyes.")
    if lineage.collapse:
        print(f"Do not rely on this model's maps: when training ended, {lineage.collapse}.")


def table(rows: list[dict[str, str]]) -> None:
    shown = Table(*rows[0], box=box.MARKDOWN)
    for row in rows:
        shown.add_row(*row.values())
    Console(markup=False, highlight=False, emoji=False, width=400).print(shown)


def statuses(rows: pd.DataFrame, path: Path | str, what: str = "Images") -> None:
    print(f"{what}: {status_counts(rows)}. See {path}")
