"""Pushing a run, so that another machine can reproduce it: data and model by DVC, dvc.lock and metrics by git."""

import os
import re
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from components.workspace.dvc import repository
from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from retiscreen.progress import log

BRANCH = "retiscreen-runs"
_REF = f"refs/heads/{BRANCH}"
_RECORD = ["params.yaml", "dvc.yaml", "dvc.lock", "prefect.yaml", ".gitignore", ".dvc/config", ".dvc/.gitignore"]
_RECORD += ["reports/metrics.json", "reports/promotion.json", "reports/plots", "training/curves.csv"]
_SECRET = re.compile(r"(?m)^\s*\w*(secret|password|passphrase|token|_key|connection_string)\w*\s*=|://\S+:\S+@")
_AUTHOR = {
    f"GIT_{who}_{what}": "Retiscreen" * (what == "NAME")
    for who in ("AUTHOR", "COMMITTER")
    for what in ("NAME", "EMAIL")
}


def can_push(workspace: Workspace) -> bool:
    """Whether there is a DVC remote. One that cannot be used fails here, before any training."""
    with repository(workspace) as repo:
        if not repo.config["core"].get("remote"):
            log.warning("Nothing will be pushed, since the workspace has no default DVC remote")
            return False
        if _SECRET.search((workspace.root / ".dvc/config").read_text()):
            raise RetiscreenError(
                ".dvc/config holds a secret and would be pushed: set it with `dvc remote modify --local`"
            )
        remote = repo.cloud.get_remote()
        if (url := repo.config["remote"][remote.name]["url"]).startswith("s3://"):
            try:
                remote.fs.fs.call_s3("head_bucket", Bucket=remote.path.partition("/")[0])
            except Exception as error:  # s3fs raises OSError, or whatever botocore did
                raise RetiscreenError(f"DVC remote {url} cannot be used: {error}") from None
    if "origin" in _git(workspace.root, "remote").split():
        _git(workspace.root, "ls-remote", "origin", _REF)
    return True


def push_run(workspace: Workspace, message: str) -> None:
    """The branch holds the records of runs alone, so the user's own branch, index and other files are left be."""
    with TemporaryDirectory(dir=workspace.scratch) as scratch:
        git = partial(_git, workspace.root, GIT_INDEX_FILE=f"{scratch}/index", **_AUTHOR)
        git("add", "--force", "--", *(name for name in _RECORD if (workspace.root / name).exists()))
        tree, has_origin = git("write-tree"), "origin" in git("remote").split()
        if not has_origin:
            tip = git("for-each-ref", "--format=%(objectname)", _REF)
        elif tip := git("ls-remote", "origin", _REF).partition("\t")[0]:
            git("fetch", "--quiet", "origin", _REF)
        # Also with nothing new: the remote may be.
        with repository(workspace) as repo:
            repo.push([f"dvc.yaml:{stage}" for stage in workspace.stages()])
        if tip and git("rev-parse", f"{tip}^{{tree}}") == tree:
            return
        commit = git("commit-tree", tree, "-m", message, *(("-p", tip) if tip else ()))
        git(*(("push", "--quiet", "origin", f"{commit}:{_REF}") if has_origin else ("update-ref", _REF, commit)))
    log.info("Pushed to the DVC remote, and recorded on branch %s%s", BRANCH, " of origin" * has_origin)


def _git(folder: Path, *arguments: str, **environment: str) -> str:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **environment}
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RetiscreenError(f"git {arguments[0]}: {' '.join(done.stderr.split())}")
    return done.stdout.strip()
