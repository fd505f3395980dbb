"""Fitting a model to a site, as a new bundle in a folder or in S3."""

from components.jobs.models import crops_beside, open_model
from components.storage import Storage
from components.storage.destination import destination_at
from components.workspace.params import checked
from retiscreen.data.settings import DownloadSettings
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.evaluation.site import Recalibration, recalibrate
from retiscreen.io.bundle import CARD, DESCRIPTION, WEIGHTS
from retiscreen.io.output import Output
from retiscreen.prediction.description import Description


def calibrate_for_site(model: str, sources: DownloadSettings, sensitivity: float | None, out: str) -> Recalibration:
    """With the settings that the model was calibrated with, but for any `sensitivity`."""
    destination = destination_at(out)
    bundle = open_model(model, Description)
    values = bundle.description.lineage.parameters.get("calibrate", {})
    settings = checked(values if sensitivity is None else values | {"sensitivity": sensitivity}, CalibrateSettings)
    with destination.reserved():
        output = Output(destination, "calibrate --out", lambda _: ())
        output.check([WEIGHTS, DESCRIPTION, CARD])
        result = recalibrate(bundle, sources, settings, Storage(), crops_beside(model))
        output.write(result.files)
    return result
