"""A pipeline's stages as Prefect tasks, which share dvc.lock with `dvc repro`."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, State

from components.workspace import dvc
from components.workspace.folder import Workspace
from components.workspace.migration import migrate
from components.workspace.pipeline import Placement, Result, Stage
from components.workspace.stage import run_stage
from flows.runtime.logs import cells_withheld
from retiscreen.engine.allocator import keep_freed_memory
from retiscreen.progress import log

Runner = Callable[[Workspace, str], Result]


def run_stages(workspace: Workspace, runners: Mapping[str, Runner] | None = None) -> list[Result]:
    """For the holder of the workspace's lock. `runners` get some stages done on other machines, by name."""
    keep_freed_memory()
    migrate(workspace)
    here = partial(run_stage, given=[Placement.ELSEWHERE if runners else Placement.HERE])
    states: dict[type[Result], State[Any]] = {}
    results = []
    for stage in workspace.pipeline.stages:
        runner = (runners or {}).get(stage.name, here)
        # Prefect draws its graph from the states that each task is handed.
        needs = [states[out.owner] for out in stage.needs]
        states[stage.result] = _as_task(workspace, stage, runner)(*needs, return_state=True)
        results.append(cast(Result, states[stage.result].result()))
    return results


def _as_task(workspace: Workspace, stage: Stage, runner: Runner) -> Task[..., Any]:
    """It is skipped if DVC finds the stage current, and recorded with DVC once it has finished."""

    @task(name=stage.name, task_run_name=stage.name, cache_policy=NO_CACHE)
    def run(*needs: Result) -> Result | State[Result]:
        if dvc.is_current(workspace.root, stage.name):
            log.info("%s: up to date", stage.name)
            return Completed(name="Skipped", message="Up to date", data=stage.result(workspace.results, fresh=False))
        log.info("%s: running", stage.name)
        with cells_withheld(workspace.scratch) if stage.quotes_tables else nullcontext():
            runner(workspace, stage.name)
        dvc.record(workspace.root, stage.name)
        return stage.result(workspace.results, fresh=not stage.always)

    return run
