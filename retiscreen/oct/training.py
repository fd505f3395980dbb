"""Training one arm."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from retiscreen import __version__
from retiscreen.engine.checkpoints import Checkpoints, folder_for, mark_finished
from retiscreen.engine.device import training_device, training_dtype
from retiscreen.engine.loop import Loop, Recipe
from retiscreen.engine.weights import packed
from retiscreen.io.bundle import Bundle, Lineage
from retiscreen.oct import arms, marks
from retiscreen.oct.batches import Batches
from retiscreen.oct.predictor import OctDescription, OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import Arm, TrainSettings
from retiscreen.oct.validation import scopes
from retiscreen.progress import log

_WEIGHT_DECAY, _CHECKPOINT_MINUTES, _CURVE_POINTS = 0.05, 10, 5
_SEMANTIC_THRESHOLD = 0.5  # its probability is a product of two bits, which is seldom much higher


def train_arm(
    prepared: Prepared, arm: Arm, settings: TrainSettings, code_version: str, checkpoints: Path
) -> Bundle[OctDescription]:
    device, inputs, data_hash = training_device(settings.device), prepared.cases.settings, prepared.digest()
    batches = Batches(prepared, settings.seed, with_truth=arm == "supervised", with_drawn=arm not in arms.PAPERS_ARMS)
    parameters = settings.model_dump(exclude={"arm", "compare"})
    described = inputs.model_dump(include={"grid", "vocabulary"})
    folder = folder_for(checkpoints / arm, {"data": data_hash, "code": code_version, **parameters, **described})
    torch.manual_seed(settings.seed)
    network = arms.build(arm, len(inputs.vocabulary.findings)).to(device)
    recipe = Recipe(settings.steps, "adamw", _WEIGHT_DECAY, True, training_dtype("auto", device), settings.seed)
    loop = Loop(
        network,
        dict.fromkeys(network.parameters(), settings.learning_rate),
        recipe,
        Checkpoints(folder, _CHECKPOINT_MINUTES),
    )
    pauses = (settings.steps * point // _CURVE_POINTS for point in range(_CURVE_POINTS))
    for means in loop.run(batches, partial(arms.objective, arm, network), f"Training {arm}", pauses):
        loop.notes.append({"step": loop.step, "loss": round(sum(means.values()), 5)})
    log.info("Trained %s: its loss fell from %.3f to %.3f", arm, loop.notes[0]["loss"], loop.notes[-1]["loss"])
    mark_finished(folder)
    training = prepared.cases.of("train")
    lineage = Lineage(
        parameters={"oct_train": parameters},
        data_hash=data_hash,
        images={"train": len(training), "val": len(prepared.cases.of("val"))},
        synthetic=all(case.details.synthetic for case in training),
        version=__version__,
        code_hash=code_version,
        curves=loop.notes,
        collapse="",
    )
    description = OctDescription(
        arm=arm,
        findings=list(inputs.vocabulary.findings),
        grid=inputs.grid,
        lineage=lineage,
        trained_on=sorted(map(prepared.volume_digest, training)),
    )
    weights = packed(loop.result)
    predictor = OctPredictor(Bundle(description, weights))
    threshold = _SEMANTIC_THRESHOLD if arm == "semantic" else _threshold(predictor, prepared)
    return Bundle(description.model_copy(update={"threshold": threshold}), weights)


def _threshold(predictor: OctPredictor, prepared: Prepared) -> float:
    """Fitted on whether each B-scan or volume that a validation report speaks of has any fluid."""
    scores, wet = [], []
    for case in prepared.cases.of("val"):
        numbers = np.array(prepared.numbers(case))
        for _, within, findings in scopes(case, numbers):
            bscans = (prepared.bscan(case, at, with_truth=False)[0] for at in np.flatnonzero(within).tolist())
            if within.any():
                scores.append(max(predictor.scores(predictor.probabilities(bscan)).max() for bscan in bscans))
                wet.append(bool(findings))
    if len(set(wet)) < 2:
        log.warning(
            "The validation reports lack wet or dry cases, so the threshold cannot weigh the one against the other"
        )
    return marks.fit_threshold(np.array(scores), np.array(wet, bool))
