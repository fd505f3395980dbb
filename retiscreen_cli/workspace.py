"""The commands that run the pipeline in a workspace."""

from pathlib import Path
from typing import Annotated

import typer

from retiscreen_cli.options import DemoOption, SetOption, WorkspaceOption

app = typer.Typer()


@app.command()
def demo(folder: DemoOption = Path("retiscreen-demo")) -> None:
    """Run the whole pipeline on synthetic photographs, with no account, server or GPU."""
    from components.workspace.demo import prepare_demo
    from flows.runtime.local import run_here
    from retiscreen_cli import say

    print("The demo draws its own photographs. They are synthetic, and its figures say nothing about real eyes.")
    workspace = prepare_demo(folder)
    run_here(workspace, alone=True)
    say.results(workspace)


@app.command()
def run(
    folder: WorkspaceOption = Path(),
    assignments: SetOption = None,
    push: Annotated[bool, typer.Option("--push", help="End by pushing the results to DVC and git.")] = False,
) -> None:
    """Run every stage that is out of date, from finding the photographs to publishing the model."""
    from components.workspace.folder import Workspace
    from components.workspace.params import parse_changes
    from components.workspace.pipelines import FUNDUS
    from flows.runtime.local import run_here
    from retiscreen_cli import say

    workspace = Workspace.open(folder, FUNDUS)
    workspace.change(parse_changes(assignments or ()))
    run_here(workspace, push=push)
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
    from components.jobs.arms import compare_arms
    from components.workspace.folder import Workspace
    from retiscreen_cli import say

    say.table(compare_arms(Workspace.open(folder), ablate or []))


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage in the workspace here. This is what dvc.yaml calls."""
    from components.workspace.folder import Workspace
    from components.workspace.stage import run_for_dvc

    run_for_dvc(Workspace.open("."), name)
