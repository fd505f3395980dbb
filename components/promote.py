"""Make the model the champion, if it clears the floors and is no worse than the present one."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from components.storage import Storage
from components.storage.registry import ModelRegistry
from components.storage.s3 import WriteConflict
from components.workspace.folder import Workspace
from components.workspace.results import Crops, Evaluation, Model, Promotion, Verdict
from components.workspace.stage import Component
from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.assess import decided_scores, read_scores
from retiscreen.evaluation.drift import Reference
from retiscreen.evaluation.gate import behind, below_floors
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.evaluation.summary import compare
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.description import Description
from retiscreen.prediction.predictor import Predictor
from retiscreen.progress import log

_RESAMPLES = 2000


@Component
def promote(
    workspace: Workspace, settings: PromoteSettings, crops: Crops, model: Model, evaluation: Evaluation
) -> Promotion:
    store, bundle, figures = (
        ModelRegistry.of(workspace),
        Bundle.load(model.folder, Description),
        evaluation.metrics()["val"],
    )
    validation = CropSet.open(crops.folder)
    scores = read_scores(evaluation.folder, validation).query("split == 'val' and status != 'excluded'")
    validation = CropSet(validation.folder, validation.rows.loc[scores.index])
    reasons: list[str] = []
    # A promotion that loses a race is judged again, against the winner.
    while not reasons and (current := store.pointer())[0].champion != bundle.version:
        pointer, seen = current
        reasons = below_floors(figures, bundle.description, settings)
        if bundle.version in pointer.withdrawn:
            reasons.append("This version was rolled back")
        if pointer.champion and not reasons:
            theirs = _scores_of(Predictor(store.bundle(pointer.champion)), validation, bundle, workspace)
            reasons = behind(compare(scores, theirs, _RESAMPLES), settings)
        if not reasons:
            store.add(bundle.version, model.folder, Reference.of(scores, figures["auroc"]))
            with suppress(WriteConflict):
                store.move(pointer.moved(bundle.version, "promoted"), seen)
                break
    promotion, verdict = Promotion(workspace.results), Verdict(version=bundle.version, refused=reasons)
    promotion.record.write_text(verdict.model_dump_json(indent=1) + "\n")
    (log.warning if reasons else log.info)("%s", verdict)
    return promotion


def _scores_of(champion: Predictor, crops: CropSet, ours: Bundle[Description], workspace: Workspace) -> pd.DataFrame:
    if champion.size == ours.description.preprocessing.size:
        return decided_scores(champion, crops)
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        return decided_scores(champion, crops.at_size(champion.size, Storage(workspace.root), Path(folder)))
