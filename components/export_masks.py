"""Write one split's predictions and masks to masks/, and publish them if the model is the champion."""

from components.storage import Storage
from components.workspace.code_version import module_version
from components.workspace.folder import Workspace
from components.workspace.promotion import publish_masks
from components.workspace.readings import keeping_reader
from components.workspace.results import Masks, Model, Splits
from retiscreen.io.destination import Folder
from retiscreen.io.inputs import Input
from retiscreen.io.tables import read_table
from retiscreen.prediction.job import PhotographJob
from retiscreen.prediction.predictor import Predictor
from retiscreen.prediction.settings import ExportSettings

_JOB = "export_masks"


def export_masks(workspace: Workspace, settings: ExportSettings, splits: Splits, model: Model) -> Masks:
    masks = Masks(workspace.results)
    rows = read_table(splits.table).query("split == @settings.split")
    inputs = {Input(row.image, row.location): row.digest for row in rows.itertuples()}
    code_version = module_version(PhotographJob.__module__)
    predictor = Predictor.load(model.folder, reader_of=keeping_reader(workspace))
    job = PhotographJob(predictor, inputs, Storage(workspace.root), code_version)
    table = job.run(Folder(masks.folder), _JOB, only_these=True)
    return publish_masks(workspace, job.model_version, f"{len(table)} images of the {settings.split} split")
