"""train-flow: from graded photographs to a checked model and its masks."""

from prefect import flow
from prefect.artifacts import create_table_artifact

from components.calibrate import calibrate
from components.download import download
from components.evaluate import evaluate
from components.export_masks import export_masks
from components.fingerprint import fingerprint
from components.preprocess import preprocess
from components.split import split
from components.train import train
from components.workspace import Workspace
from retiscreen.evaluation.phrases import headline_rows, lesion_line


@flow(name="train-flow")
def train_flow(workspace: str = ".") -> None:
    """Bring a workspace up to date. Stages whose inputs have not changed are skipped."""
    here = Workspace.open(workspace)
    with here.locked():
        settings = here.settings()
        fingerprint(here)
        images = download(here, settings.download)
        splits = split(here, settings.split, images)
        crops = preprocess(here, settings.preprocess, splits)
        training = train(here, settings.train, crops)
        model = calibrate(here, settings.calibrate, crops, training)
        metrics = evaluate(here, settings.evaluate, crops, model).metrics()
        export_masks(here, settings.export_masks, splits, model)
    note = lesion_line(metrics["lesions"]) if "lesions" in metrics else None
    create_table_artifact(headline_rows(metrics), key="figures", description=note)
