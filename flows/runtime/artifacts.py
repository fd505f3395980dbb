"""What a run shows on Prefect's page. The same is in the workspace, so a server that is away fails no run."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from retiscreen.progress import log


def show_table(key: str, rows: list[dict[str, str]], description: str | None = None) -> None:
    with _if_possible(key):
        create_table_artifact(rows, key=key, description=description)


def show_text(key: str, markdown: str) -> None:
    with _if_possible(key):
        create_markdown_artifact(markdown, key=key)


@contextmanager
def _if_possible(key: str) -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        log.warning("Prefect did not take the artifact %s (%s)", key, type(error).__name__)
