"""Scoring any volumes, to a folder or to S3."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from components.storage import Storage
from components.storage.destination import Destination
from components.storage.publish import export_set
from components.storage.s3 import S3
from components.workspace.code_version import module_version
from retiscreen.errors import RetiscreenError, some_of
from retiscreen.oct.details import Details, key_of, read_details
from retiscreen.oct.output import Job
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.volumes import check_names, find_volumes
from retiscreen.progress import log


def predict_volumes(
    predictor: OctPredictor, roots: list[str], table: str | None, spacing_um: list[float] | None, out: str
) -> pd.DataFrame:
    storage, destination = Storage(), Destination.at(out)
    if inside := next((root for root in roots if destination.lies_in(Destination.at(root))), None):
        raise RetiscreenError(f"{out} lies in {inside}, where its masks would be taken for volumes")
    check_names(sources := [source for root in roots for source in find_volumes(storage, root)])
    details, code_version = read_details(storage, table), module_version("retiscreen.oct.output")
    if table and (unlisted := [source.name for source in sources if key_of(source.name) not in details]):
        log.warning("%s has no row for %s", table, some_of(unlisted))
    volumes = [(source, details.get(key_of(source.name), Details())) for source in sources]
    if not out.startswith(S3):
        return Job(predictor, storage, spacing_um, Path(destination.url)).write(volumes, code_version)
    destination.check()
    with TemporaryDirectory() as scratch:
        rows = Job(predictor, storage, spacing_um, Path(scratch)).write(volumes, code_version)
        export_set(destination, predictor.bundle.version, Path(scratch))
    return rows
