"""Whether new photographs score as the validation images did."""

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact, ks_2samp

from retiscreen.data.splits import are_of_few_patients
from retiscreen.evaluation.figures import RECALIBRATE
from retiscreen.evaluation.reference import Reference

WINDOW = 200
"""The fewest recent photographs to judge by, where there are that many."""
_CHANCE = 0.001  # low, since the test is made at every run and a patient's eyes are alike
_SCORE_GAP, _UNGRADABLE_GAP = 0.1, 0.02  # with many images, gaps that matter to no one are significant
_MOST_KEPT = 2000


def reference_of(rows: pd.DataFrame, auroc: float) -> Reference:
    if are_of_few_patients(rows):
        return Reference()
    graded = _probabilities(rows)
    kept = np.quantile(graded, np.linspace(0, 1, min(len(graded), _MOST_KEPT))) if len(graded) else graded
    return Reference(auroc=auroc, images=len(rows), not_graded=len(rows) - len(graded), probabilities=kept.tolist())


def drift(reference: Reference, rows: pd.DataFrame) -> list[str]:
    """A sentence for each way in which rows with a `status` and a `probability` differ from validation."""
    if not reference.images:
        return []
    found = []
    graded = _probabilities(rows)
    if len(graded) and reference.probabilities:
        test = ks_2samp(graded, reference.probabilities)
        if test.pvalue < _CHANCE and test.statistic > _SCORE_GAP:
            found.append(
                f"scores have drifted: their median is {np.median(graded):.3f} on {len(graded):,} photographs "
                f"and was {np.median(reference.probabilities):.3f} on validation (KS distance {test.statistic:.2f})"
            )
    counts = [[len(rows) - len(graded), len(graded)], [reference.not_graded, reference.images - reference.not_graded]]
    now = counts[0][0] / len(rows)
    then = reference.not_graded / reference.images
    if fisher_exact(counts).pvalue < _CHANCE and abs(now - then) > _UNGRADABLE_GAP:
        found.append(
            f"{now:.1%} of {len(rows):,} new photographs could not be graded, against {then:.1%} on validation"
        )
    if found:
        found[-1] += f". If the camera or the patients are new, {RECALIBRATE}"
    return found


def _probabilities(rows: pd.DataFrame) -> np.ndarray:
    return rows["probability"][rows["status"] == "ok"].to_numpy(float)
