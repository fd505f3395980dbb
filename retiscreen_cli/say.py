"""What the commands print when they end."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from retiscreen.reporting.phrases import status_counts

if TYPE_CHECKING:
    from components.workspace.folder import Workspace
    from retiscreen.evaluation.figures import Metrics


def results(workspace: "Workspace") -> None:
    from components.workspace.results import Evaluation, Masks, Model, Promotion
    from components.workspace.standing import outcome
    from retiscreen.io.bundle import Bundle
    from retiscreen.prediction.description import Description

    evaluation = Evaluation(workspace.root)
    model = Model(workspace.root).folder
    figures(evaluation.metrics())
    print(*Bundle.load(model, Description).description.cautions(), outcome(workspace), sep="\n")
    is_shown = workspace.registry().is_champion(Promotion(workspace.root).verdict().version)
    url = workspace.setting("export_masks.url") if is_shown else None
    _places(model, evaluation.report, Masks(workspace.root).folder, url)


def oct_results(workspace: "Workspace") -> None:
    from components.workspace.results import Arms, Masks, OctEvaluation
    from retiscreen.io.bundle import Bundle
    from retiscreen.oct.predictor import OctDescription

    evaluation = OctEvaluation(workspace.root)
    model = Arms(workspace.root).model
    table(evaluation.metrics().headlines())
    cautions = Bundle.load(model, OctDescription).description.cautions()
    print("On the test volumes, with 95% intervals.", *cautions, sep="\n")
    _places(model, evaluation.report, Masks(workspace.root).folder, workspace.setting("oct_export.url"))


def _places(model: Path, report: Path, masks: Path, url: str | None) -> None:
    print(f"Model:  {model}")
    print(f"Report: {report}")
    print(f"Masks:  {masks} and {url}" if url else f"Masks:  {masks}")


def figures(metrics: "Metrics") -> None:
    table(metrics.headlines())
    print("Ranges are 95% intervals. Decisions are at the default operating point.")
    if metrics.lesions:
        print(metrics.lesions)
    for sentence in metrics.advice():
        print(sentence)


def table(rows: list[dict[str, str]]) -> None:
    shown = Table(*rows[0], box=box.MARKDOWN)
    for row in rows:
        shown.add_row(*row.values())
    Console(markup=False, highlight=False, emoji=False, width=400).print(shown)


def statuses(rows: pd.DataFrame, out: str, name: str, what: str = "Images") -> None:
    print(f"{what}: {status_counts(rows)}. See {out.rstrip('/')}/{name}")
