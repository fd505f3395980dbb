"""Scoring any photographs, to a folder or to S3."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from components.jobs.models import open_model
from components.storage import Storage
from components.storage.destination import destination_at
from components.workspace.code_version import module_version
from retiscreen.data.patient_lookup import Patients, PatientsFrom, find_patients
from retiscreen.io.destination import Destination
from retiscreen.io.files import Files
from retiscreen.io.inputs import Input, find_inputs, versions_of
from retiscreen.io.predictions import TABLE, WORKLIST, recognise_worklist
from retiscreen.prediction.description import Description
from retiscreen.prediction.predictor import Predictor
from retiscreen.review.job import ReviewJob
from retiscreen.review.visits import with_absent
from retiscreen.review.worklist import Worklist


class Predicted(NamedTuple):
    rows: pd.DataFrame
    patients: pd.DataFrame


class _PredictJob(ReviewJob):
    """It ends with the worklist, which is made anew from all the rows each time."""

    extras = WORKLIST
    worklist: Worklist

    def __init__(self, predictor: Predictor, inputs: Mapping[Input, str], files: Files, patients: Patients) -> None:
        super().__init__(predictor, inputs, files, module_version(ReviewJob.__module__))
        self._patients = patients

    def extra_files(self, table: pd.DataFrame) -> dict[str, bytes]:
        photographs = with_absent(table.join(self._patients.photographs, on="image"), self._patients.absent)
        self.worklist = Worklist(photographs.assign(threshold=self._predictor.patient_threshold))
        return self.worklist.files(self._files, {self.model_version: self._predictor.bundle.description.cautions()})

    def recognise(self, destination: Destination) -> list[str]:
        names = super().recognise(destination)
        return [*names, *recognise_worklist(destination)] if TABLE in names else names


def predict(
    roots: list[str],
    model: str,
    out: str,
    high_specificity: bool,
    table: str | None = None,
    patients_from: PatientsFrom = "names",
) -> Predicted:
    storage = Storage()
    destination = destination_at(out)
    predictor = Predictor(open_model(model, Description), high_specificity)
    found = find_inputs(storage, roots)
    locations = [item.location for item in found]
    patients = find_patients(storage, locations, table, patients_from)
    inputs = dict(zip(found, versions_of(locations, storage), strict=True))
    job = _PredictJob(predictor, inputs, storage, patients)
    rows = job.run(destination, "predict")
    return Predicted(rows, job.worklist.patients)
