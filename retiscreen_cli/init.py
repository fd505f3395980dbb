"""The `retiscreen init` command."""

from pathlib import Path
from typing import Annotated

import typer

from retiscreen_cli.options import (
    ExportOption,
    LesionsOption,
    SetOption,
)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    profile: Annotated[str, typer.Option(help="default (a GPU node), paper or cpu.")] = "default",
    labels: Annotated[list[str] | None, typer.Option(metavar="CSV", help="A label table. Repeat for more.")] = None,
    eyepacs: Annotated[
        str | None, typer.Option(metavar="DIR", help="Kaggle's files: a folder, zip or s3:// prefix.")
    ] = None,
    from_kaggle: Annotated[bool, typer.Option("--from-kaggle", help="Fetch them into the --eyepacs folder.")] = False,
    lesions: LesionsOption = None,
    export: ExportOption = None,
    assignments: SetOption = None,
) -> None:
    """Make a new workspace."""
    from components.workspace.folder import Workspace, place_from
    from components.workspace.params import parse_changes

    changes = {
        "download.labels": [place_from(folder, table) for table in labels or ()],
        "download.eyepacs": eyepacs and place_from(folder, eyepacs, must_exist=not from_kaggle),
        "download.from_kaggle": from_kaggle,
        "evaluate.lesions": lesions and place_from(folder, lesions),
        "export_masks.url": export and place_from(folder, export, must_exist=False),
    }
    Workspace.create(folder, profile, changes | parse_changes(assignments or ()))
    print(f"Made {folder}. Look over its params.yaml, then: retiscreen run --workspace {folder}")
