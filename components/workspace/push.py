"""Pushing a run, so that another machine can reproduce it: data and model by DVC, dvc.lock and metrics by git."""

import os
import re
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from components.workspace import dvc, params
from components.workspace.folder import Workspace
from components.workspace.held_back import WHY, is_held_back
from components.workspace.templates import DVC_YAML, GITIGNORE, PREFECT_YAML
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log

BRANCH = "retiscreen-runs"
_REF = f"refs/heads/{BRANCH}"
_SET_UP = [params.FILE, DVC_YAML, dvc.LOCK, PREFECT_YAML, GITIGNORE, dvc.CONFIG, ".dvc/.gitignore"]
_SECRET = re.compile(r"(?m)^\s*\w*(secret|password|passphrase|token|_key|connection_string)\w*\s*=|://\S+:\S+@")
_AUTHOR = {
    "GIT_AUTHOR_NAME": "Retiscreen",
    "GIT_AUTHOR_EMAIL": "",
    "GIT_COMMITTER_NAME": "Retiscreen",
    "GIT_COMMITTER_EMAIL": "",
}


def can_push(workspace: Workspace) -> bool:
    """Whether there is a DVC remote. One that cannot be used fails here, before any training."""
    has_secret = _SECRET.search((workspace.root / dvc.CONFIG).read_text())
    if has_secret:
        raise RetiscreenError(
            f"{dvc.CONFIG} holds a secret and would be pushed: set it with `dvc remote modify --local`"
        )
    if not dvc.check_remote(workspace.root):
        log.warning("Nothing will be pushed, since the workspace has no default DVC remote")
        return False
    if "origin" in _git(workspace.root, "remote").split():
        _git(workspace.root, "ls-remote", "origin", _REF)
    return True


def push_run(workspace: Workspace, message: str) -> None:
    """The branch holds the records of runs alone, so the user's own branch, index and other files are left be."""
    if is_held_back(workspace.root):
        message = WHY
    with TemporaryDirectory(dir=workspace.scratch) as scratch:
        git = partial(_git, workspace.root, GIT_INDEX_FILE=f"{scratch}/index", **_AUTHOR)
        git("add", "--force", "--", *_recorded(workspace))
        tree = git("write-tree")
        has_origin = "origin" in git("remote").split()
        if not has_origin:
            tip = git("for-each-ref", "--format=%(objectname)", _REF)
        elif tip := git("ls-remote", "origin", _REF).partition("\t")[0]:
            git("fetch", "--quiet", "origin", _REF)
        # Also with nothing new: the remote may be.
        dvc.push(workspace.root, params.read_yaml(workspace.root / DVC_YAML)["stages"])
        if tip and git("rev-parse", f"{tip}^{{tree}}") == tree:
            return
        parents = ("-p", tip) if tip else ()
        commit = git("commit-tree", tree, "-m", message, *parents)
        if has_origin:
            git("push", "--quiet", "origin", f"{commit}:{_REF}")
        else:
            git("update-ref", _REF, commit)
    log.info("Pushed to the DVC remote, and recorded on branch %s%s", BRANCH, " of origin" if has_origin else "")


def _recorded(workspace: Workspace) -> list[str]:
    """File by file, so that nothing else in their folders goes with them."""
    names = [name for name in _SET_UP if (workspace.root / name).exists()]
    if is_held_back(workspace.root):
        return names
    for out in (out for out in workspace.pipeline.outs() if out.git):
        top = workspace.root / out.path
        paths = (path.relative_to(workspace.root).as_posix() for path in (top, *top.rglob("*")) if path.is_file())
        names += [path for path in paths if out.beginning_of(path) is not None]
    return names


def _git(folder: Path, *arguments: str, **environment: str) -> str:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **environment}
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RetiscreenError(f"git {arguments[0]}: {' '.join(done.stderr.split())}")
    return done.stdout.strip()
