"""Running one stage. Prefect, DVC, Kubeflow, torchrun and `retiscreen arms` all come here."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import get_type_hints

from components.workspace.folder import Workspace
from components.workspace.migration import migrate
from components.workspace.pipeline import Placement, Result, Stage
from components.workspace.stage_files import StageFiles
from retiscreen.errors import RetiscreenError


def run_stage(workspace: Workspace, name: str, given: Iterable[object] = ()) -> Result:
    """For the holder of the workspace's lock. `given` are settings, results or a placement to use instead."""
    stage = workspace.pipeline.stage(name)
    with StageFiles(workspace, stage).rewriting():
        return call(workspace, stage, given)


def call(workspace: Workspace, stage: Stage, given: Iterable[object] = ()) -> Result:
    """The stage's function gets each argument by its type: the workspace, its settings, or a result that it needs."""
    work: Callable[..., Result] = resolve_name(f"{stage.module}:{stage.name}")
    settings = workspace.settings(workspace.pipeline)
    own_settings = [section for name, section in settings if name == stage.name]
    results = [out.owner(workspace.results) for out in stage.needs]
    by_type = {type(value): value for value in (workspace, Placement.UNKNOWN, *own_settings, *results, *given)}
    arguments = {name: by_type[kind] for name, kind in get_type_hints(work).items() if name != "return"}
    return work(**arguments)


def run_for_dvc(workspace: Workspace, name: str) -> None:
    """What a command in dvc.yaml does. DVC itself decides whether to run it, and records it."""
    names = [stage.name for stage in workspace.pipeline.stages]
    if name not in names:
        raise RetiscreenError(f"there is no stage {name!r}: this workspace has {', '.join(names)}")
    with workspace.locks.run():
        if added := migrate(workspace):
            raise RetiscreenError(f"dvc.yaml gained the stage {added[0]} after DVC had read it: run the command again")
        run_stage(workspace, name)
