"""Scoring any volumes, to a folder or to S3."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from components.jobs.models import open_model
from components.storage import Storage
from components.storage.destination import destination_at
from components.storage.publish import export_set
from components.storage.published import published_by
from components.workspace.code_version import module_version
from retiscreen.errors import some_of
from retiscreen.io.destination import Folder
from retiscreen.oct.details import Details, key_of, read_details
from retiscreen.oct.job import VolumeJob
from retiscreen.oct.predictor import OctDescription, OctPredictor
from retiscreen.oct.sorting import sort_inputs
from retiscreen.oct.volumes import check_names
from retiscreen.progress import log

_JOB = "oct predict"


def predict_volumes(
    roots: list[str], model: str, table: str | None, spacing_um: list[float] | None, out: str
) -> pd.DataFrame:
    storage = Storage()
    destination = destination_at(out)
    predictor = OctPredictor(open_model(model, OctDescription))
    contents = sort_inputs(storage, roots)
    sources = contents.sources
    check_names(sources)
    details = read_details(storage, table)
    unlisted = [source.name for source in sources if key_of(source.name) not in details]
    if table and unlisted:
        log.warning("%s has no row for %s", table, some_of(unlisted))
    volumes = [(source, details.get(key_of(source.name), Details())) for source in sources]
    job = VolumeJob(predictor, volumes, storage, spacing_um, module_version(VolumeJob.__module__), contents.others)
    if isinstance(destination, Folder):
        return job.run(destination, _JOB)
    published = published_by(_JOB, destination)
    destination.check()
    with TemporaryDirectory() as scratch:
        rows = job.run(Folder(scratch), _JOB)
        export_set(published, job.model_version, Path(scratch))
    return rows
