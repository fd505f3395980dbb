"""Whether a run would work here: the first stage's checks, all made even if one fails."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from components.workspace import dvc, machine, preflight
from components.workspace.folder import Workspace
from components.workspace.pipeline import Check
from components.workspace.push import can_push
from components.workspace.stage_files import StageFiles
from retiscreen.errors import RetiscreenError


class Finding(NamedTuple):
    check: str
    passed: bool
    text: str


def examine(workspace: Workspace) -> Iterator[Finding]:
    """It stops at once for invalid settings, since every check reads them."""
    workspace.settings(workspace.pipeline)
    checks: dict[str, Check] = {
        "permissions": machine.permissions,
        "DVC": partial(_alone, _dvc),
        "outputs": partial(_alone, _outputs),
        "named files": _named_files,
    }
    for stage in workspace.pipeline.stages:
        checks |= {**stage.inputs, **stage.machine, **stage.places}
    if "GPU memory" in checks:  # It would take that memory from a run that is at work.
        checks["GPU memory"] = partial(_alone, checks["GPU memory"])
    checks |= {"DVC remote": partial(_alone, _remote)}
    for name, check in checks.items():
        try:
            yield Finding(name, True, check(workspace))
        except (RetiscreenError, OSError) as error:
            yield Finding(name, False, " ".join(str(error).splitlines()))


def _alone(check: Check, workspace: Workspace) -> str:
    """For a check that may mend the workspace's records, or get in a run's way."""
    with workspace.locks.run():
        return check(workspace)


def _dvc(workspace: Workspace) -> str:
    return dvc.check_readable(workspace.root)


def _outputs(workspace: Workspace) -> str:
    for stage in workspace.pipeline.stages:
        StageFiles(workspace, stage).check()
    return "none of your files is in a stage's way"


def _named_files(workspace: Workspace) -> str:
    keys = dict.fromkeys(key for stage in workspace.pipeline.stages for key in stage.reads)
    return preflight.found(workspace, [place for place in map(workspace.setting, keys) if place])


def _remote(workspace: Workspace) -> str:
    return "it can be used" if can_push(workspace) else "none is set"
