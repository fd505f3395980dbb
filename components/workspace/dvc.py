"""All that Retiscreen asks of DVC's internals, which are not a public API. Each has a test."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from retiscreen.errors import RetiscreenError
from retiscreen.io.atomic import replacing

LOCK, CONFIG = "dvc.lock", ".dvc/config"
_SPARE_LOCK = ".dvc/tmp/dvc.lock.spare"


def init(root: Path) -> None:
    """Make the folder a git and a DVC repository that calls no one."""
    from dvc.repo import Repo
    from scmrepo.git import Git

    if not (root / ".git").exists():
        Git.init(str(root)).close()
    with _quiet(), Repo.init(str(root)) as repo, repo.config.edit() as config:
        config["core"].update(analytics=False, check_update=False)


def is_current(root: Path, stage: str) -> bool:
    """If it is not, its outputs are made safe to write to, as they may be links into DVC's cache."""
    with _repository(root) as repo, repo.lock:
        found = repo.stage.get_target(stage)
        if not found.changed():
            return True
        found.unprotect_outs()
        return False


def record(root: Path, stage: str) -> None:
    """Enter a stage in dvc.lock as done. A spare of that file is kept meanwhile."""
    with _repository(root) as repo:
        if (root / LOCK).exists():
            with replacing(root / _SPARE_LOCK) as scratch:
                shutil.copyfile(root / LOCK, scratch)
        repo.commit(f"dvc.yaml:{stage}", force=True, relink=False)
    (root / _SPARE_LOCK).unlink(missing_ok=True)


def outputs_as_recorded(root: Path, stage: str) -> list[str]:
    """The paths of those that are as dvc.lock has them."""
    with _repository(root) as repo:
        return [out.def_path for out in repo.stage.get_target(stage).outs if not out.workspace_status()]


def check_remote(root: Path) -> bool:
    """Whether there is a default remote. One in S3 that cannot be used is an error."""
    with _repository(root) as repo:
        if not repo.config["core"].get("remote"):
            return False
        remote = repo.cloud.get_remote()
        url = repo.config["remote"][remote.name]["url"]
        if url.startswith("s3://"):
            bucket, _, prefix = f"{remote.path.rstrip('/')}/".partition("/")
            try:
                remote.fs.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
            except Exception as error:  # s3fs raises OSError, or whatever botocore did
                raise RetiscreenError(f"DVC remote {url} cannot be used: {error}") from None
        return True


def push(root: Path, stages: Iterable[str]) -> None:
    with _repository(root) as repo:
        repo.push([f"dvc.yaml:{stage}" for stage in stages])


@contextmanager
def _repository(root: Path) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    _mend(root)
    try:
        with _quiet(), chdir(root), Repo() as repo:
            yield repo
    except DvcException as error:
        raise RetiscreenError(f"DVC: {' '.join(str(error).split())}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """For use after DVC is imported, since that sets its own level."""
    logger = logging.getLogger("dvc")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


def _mend(root: Path) -> None:
    """DVC rewrites two files in place, so a kill or a full disk can leave either cut."""
    if (root / _SPARE_LOCK).exists():
        (root / _SPARE_LOCK).replace(root / LOCK)
    in_use = root / ".dvc/tmp/rwlock"
    if in_use.exists():
        with FileLock(in_use.with_suffix(".lock")):
            try:
                json.loads(in_use.read_bytes())
            except ValueError:
                in_use.unlink()
