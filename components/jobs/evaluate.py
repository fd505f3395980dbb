"""Measuring a model on any graded photographs, to a folder or to S3."""

from components.jobs.models import crops_beside, open_model
from components.storage import Storage
from components.storage.destination import destination_at
from retiscreen.data.settings import DownloadSettings
from retiscreen.evaluation.assess import FILES, METRICS
from retiscreen.evaluation.external import assess_table, recognise
from retiscreen.evaluation.figures import Metrics
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.io.output import Output
from retiscreen.prediction.description import Description
from retiscreen.prediction.predictor import Predictor


def evaluate(
    model: str, sources: DownloadSettings, settings: EvaluateSettings, out: str, against: str | None
) -> Metrics:
    destination = destination_at(out)
    predictor = Predictor(open_model(model, Description))
    rival = Predictor(open_model(against, Description)) if against else None
    originals = {predictor: crops_beside(model)} | ({rival: crops_beside(against)} if rival and against else {})
    with destination.reserved():
        output = Output(destination, "evaluate --out", recognise)
        output.check(FILES)
        files = assess_table(predictor, sources, settings, Storage(), rival, originals)
        output.delete([METRICS])  # It is written last, so that its presence means that the rest belongs with it.
        output.write(files)
    return Metrics.model_validate_json(files[METRICS])
