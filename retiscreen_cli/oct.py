"""The `retiscreen oct` commands."""

from pathlib import Path
from typing import Annotated

import typer

from retiscreen_cli.options import DemoOption, ExportOption, Inputs, ModelOption, OutOption, SetOption, WorkspaceOption

app = typer.Typer(help="Find fluid in OCT volumes, learning from what their reports say.", no_args_is_help=True)
TableOption = Annotated[str | None, typer.Option("--table", metavar="CSV", help="Each volume's spacing and fovea.")]
SpacingOption = Annotated[
    tuple[float, float, float] | None,
    typer.Option("--spacing", metavar="BETWEEN DEPTH ACROSS", min=0.5, help="Microns, where no file or table says."),
]


@app.command()
def demo(folder: DemoOption = Path("retiscreen-oct-demo")) -> None:
    """Train and compare all four arms on synthetic volumes."""
    from components.workspace.demo import prepare_oct_demo
    from flows.runtime.local import run_here
    from retiscreen_cli import say

    print("The demo draws its own volumes. They are synthetic, and its figures say nothing about real eyes.")
    workspace = prepare_oct_demo(folder)
    run_here(workspace, alone=True)
    say.oct_results(workspace)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    volumes: Annotated[str | None, typer.Option(metavar="DIR", help="A folder or s3:// prefix of volumes.")] = None,
    reports: Annotated[str | None, typer.Option(metavar="CSV", help="Volume, bscan, finding and where.")] = None,
    table: TableOption = None,
    spacing: SpacingOption = None,
    masks: Annotated[str | None, typer.Option(metavar="DIR", help="Outlines to score the model on.")] = None,
    export: ExportOption = None,
    assignments: SetOption = None,
) -> None:
    """Make a new OCT workspace."""
    from components.workspace.folder import Workspace, place_from
    from components.workspace.params import parse_changes

    given = {"volumes": volumes, "reports": reports, "table": table, "masks": masks}
    changes: dict[str, object] = {
        f"oct_prepare.{key}": place and place_from(folder, place) for key, place in given.items()
    }
    changes["oct_prepare.spacing_um"] = spacing
    changes["oct_export.url"] = export and place_from(folder, export, must_exist=False)
    Workspace.create(folder, "oct", changes | parse_changes(assignments or ()))
    print(f"Made {folder}. Look over its params.yaml, then: retiscreen oct run --workspace {folder}")


@app.command()
def run(folder: WorkspaceOption = Path(), assignments: SetOption = None) -> None:
    """Run oct-flow in this process."""
    from components.workspace.folder import Workspace
    from components.workspace.params import parse_changes
    from components.workspace.pipelines import OCT
    from flows.runtime.local import run_here
    from retiscreen_cli import say

    workspace = Workspace.open(folder, OCT)
    workspace.change(parse_changes(assignments or ()))
    run_here(workspace)
    say.oct_results(workspace)


@app.command()
def predict(
    inputs: Inputs, model: ModelOption, out: OutOption, table: TableOption = None, spacing: SpacingOption = None
) -> None:
    """Write each volume's fluid by finding and region, its mask and its overlay."""
    from components.jobs.oct_predict import predict_volumes
    from retiscreen_cli import say

    rows = predict_volumes(inputs, model, table, list(spacing) if spacing else None, out)
    say.statuses(rows, out, "predictions.csv", "Volumes")
