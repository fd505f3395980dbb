"""What a run shows on Prefect's page. The same is in the workspace, so a server that is away fails no run."""

from collections.abc import Callable

import httpx
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from components.workspace.held_back import is_held_back
from flows.runtime.runs import workspace_folder
from retiscreen.progress import log


def show_table(key: str, rows: list[dict[str, str]], description: str | None = None) -> None:
    _show(key, lambda: create_table_artifact(rows, key=key, description=description))


def show_text(key: str, markdown: str) -> None:
    _show(key, lambda: create_markdown_artifact(markdown, key=key))


def _show(key: str, create: Callable[[], object]) -> None:
    if is_held_back(workspace_folder()):
        return
    try:
        create()
    except httpx.HTTPError as error:
        log.warning("Prefect did not take the artifact %s (%s)", key, type(error).__name__)
