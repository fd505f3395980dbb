"""What makes a function both a Prefect task and a DVC stage."""

import logging
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_type_hints

from components.results import Result
from components.workspace import Workspace, quieten_dvc
from retiscreen.errors import RetiscreenError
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
        from prefect import get_run_logger, task
        from prefect.cache_policies import NO_CACHE

        @task(name=self.name, cache_policy=NO_CACHE)
        @wraps(self.work)
        def run(workspace: Workspace, *args: P.args, **kwargs: P.kwargs) -> R:
            relay = _Relay(get_run_logger())
            log.addHandler(relay)
            log.setLevel(logging.INFO)
            log.propagate = False
            try:
                return self._unless_current(workspace, lambda: self.work(workspace, *args, **kwargs))
            finally:
                log.removeHandler(relay)

        return run(workspace, *args, **kwargs)

    def run_alone(self, workspace: Workspace) -> R:
        """Run as `dvc repro` does, with the settings and the earlier results that the workspace holds."""
        sections: dict[type, object] = {type(section): section for _, section in workspace.settings()}
        known = {Workspace: workspace, **sections}
        work: Callable[..., R] = self.work
        return work(*(known.get(kind) or kind(workspace.results) for kind in self.inputs.values()))

    def _unless_current(self, workspace: Workspace, work: Callable[[], R]) -> R:
        with _repository(workspace) as repo, repo.lock:
            stage = repo.stage.get_target(self.name)
            if not stage.changed():
                log.info("%s: up to date", self.name)
                return self.result(workspace.results)
            log.info("%s: running", self.name)
            stage.remove_outs()
        result = work()
        with _repository(workspace) as repo:
            repo.commit(f"dvc.yaml:{self.name}", force=True, relink=False)
        return result


@contextmanager
def _repository(workspace: Workspace) -> Iterator[Any]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    quieten_dvc()
    try:
        with chdir(workspace.root), Repo() as repo:
            yield repo
    except DvcException as error:
        raise RetiscreenError(f"DVC: {' '.join(str(error).split())}") from error


class _Relay(logging.Handler):
    def __init__(self, to: "logging.Logger | logging.LoggerAdapter[logging.Logger]") -> None:
        super().__init__()
        self._to = to

    def emit(self, record: logging.LogRecord) -> None:
        self._to.log(record.levelno, "%s", record.getMessage())
