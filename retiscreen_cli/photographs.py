"""The commands for any photographs, in a workspace or not."""

from typing import Annotated

import typer

from retiscreen_cli.imports import import_only_what_scoring_needs
from retiscreen_cli.labels import LabelsCommand, LabelsOption, label_sources
from retiscreen_cli.options import Inputs, LesionsOption, ModelOption, OutOption
from retiscreen_cli.patients import PatientsFromOption, PatientSource, TableOption, say_patients

app = typer.Typer()


@app.command()
def crop(
    inputs: Inputs,
    out: OutOption,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many cores to use. By default, all.")
    ] = None,
    size: Annotated[int, typer.Option(metavar="N", min=64, max=4096, help="Side of a crop, in pixels.")] = 512,
) -> None:
    """Write a square crop of each photograph, and crops.csv."""
    from components.jobs.crop import crop
    from retiscreen_cli import say

    say.statuses(crop(inputs, out, size, workers), out, "crops.csv")


@app.command()
def predict(
    inputs: Inputs,
    model: ModelOption,
    out: OutOption,
    table: TableOption = None,
    patients_from: PatientsFromOption = PatientSource.NAMES,
    high_specificity: Annotated[
        bool, typer.Option("--high-specificity", help="Refer fewer eyes, and miss more.")
    ] = False,
) -> None:
    """Score photographs and patients, with a page for graders. An interrupted job goes on where it stopped."""
    import_only_what_scoring_needs()
    from components.jobs.predict import predict
    from retiscreen_cli import say

    predicted = predict(inputs, model, out, high_specificity, table, patients_from.value)
    say.statuses(predicted.rows, out, "predictions.csv")
    say_patients(predicted.patients, out)


@app.command(cls=LabelsCommand)
def evaluate(
    ctx: typer.Context,
    model: ModelOption,
    labels: LabelsOption,
    out: OutOption,
    lesions: LesionsOption = None,
    against: Annotated[str | None, typer.Option(metavar="MODEL", help="Another model to compare with.")] = None,
    subgroup: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Put its groups in metrics.json too. Repeat for more.")
    ] = None,
) -> None:
    """Measure a model on any graded set, and write metrics.json and report.html. Rows with no split count as test."""
    import_only_what_scoring_needs()
    from components.jobs.evaluate import evaluate
    from components.workspace.params import checked
    from retiscreen.data.settings import DownloadSettings
    from retiscreen.evaluation.settings import EvaluateSettings
    from retiscreen_cli import say

    sources = checked({"labels": label_sources(ctx, labels), "max_missing": 1}, DownloadSettings)
    columns = [*EvaluateSettings().subgroups, *(subgroup or ())]
    settings = checked({"lesions": lesions, "subgroups": columns}, EvaluateSettings)
    say.figures(evaluate(model, sources, settings, out, against))
    print(f"Report: {out.rstrip('/')}/report.html")


@app.command()
def onnx(
    model: ModelOption, out: Annotated[str, typer.Option(metavar="FILE", help="The .onnx file to write.")]
) -> None:
    """Export the model to ONNX. Needs the onnx extra."""
    from components.jobs.onnx import export_onnx

    export_onnx(model, out)
    print(f"Wrote {out}")
