"""Stamp each stage with what DVC cannot follow, and stop now for whatever is in a later stage's way."""

from components.storage import Storage
from components.workspace import dvc, machine
from components.workspace.folder import Workspace
from components.workspace.pipeline import Placement, Stage
from components.workspace.results import Stamps
from components.workspace.stage_files import StageFiles
from components.workspace.stamps import stamp_of
from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Folder
from retiscreen.io.memo import Memo
from retiscreen.progress import log


def fingerprint(workspace: Workspace, placement: Placement) -> Stamps:
    settings = workspace.settings(workspace.pipeline)
    machine.permissions(workspace)
    storage = Storage(workspace.root)
    memo = Memo(workspace.scratch / "named.json")
    for stage in workspace.pipeline.stages[1:]:
        StageFiles(workspace, stage).check()
        for check in stage.places.values():
            check(workspace)
        if stage.preflight:
            stage.preflight(workspace)
        Folder(workspace.results).put(Stamps.path_of(stage.name), stamp_of(stage, settings, storage, memo))
    memo.save()
    # Last, since these may take seconds.
    for stage in workspace.pipeline.stages:
        if stage.machine and placement is not Placement.ELSEWHERE and is_due(workspace, stage):
            _check_machine(workspace, stage, placement)
    return Stamps(workspace.results)


def is_due(workspace: Workspace, stage: Stage) -> bool:
    """As far as can be told before the images are looked at."""
    has_outputs = all((workspace.results / out.path).exists() for out in stage.result.outs())
    return not (has_outputs and dvc.ran_with(workspace.root, stage.name, Stamps.path_of(stage.name)))


def _check_machine(workspace: Workspace, stage: Stage, placement: Placement) -> None:
    for check in stage.machine.values():
        try:
            check(workspace)
        except RetiscreenError as error:
            if placement is Placement.HERE:
                raise
            log.warning("The stage %s cannot run on this machine: %s", stage.name, error)
