"""From a trained network to a bundle that can make decisions."""

from pathlib import Path

from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.calibration import fit_decisions
from retiscreen.evaluation.card import write_card
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.evaluation.trained_on import digests_of
from retiscreen.gradability.fit import fit_gate
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader


def finish_bundle(network: Path, crops: CropSet, settings: CalibrateSettings, out: Path) -> Scores:
    """Returns the scores of the validation images."""
    trained = Bundle.load(network, Description)
    validation = crops.of("val")
    gate = fit_gate(Reader(trained), crops.of("train"))
    gated = Bundle(trained.description.model_copy(update={"gate": gate}), trained.weights)
    scores = Scores.of(Reader(gated), validation)
    lineage = trained.description.lineage
    learned_grades = bool(lineage.parameters["train"].get("ordinal", True))
    parameters = lineage.parameters | {"calibrate": settings.model_dump()}
    description = Description(
        architecture=trained.description.architecture,
        preprocessing=trained.description.preprocessing,
        lineage=lineage.model_copy(update={"parameters": parameters}),
        decisions=fit_decisions(scores.beside(validation.usable().rows), settings, learned_grades),
        gate=gate,
        trained_on=digests_of(crops.of("train").usable().rows),
    )
    Bundle(description, trained.weights).save(out)
    write_card(description, out)
    return scores
