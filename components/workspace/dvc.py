"""A workspace as DVC sees it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

from filelock import FileLock

from components.workspace.folder import Workspace, quieten_dvc
from retiscreen.errors import RetiscreenError
from retiscreen.io.atomic import replacing


@contextmanager
def repository(workspace: Workspace) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    quieten_dvc()
    _mend(workspace)
    try:
        with chdir(workspace.root), Repo() as repo:
            yield repo
    except DvcException as error:
        raise RetiscreenError(f"DVC: {' '.join(str(error).split())}") from error


def _mend(workspace: Workspace) -> None:
    """DVC rewrites two files in place, so a kill or a full disk can leave either cut."""
    if (spare := workspace.scratch / "dvc.lock").exists():
        spare.replace(workspace.root / "dvc.lock")
    if (in_use := workspace.root / ".dvc/tmp/rwlock").exists():
        with FileLock(in_use.with_suffix(".lock")):
            try:
                json.loads(in_use.read_bytes())
            except ValueError:
                in_use.unlink()


def record(workspace: Workspace, stage: str) -> None:
    """A spare of dvc.lock is kept meanwhile."""
    lock, spare = workspace.root / "dvc.lock", workspace.scratch / "dvc.lock"
    with repository(workspace) as repo:
        if lock.exists():
            with replacing(spare) as scratch:
                shutil.copyfile(lock, scratch)
        repo.commit(f"dvc.yaml:{stage}", force=True, relink=False)
    spare.unlink(missing_ok=True)
