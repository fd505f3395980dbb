"""A model's whole evaluation, written to a folder."""

from pathlib import Path

import pandas as pd

from retiscreen.data.crop_set import CropSet
from retiscreen.data.lesion_folders import read_outlined
from retiscreen.evaluation.curves import curves
from retiscreen.evaluation.lesions import LesionTally
from retiscreen.evaluation.report import write_report
from retiscreen.evaluation.scores import score
from retiscreen.evaluation.settings import EvaluateSettings
from retiscreen.evaluation.summary import compare, summarise, with_decisions
from retiscreen.io.files import Files
from retiscreen.io.sheets import EXTRA
from retiscreen.io.tables import read_table, write_json, write_sheet, write_table
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.phrases import Figures

METRICS, REPORT, _SCORES = "metrics.json", "report.html", "scores.csv"


def assess(
    predictor: Predictor,
    crops: CropSet,
    settings: EvaluateSettings,
    files: Files,
    out: Path,
    rival: tuple[Predictor, CropSet] | None = None,
) -> Figures:
    """Evaluate on the val and test rows. A rival comes with the same rows cropped to its own size."""
    lesions = score_lesions(predictor, files, settings.lesions, settings.resamples) if settings.lesions else None
    scores = decided_scores(predictor, crops)
    rival_scores = decided_scores(*rival) if rival else None
    by_split = {split: rows for split in ("val", "test") if len(rows := scores[scores["split"] == split])}
    metrics: Figures = {}
    for split, rows in by_split.items():
        metrics[split] = summarise(rows, predictor.decisions, settings.resamples)
        if rival_scores is not None:
            metrics[split]["minus_rival"] = compare(rows, rival_scores.loc[rows.index], settings.resamples)
    if lesions:
        metrics["lesions"] = lesions

    shown = ["image", "patient", "eye", "split", "grade", "status", "probability", "referred", "marked"]
    shown += ["probability_both_eyes", "referred_both_eyes", *(c for c in scores if str(c).startswith(EXTRA))]
    unscored = scores["logit"].isna()
    decided = scores.assign(
        **{
            name: scores[name].astype(object).mask(unscored)
            for name in shown
            if name.startswith("referred") and name in scores
        }
    )
    write_sheet(decided.filter(shown), out / _SCORES)
    plots = curves(by_split)
    for name, points in plots.items():
        write_table(points, out / "plots" / f"{name}.csv")
    write_report(out / REPORT, metrics, plots, scores, crops, predictor)
    write_json(metrics, out / METRICS)
    return metrics


def read_scores(folder: Path, crops: CropSet) -> pd.DataFrame:
    """The val and test rows with the `probability` and `referred` that `assess` wrote for them."""
    rows = crops.of("val", "test").rows
    written = read_table(folder / _SCORES).set_axis(rows.index)
    probability = written["probability"].replace("", "nan").astype(float)
    return rows.assign(probability=probability, referred=written["referred"] == "True")


def score_lesions(predictor: Predictor, files: Files, folder: str, resamples: int) -> Figures:
    tally = LesionTally(predictor.decisions.mask_level)
    for case in read_outlined(files, folder, predictor.size):
        reading = predictor.reader.read(case.crop)
        tally.add(case, reading.evidence, referred=predictor.decide(reading)[1] and not case.crop.refusal)
    return tally.figures(resamples)


def decided_scores(predictor: Predictor, crops: CropSet) -> pd.DataFrame:
    scores = score(predictor.reader, crops.of("val", "test"), predictor.decisions.mask_level)
    return with_decisions(scores, predictor.decisions)
