"""Stamp each stage with what DVC cannot follow, and stop now for whatever is in a later stage's way."""

from components.storage import Storage
from components.workspace.folder import Workspace
from components.workspace.results import Stamps
from components.workspace.stage_files import StageFiles
from components.workspace.stamps import stamp_of
from retiscreen.io.destination import Folder
from retiscreen.io.memo import Memo


def fingerprint(workspace: Workspace) -> Stamps:
    settings = workspace.settings(workspace.pipeline)
    storage = Storage(workspace.root)
    memo = Memo(workspace.scratch / "named.json")
    for stage in workspace.pipeline.stages[1:]:
        StageFiles(workspace, stage).check()
        if stage.preflight:
            stage.preflight(workspace)
        Folder(workspace.results).put(Stamps.path_of(stage.name), stamp_of(stage, settings, storage, memo))
    memo.save()
    return Stamps(workspace.results)
