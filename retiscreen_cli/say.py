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
    from components.workspace.results import Evaluation

    evaluation = Evaluation(workspace.root)
    figures(evaluation.metrics())
    _outcome(workspace, evaluation.report)


def oct_results(workspace: "Workspace") -> None:
    from components.workspace.results import OctEvaluation

    evaluation = OctEvaluation(workspace.root)
    table(evaluation.metrics().headlines())
    print("On the test volumes, with 95% intervals.")
    _outcome(workspace, evaluation.report)


def _outcome(workspace: "Workspace", report: Path) -> None:
    """What became of the run's model, and where its results are."""
    from components.workspace.results import Masks, Model, Promotion
    from components.workspace.standing import outcome
    from retiscreen.io.bundle import Bundle

    model, masks = Model(workspace.root).folder, Masks(workspace.root).folder
    verdict = Promotion(workspace.root).verdict()
    cautions = Bundle.load(model, workspace.pipeline.description).description.cautions()
    print(*filter(None, [*cautions, outcome(workspace), verdict.comparison]), sep="\n")
    url = workspace.setting(f"{workspace.pipeline.maker_of(Masks).name}.url")
    is_shown = url and workspace.registry().is_champion(verdict.version)
    print(f"Model:  {model}")
    print(f"Report: {report}")
    print(f"Masks:  {masks} and {url}" if is_shown else f"Masks:  {masks}")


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
