"""The `retiscreen init` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retiscreen_cli.labels import LabelsOption, label_sources
from retiscreen_cli.options import ExportOption, LesionsOption, SetOption

if TYPE_CHECKING:
    from retiscreen.data.settings import DownloadSettings, LabelSource


def init(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="The starting settings: default (for a GPU), cpu or paper.")
    ] = None,
    parent: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune this whole model, with a short recipe.")
    ] = None,
    labels: LabelsOption = None,
    eyepacs: Annotated[
        str | None, typer.Option(metavar="DIR", help="EyePACS as Kaggle gives it: a folder, zip or s3:// prefix.")
    ] = None,
    from_kaggle: Annotated[
        bool, typer.Option("--from-kaggle", help="Download EyePACS into the --eyepacs folder.")
    ] = False,
    lesions: LesionsOption = None,
    export: ExportOption = None,
    assignments: SetOption = None,
) -> None:
    """Make a new workspace, and say what its label tables hold."""
    from components.workspace.folder import Workspace, place_from
    from components.workspace.params import apply_changes, parse_changes
    from retiscreen.settings import Settings

    changes = {
        "download.labels": [_as_setting(source, folder) for source in label_sources(ctx, labels)],
        "download.eyepacs": eyepacs and place_from(folder, eyepacs, must_exist=not from_kaggle),
        "download.from_kaggle": from_kaggle,
        "evaluate.lesions": lesions and place_from(folder, lesions),
        "export_masks.url": export and place_from(folder, export, must_exist=False),
    }
    changes |= parse_changes(assignments or ())
    # The tables are read first, so that after a question about one the same command can be given again.
    data_changes = {key: value for key, value in changes.items() if key.startswith("download.")}
    found = _look_at(apply_changes({}, data_changes, Settings).download, folder)
    if parent:
        from components.jobs.models import open_model
        from components.workspace.fine_tuning import create_from
        from retiscreen.prediction.description import Description

        create_from(open_model(parent, Description), folder, profile, changes)
    else:
        Workspace.create(folder, profile or "default", changes)
    print(f"Made {folder}. Look over its params.yaml, then: retiscreen run --workspace {folder}")
    for line in found:
        print(line)


def _as_setting(source: "LabelSource", folder: Path) -> str | dict[str, Any]:
    """An entry of download.labels, which is a bare path where it has no details."""
    from components.workspace.folder import place_from

    entry = source.model_dump(exclude_defaults=True)
    entry |= {key: place_from(folder, entry[key]) for key in ("path", "images") if key in entry}
    return entry if len(entry) > 1 else entry["path"]


def _look_at(settings: "DownloadSettings", folder: Path) -> list[str]:
    from components.storage import Storage
    from retiscreen.data.inventory import EYEPACS, list_images
    from retiscreen.data.overview import describe_sources
    from retiscreen.io.memo import Memo

    # Kaggle's files may not be here yet, and looking into them can take minutes.
    lines = [f"{EYEPACS}: counted by the first run"] if settings.eyepacs else []
    if settings.labels:
        tables = settings.model_copy(update={"eyepacs": None})
        lines += describe_sources(list_images(Storage(folder), tables, Memo()))
    return lines
