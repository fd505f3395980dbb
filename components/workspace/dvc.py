"""All that Retiscreen asks of DVC's internals, which are not a public API. Each has a test."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from components.workspace.params import read_yaml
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


def commit_first(root: Path, names: Iterable[str]) -> None:
    """For a git repository that `init` made, since `dvc exp run` needs a commit. It works without git's program."""
    from dulwich import porcelain

    author = b"Retiscreen <>"
    porcelain.add(str(root), [str(root / name) for name in [*names, CONFIG, ".dvc/.gitignore", ".dvcignore"]])
    porcelain.commit(str(root), b"Make a workspace", author=author, committer=author, no_verify=True, sign=False)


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


def ran_with(root: Path, stage: str, dependency: str) -> bool:
    """Whether dvc.lock has the stage as run with that file as it now is. It takes no lock, so a stage may ask."""
    if not (root / LOCK).exists() or not (root / LOCK).stat().st_size:
        return False
    recorded = read_yaml(root / LOCK).get("stages", {}).get(stage, {}).get("deps", ())
    md5 = hashlib.md5((root / dependency).read_bytes(), usedforsecurity=False).hexdigest()
    return any(entry["path"] == dependency and entry.get("md5") == md5 for entry in recorded)


def check_readable(root: Path) -> str:
    """It first mends what a kill may have left."""
    with _repository(root) as repo:
        return f"{len(repo.index.stages)} stages"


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
