"""What makes a function both a Prefect task and a DVC stage."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, Generic, ParamSpec, Self, TypeVar, get_type_hints

from components.workspace.dvc import record, repository
from components.workspace.folder import Workspace
from components.workspace.results import Result
from retiscreen.progress import log

P = ParamSpec("P")
R = TypeVar("R", bound=Result)


class Component(Generic[P, R]):
    """Decorates a function named after its stage in dvc.yaml."""

    def __init__(self, work: Callable[Concatenate[Workspace, P], R]) -> None:
        self.work = work
        self.name = work.__name__
        self.inputs = get_type_hints(work)
        self.result: type[R] = self.inputs.pop("return")

    def __call__(self, workspace: Workspace, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run as a Prefect task: skipped if DVC finds the stage current, and recorded with DVC once it has finished."""
        # Imported here because `dvc repro` starts a process a stage, and Prefect takes longer to load than some run.
        from prefect import task
        from prefect.cache_policies import NO_CACHE

        @task(name=self.name, cache_policy=NO_CACHE)
        @wraps(self.work)
        def run(workspace: Workspace, *args: P.args, **kwargs: P.kwargs) -> R:
            with repository(workspace) as repo, repo.lock:
                stage = repo.stage.get_target(self.name)
                if not stage.changed():
                    log.info("%s: up to date", self.name)
                    return self.result(workspace.results, fresh=False)
                log.info("%s: running", self.name)
                stage.remove_outs()
            result = self.work(workspace, *args, **kwargs)
            record(workspace, self.name)
            return result

        return run(workspace, *args, **kwargs)

    def run_alone(self, workspace: Workspace) -> R:
        """Run as `dvc repro` does, with the settings and the earlier results that the workspace holds."""
        sections: dict[type, object] = {type(section): section for _, section in workspace.any_settings()}
        known = {Workspace: workspace, **sections}
        work: Callable[..., R] = self.work
        return work(*(known.get(kind) or kind(workspace.results) for kind in self.inputs.values()))

    def done_by(self, work: Callable[Concatenate[Workspace, P], R]) -> Self:
        """The same stage, with another way to get its work done."""
        other = copy.copy(self)
        other.work = work
        return other
