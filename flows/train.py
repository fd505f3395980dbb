"""train-flow: from graded photographs to a checked model and its masks."""

import csv
from functools import partial

from prefect.states import State

from components.workspace.folder import Workspace
from components.workspace.pipelines import FUNDUS
from components.workspace.push import can_push, push_run
from components.workspace.results import Evaluation, Promotion, Training
from flows.runtime.artifacts import show_table
from flows.runtime.ending import conclude
from flows.runtime.runs import workspace_flow
from flows.runtime.tasks import run_stages
from flows.train_stage import sent_to


@workspace_flow("train-flow")
def train_flow(
    workspace: str = ".", push: bool = False, train_on: str | None = None, score_there: bool = False
) -> State[None]:
    """Bring a workspace up to date. Stages whose inputs have not changed are skipped.

    Args:
        workspace: A folder that the worker can see.
        push: Push the data, the model, the metrics and dvc.lock, if the workspace has a DVC remote.
        train_on: A deployment of train-stage, to which training is sent.
        score_there: Send it the four stages after training too, which score images.
    """
    here = Workspace.open(workspace, FUNDUS)
    with here.locks.run():
        push = push and can_push(here)
        results = run_stages(here, sent_to(train_on, score_there) if train_on else {})
        if push:
            push_run(here, str(Promotion(here.results).verdict()))
        return conclude(here, results, partial(_show, here))


def _show(workspace: Workspace, verdict: str) -> None:
    metrics = Evaluation(workspace.results).metrics()
    notes = [verdict, str(metrics.lesions)] if metrics.lesions else [verdict]
    show_table("figures", metrics.headlines(), "\n\n".join(notes))
    show_table("curves", list(csv.DictReader(Training(workspace.results).curves.read_text().splitlines())))
