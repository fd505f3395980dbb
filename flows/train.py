"""train-flow: from graded photographs to a checked model and its masks."""

from prefect import flow
from prefect.artifacts import create_table_artifact
from prefect.states import Completed, State

from components.workspace.folder import Workspace
from components.workspace.pipelines import FUNDUS
from components.workspace.push import can_push, push_run
from components.workspace.results import Evaluation, Promotion
from components.workspace.standing import outcome
from flows.runtime.logs import relayed_logs
from flows.runtime.tasks import run_stages
from flows.train_stage import sent_to
from retiscreen.progress import log


@flow(name="train-flow")
def train_flow(workspace: str = ".", push: bool = False, train_on: str | None = None) -> State[None]:
    """Bring a workspace up to date. Stages whose inputs have not changed are skipped.

    Args:
        workspace: A folder that the worker can see.
        push: Push the data, the model, the metrics and dvc.lock, if the workspace has a DVC remote.
        train_on: A deployment of train-stage, to which training alone is sent.
    """
    here = Workspace.open(workspace, FUNDUS)
    with here.locks.run(), relayed_logs():
        push = push and can_push(here)
        results = run_stages(here, {"train": sent_to(train_on)} if train_on else {})
        verdict = Promotion(here.results).verdict()
        if push:
            push_run(here, str(verdict))
        if not any(result.fresh for result in results):
            log.info("Nothing new: every stage was up to date")
            return Completed(name="NothingNew", message=f"Nothing new: every stage was up to date. {outcome(here)}")
        metrics = Evaluation(here.results).metrics()
        message = outcome(here)
    notes = [message, str(metrics.lesions)] if metrics.lesions else [message]
    create_table_artifact(metrics.headlines(), key="figures", description="\n\n".join(notes))
    return Completed(name="Refused" if verdict.refused else "Completed", message=message)
