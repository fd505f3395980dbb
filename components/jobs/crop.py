"""Cropping any photographs, to a folder or to S3."""

import posixpath

import pandas as pd

from components.storage import Storage
from components.storage.destination import destination_at
from components.workspace.code_version import module_version
from retiscreen.data.crop_files import CropJob
from retiscreen.io.inputs import find_inputs
from retiscreen.io.journal import Journal


def crop(roots: list[str], out: str, size: int, workers: int | None) -> pd.DataFrame:
    storage = Storage()
    destination = destination_at(out)
    # A job that was killed has no table yet to tell its crops from photographs.
    own = [posixpath.join(destination.url, name) for name in Journal(destination).files]
    job = CropJob(find_inputs(storage, roots, own), storage, size, module_version(CropJob.__module__), workers)
    return job.run(destination, "crop")
