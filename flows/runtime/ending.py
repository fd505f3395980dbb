"""How a run that trains a model ends."""

from collections.abc import Callable

from prefect.states import Completed, Failed, State

from components.workspace.folder import Workspace
from components.workspace.pipeline import Result
from components.workspace.results import Promotion
from components.workspace.standing import outcome
from flows.runtime.artifacts import show_text
from flows.runtime.local import REFUSED
from retiscreen.progress import log
from retiscreen.promotion.candidate import Verdict


def conclude(workspace: Workspace, results: list[Result], show_figures: Callable[[str], None]) -> State[None]:
    """`show_figures` is given the outcome, if any stage has run."""
    verdict = Promotion(workspace.results).verdict()
    message = outcome(workspace)
    if not any(result.fresh for result in results):
        log.info("Nothing new: every stage was up to date")
        return Completed(name="NothingNew", message=f"Nothing new: every stage was up to date. {message}")
    show_figures(message)
    show_text("verdict", message + _gaps(verdict))
    # Prefect colours a run by its state's type, whatever its name.
    return Failed(name=REFUSED, message=message) if verdict.refused else Completed(message=message)


def _gaps(verdict: Verdict) -> str:
    rows = [f"| {title} | {phrase} |" for title, phrase in verdict.gaps.phrases().items()] if verdict.gaps else []
    head = [f"| On validation | Minus model {verdict.champion}, with the 95% interval |", "| --- | --- |"]
    return "\n".join(["", "", *head, *rows]) if rows else ""
