"""From a trained network to a bundle that can make decisions."""

from pathlib import Path

from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.calibration import fit_decisions
from retiscreen.evaluation.card import write_card
from retiscreen.evaluation.scores import score
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader


def finish_bundle(network: Path, crops: CropSet, settings: CalibrateSettings, out: Path) -> None:
    trained = Bundle.load(network, Description)
    decisions = fit_decisions(score(Reader(trained), crops.of("val").usable()), settings)
    lineage = trained.description.lineage
    lineage = lineage.model_copy(update={"parameters": lineage.parameters | {"calibrate": settings.model_dump()}})
    description = trained.description.model_copy(update={"decisions": decisions, "lineage": lineage})
    Bundle(description, trained.weights).save(out)
    write_card(description, out)
