"""train-flow: from graded photographs to a checked model and its masks."""

from prefect import flow
from prefect.artifacts import create_table_artifact
from prefect.states import Completed, State

from components.calibrate import calibrate
from components.download import download
from components.evaluate import evaluate
from components.export_masks import export_masks
from components.fingerprint import fingerprint
from components.preprocess import preprocess
from components.promote import promote
from components.split import split
from components.train import train
from components.workspace.folder import Workspace
from components.workspace.push import can_push, push_run
from flows.runtime.logs import relayed_logs
from flows.train_stage import trained_by
from retiscreen.progress import log
from retiscreen.reporting.phrases import headline_rows, lesion_line


@flow(name="train-flow")
def train_flow(workspace: str = ".", push: bool = False, train_on: str | None = None) -> State[None]:
    """Bring a workspace up to date. Stages whose inputs have not changed are skipped.

    Args:
        workspace: A folder that the worker can see.
        push: Push the data, the model, the metrics and dvc.lock, if the workspace has a DVC remote.
        train_on: A deployment of train-stage, to which training alone is sent.
    """
    here = Workspace.open(workspace)
    with here.locked(), relayed_logs():
        fingerprint(here)
        settings, push = here.settings(), push and can_push(here)
        images = download(here, settings.download)
        splits = split(here, settings.split, images)
        crops = preprocess(here, settings.preprocess, splits)
        training = (trained_by(train_on) if train_on else train)(here, settings.train, crops)
        model = calibrate(here, settings.calibrate, crops, training)
        evaluation = evaluate(here, settings.evaluate, crops, model)
        promotion = promote(here, settings.promote, crops, model, evaluation)
        masks = export_masks(here, settings.export_masks, splits, model, promotion)
        verdict, metrics = promotion.verdict(), evaluation.metrics()
        if push:
            push_run(here, str(verdict))
        if not any(result.fresh for result in (splits, crops, training, model, evaluation, promotion, masks)):
            log.info(message := "Nothing new: every stage was up to date")
            return Completed(name="NothingNew", message=message)
    notes = [str(verdict), *([lesion_line(metrics["lesions"])] if "lesions" in metrics else [])]
    create_table_artifact(headline_rows(metrics), key="figures", description="\n\n".join(notes))
    return Completed(name="Refused" if verdict.refused else "Completed", message=str(verdict))
