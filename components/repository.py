"""A workspace as DVC sees it."""

import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

from components.workspace import Workspace, quieten_dvc
from retiscreen.data.atomic import replacing
from retiscreen.errors import RetiscreenError


@contextmanager
def repository(workspace: Workspace) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    quieten_dvc()
    if (spare := workspace.scratch / "dvc.lock").exists():
        spare.replace(workspace.root / "dvc.lock")
    try:
        with chdir(workspace.root), Repo() as repo:
            yield repo
    except DvcException as error:
        raise RetiscreenError(f"DVC: {' '.join(str(error).split())}") from error


def record(workspace: Workspace, stage: str) -> None:
    """DVC rewrites dvc.lock in place, so a spare is kept meanwhile, against a kill or a full disk."""
    lock, spare = workspace.root / "dvc.lock", workspace.scratch / "dvc.lock"
    with repository(workspace) as repo:
        if lock.exists():
            with replacing(spare) as scratch:
                shutil.copyfile(lock, scratch)
        repo.commit(f"dvc.yaml:{stage}", force=True, relink=False)
    spare.unlink(missing_ok=True)
