"""From a trained network to a bundle that can make decisions."""

from pathlib import Path
from typing import Any, NamedTuple

from retiscreen.data.crop_set import CropSet
from retiscreen.data.splits import are_of_few_patients
from retiscreen.evaluation.calibration import fit_decisions
from retiscreen.evaluation.card import card
from retiscreen.evaluation.known_images import digests_of, without_trained
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.gradability.fit import fit_gate
from retiscreen.io.bundle import CARD, Bundle
from retiscreen.io.destination import Folder
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader, ReaderOf


class Calibrated(NamedTuple):
    bundle: Bundle[Description]
    scores: Scores
    """Of the images that it was calibrated on."""


def finish_bundle(
    network: Path,
    crops: CropSet,
    settings: CalibrateSettings,
    out: Path,
    parent: Bundle[Description] | None = None,
    reader_of: ReaderOf = Reader,
) -> Scores:
    """Returns the scores of the validation images. `parent` is the whole model that training began with, if any."""
    trained = Bundle.load(network, Description)
    trained_on = digests_of(crops.of("train").usable().rows, parent.description.trained_on if parent else None)
    description = trained.description.model_copy(update={"trained_on": trained_on})
    crops = without_trained(crops.of("train", "val"), description)
    lineage = {"started_from": parent.version if parent else None}
    bundle, scores = calibrated(
        Bundle(description, trained.weights), crops.of("train"), crops.of("val"), settings, lineage, reader_of
    )
    bundle.save(out)
    Folder(out).put(CARD, card(bundle.description, crops.rows))
    return scores


def calibrated(
    model: Bundle[Description],
    typical: CropSet,
    graded: CropSet,
    settings: CalibrateSettings,
    lineage: dict[str, Any],
    reader_of: ReaderOf = Reader,
) -> Calibrated:
    """The gate is fitted on `typical`, and the probabilities and thresholds on `graded`. `lineage` holds changes."""
    gated = model.description.model_copy(update={"gate": fit_gate(Reader(model, outlines=False), typical)})
    scores = Scores.of(reader_of(Bundle(gated, model.weights)), graded)
    rows = graded.usable().rows
    parameters = gated.lineage.parameters | {"calibrate": settings.model_dump()}
    decisions = fit_decisions(scores.beside(rows), settings, gated.learned_grades)
    curves = gated.lineage.curves
    if are_of_few_patients(rows):
        decisions = decisions.without_figures()
        curves = [{name: value for name, value in epoch.items() if name != "val_auroc"} for epoch in curves]
    changes = {
        "format": Description.model_fields["format"].default,
        "lineage": gated.lineage.model_copy(update=lineage | {"parameters": parameters, "curves": curves}),
        "decisions": decisions,
        "calibrated_on": digests_of(rows),
    }
    return Calibrated(Bundle(gated.model_copy(update=changes), model.weights), scores)
