"""A model's whole evaluation, as the files that hold it."""

import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.evaluation.curves import AXES, curves, disclosable_points
from retiscreen.evaluation.figures import Metrics
from retiscreen.evaluation.lesions import score_lesions
from retiscreen.evaluation.report import report_page
from retiscreen.evaluation.scores import Scores
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.evaluation.subgroups import check_named, disclosable
from retiscreen.evaluation.summary import compare, summarise, with_decisions
from retiscreen.io.files import Files
from retiscreen.io.sheets import EXTRA
from retiscreen.io.tables import sheet_bytes, table_bytes
from retiscreen.prediction.decisions import GRADE_COLUMNS
from retiscreen.prediction.predictor import Predictor

METRICS, REPORT, SCORES = "metrics.json", "report.html", "scores.csv"
PLOTS = {name: f"plots/{name}.csv" for name in AXES}
FILES = [SCORES, *PLOTS.values(), REPORT, METRICS]
_SHOWN = ["image", "patient", "eye", "split", "grade", "status", "probability", "referred", "marked"]
_SHOWN += ["probability_both_eyes", "referred_both_eyes", "reason", "predicted_grade", *GRADE_COLUMNS]
_SHOWN += ["referable", "corrected"]


def decided(predictor: Predictor, crops: CropSet, scores: Scores | None = None) -> pd.DataFrame:
    """The rows with the model's decisions. `scores` spares scoring them again."""
    scores = scores or Scores.of(predictor.reader, crops)
    return with_decisions(scores.beside(crops.rows, predictor.decisions.mask_level), predictor.decisions)


def assess(
    predictor: Predictor,
    crops: CropSet,
    scores: pd.DataFrame,
    settings: EvaluateSettings,
    files: Files,
    rival: pd.DataFrame | None = None,
    shows_verdict: bool = False,
) -> dict[str, bytes]:
    """`FILES`, from the val and test rows of `crops` as `decided` gives them, and likewise a rival's."""
    check_named(scores, settings.subgroups)
    by_split = {split: rows for split in ("val", "test") if len(rows := scores[scores["split"] == split])}
    splits = {split: summarise(rows, predictor.decisions, settings.resamples) for split, rows in by_split.items()}
    if rival is not None:
        for name, split in splits.items():
            split.minus_rival = compare(by_split[name], rival, settings.resamples)
    metrics = Metrics.model_validate(splits)
    if settings.lesions:
        metrics.lesions = score_lesions(predictor, files, settings.lesions, settings.resamples)
    plots = curves(by_split)
    report = report_page(metrics, plots, scores, crops, predictor, shows_verdict)

    # The report and the scores stay in the workspace. The rest goes to git.
    for split in metrics.splits.values():
        split.subgroups = disclosable(split.subgroups, settings.subgroups, split.patients)
    return {
        SCORES: sheet_bytes(_for_people(scores)),
        **{PLOTS[name]: table_bytes(disclosable_points(points)) for name, points in plots.items()},
        REPORT: report,
        METRICS: f"{metrics.model_dump_json(indent=1, exclude_unset=True)}\n".encode(),
    }


def _for_people(scores: pd.DataFrame) -> pd.DataFrame:
    table = scores.filter([*_SHOWN, *(column for column in scores if str(column).startswith(EXTRA))])
    verdicts = table.filter(like="referred").astype(object).mask(scores["logit"].isna(), axis=0)
    return table.assign(**verdicts)
