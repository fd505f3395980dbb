"""The commands for running unattended, and for the model store."""

from pathlib import Path
from typing import Annotated

import typer

from retiscreen_cli.imports import import_only_what_scoring_needs
from retiscreen_cli.options import OutOption, WorkspaceOption
from retiscreen_cli.patients import PatientsFromOption, PatientSource, TableOption, say_patients

app = typer.Typer()


@app.command()
def train(folder: WorkspaceOption = Path()) -> None:
    """Run the train stage alone, on the crops that are there. This is what torchrun starts."""
    from components.jobs.train import train_as_launched
    from components.workspace.folder import Workspace

    train_as_launched(Workspace.open(folder))


@app.command()
def serve(
    folder: WorkspaceOption = Path(),
    port: Annotated[int, typer.Option(metavar="N", help="The server's port, on 127.0.0.1.")] = 4200,
    gpu_pool: Annotated[bool, typer.Option("--gpu-pool", help="Send training to the pool retiscreen-gpu.")] = False,
    job_template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A job template that makes the GPU pool a Kubernetes pool.")
    ] = None,
) -> None:
    """Bring up a Prefect server, the work pool, the deployments and a worker, and keep them running."""
    from components.workspace.folder import Workspace
    from flows.runtime.serve import serve

    serve(Workspace.open(folder), port, gpu_pool, job_template)


@app.command()
def versions(folder: WorkspaceOption = Path()) -> None:
    """List the models that have been champion."""
    from components.jobs.versions import list_versions
    from components.workspace.folder import Workspace
    from retiscreen_cli import say

    say.table(list_versions(Workspace.open(folder)))


@app.command()
def rollback(
    version: Annotated[str | None, typer.Argument(help="By default, the champion before this one.")] = None,
    folder: WorkspaceOption = Path(),
) -> None:
    """Make an earlier version the champion, and show its masks again."""
    from components.jobs.versions import roll_back
    from components.workspace.folder import Workspace

    print(f"Model {roll_back(Workspace.open(folder), version)} is the champion.")


@app.command()
def score(
    source: Annotated[str, typer.Argument(help="A folder or s3:// prefix of photographs.")],
    out: OutOption,
    table: TableOption = None,
    patients_from: PatientsFromOption = PatientSource.NAMES,
    folder: WorkspaceOption = Path(),
) -> None:
    """Score the photographs that are new in an inbox with the champion, and report drift from validation."""
    import_only_what_scoring_needs()
    from components.jobs.score import score_new
    from components.workspace.folder import Workspace, place_from

    places = place_from(folder, source), place_from(folder, out, must_exist=False)
    scored = score_new(Workspace.open(folder), *places, table and place_from(folder, table), patients_from.value)
    print(scored)
    if scored.patients is not None:
        say_patients(scored.patients, out)
