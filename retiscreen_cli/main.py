"""The `retiscreen` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from retiscreen_cli import oct, operations
from retiscreen_cli.init import init
from retiscreen_cli.options import (
    DemoOption,
    Inputs,
    LesionsOption,
    ModelOption,
    OutOption,
    SetOption,
    WorkspaceOption,
)

app = typer.Typer(
    help="Train, check and ship retinal screening models that show their evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init)
app.add_typer(operations.app)
app.add_typer(oct.app, name="oct")

TRAIN_FLOW = "flows.train:train_flow"


@app.command()
def demo(
    folder: DemoOption = Path("retiscreen-demo"),
) -> None:
    """Run the whole pipeline on synthetic photographs, with no account, server or GPU."""
    from components.workspace.demo import prepare_demo
    from flows.runtime.local import run_here
    from retiscreen_cli import say

    print("The demo draws its own photographs. They are synthetic, and its figures say nothing about real eyes.")
    workspace = prepare_demo(folder)
    run_here(TRAIN_FLOW, workspace, alone=True)
    say.results(workspace)


@app.command()
def run(
    folder: WorkspaceOption = Path(),
    assignments: SetOption = None,
    push: Annotated[bool, typer.Option("--push", help="Push the data, model, metrics and dvc.lock.")] = False,
) -> None:
    """Run train-flow in this process."""
    from components.workspace.folder import Workspace
    from components.workspace.params import parse_changes
    from flows.runtime.local import run_here
    from retiscreen.settings import Settings
    from retiscreen_cli import say

    workspace = Workspace.open(folder, Settings)
    workspace.change(parse_changes(assignments or ()))
    run_here(TRAIN_FLOW, workspace, push=push)
    say.results(workspace)


@app.command()
def arms(
    folder: WorkspaceOption = Path(),
    ablate: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE[,...]", help="One more row, with these train settings changed."),
    ] = None,
) -> None:
    """Train the three arms of the paper's Table 1, and any ablations, and print their figures."""
    from components.workspace.folder import Workspace
    from flows.arms import compare_arms
    from retiscreen_cli import say

    say.table(compare_arms(Workspace.open(folder), ablate or []))


@app.command()
def crop(
    inputs: Inputs,
    out: OutOption,
    workers: Annotated[int | None, typer.Option(min=1, help="How many cores to use. By default, all.")] = None,
    size: Annotated[int, typer.Option(min=64, max=4096, help="Side of a crop, in pixels.")] = 512,
) -> None:
    """Write a square crop of each photograph, and crops.csv."""
    from components.storage import Storage
    from components.workspace.code_version import module_version
    from retiscreen.data.crop_files import crop_files
    from retiscreen.io.inputs import find_inputs
    from retiscreen_cli import say

    storage, code_version = Storage(), module_version("retiscreen.data.crop_files")
    say.statuses(
        crop_files(find_inputs(storage, inputs, out), storage, out, size, code_version, workers), out / "crops.csv"
    )


@app.command()
def predict(
    inputs: Inputs,
    model: ModelOption,
    out: OutOption,
    high_specificity: Annotated[
        bool, typer.Option("--high-specificity", help="Refer fewer eyes, and miss more.")
    ] = False,
) -> None:
    """Score photographs and write their masks. An interrupted job goes on where it stopped."""
    from components.storage import Storage
    from components.workspace.code_version import module_version
    from retiscreen.io.inputs import find_inputs, versions_of
    from retiscreen.io.predictions import TABLE
    from retiscreen.prediction.output import write_predictions
    from retiscreen.prediction.predictor import Predictor
    from retiscreen_cli import say

    storage, code_version = Storage(), module_version("retiscreen.prediction.output")
    found, predictor = find_inputs(storage, inputs, out), Predictor.load(model, high_specificity)
    say.cautions(predictor.bundle.description.lineage)
    say.statuses(
        write_predictions(predictor, found, versions_of(found, storage), storage, out, code_version), out / TABLE
    )


@app.command()
def evaluate(
    model: ModelOption,
    labels: Annotated[str, typer.Option(metavar="CSV", help="A label table. Rows with no split count as test.")],
    out: OutOption,
    lesions: LesionsOption = None,
    against: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="Another model to compare with.")] = None,
) -> None:
    """Measure a model on any graded set, and write metrics.json and report.html."""
    from components.storage import Storage
    from retiscreen.evaluation.assess import REPORT
    from retiscreen.evaluation.external import assess_table
    from retiscreen.prediction.predictor import Predictor
    from retiscreen_cli import say

    predictor, rival = Predictor.load(model), Predictor.load(against) if against else None
    say.figures(assess_table(predictor, labels, lesions, Storage(), out, rival), predictor.bundle.description)
    print(f"Report: {out / REPORT}")


@app.command()
def onnx(
    model: ModelOption, out: Annotated[Path, typer.Option(metavar="FILE", help="The .onnx file to write.")]
) -> None:
    """Export the score and the heatmap to ONNX. Needs the onnx extra."""
    from retiscreen.prediction.onnx_export import export_onnx
    from retiscreen.prediction.predictor import Predictor

    export_onnx(Predictor.load(model), out)
    print(f"Wrote {out}")


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one component in the workspace here. This is what dvc.yaml calls."""
    from components.workspace.folder import Workspace

    workspace = Workspace.open(".")
    with workspace.locked():
        getattr(importlib.import_module(f"components.{name}"), name).run_alone(workspace)
