"""Scoring any photographs, to a folder or to S3."""

import pandas as pd

from components.jobs.models import open_model
from components.storage import Storage
from components.storage.destination import destination_at
from components.workspace.code_version import module_version
from retiscreen.io.inputs import find_inputs, versions_of
from retiscreen.prediction.description import Description
from retiscreen.prediction.job import PhotographJob
from retiscreen.prediction.predictor import Predictor


def predict(roots: list[str], model: str, out: str, high_specificity: bool) -> pd.DataFrame:
    storage = Storage()
    destination = destination_at(out)
    predictor = Predictor(open_model(model, Description), high_specificity)
    found = find_inputs(storage, roots)
    inputs = dict(zip(found, versions_of((item.location for item in found), storage), strict=True))
    return PhotographJob(predictor, inputs, storage, module_version(PhotographJob.__module__)).run(
        destination, "predict"
    )
