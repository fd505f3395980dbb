"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

WorkspaceOption = Annotated[Path, typer.Option("--workspace", metavar="DIR", help="The workspace.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting to save to params.yaml, such as train.epochs=5."),
]
Inputs = Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, folders or s3:// prefixes.")]
ModelOption = Annotated[
    str, typer.Option("--model", metavar="MODEL", help="A workspace or store, which means its champion, or a bundle.")
]
OutOption = Annotated[str, typer.Option("--out", metavar="PLACE", help="A folder or s3:// prefix for the results.")]
LesionsOption = Annotated[str | None, typer.Option("--lesions", metavar="DIR", help="Outlines to score the masks on.")]
ExportOption = Annotated[
    str | None, typer.Option("--export", metavar="URL", help="An s3:// prefix or folder for the masks.")
]
DemoOption = Annotated[Path, typer.Option("--dir", metavar="DIR", help="The demo's workspace.")]
