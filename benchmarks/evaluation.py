"""Every figure and interval of one split, from as many generated scores as EyePACS's test set has."""

import time

import numpy as np
import pandas as pd
import typer

from retiscreen.data.grades import with_typed_labels
from retiscreen.evaluation.calibration import fit_decisions
from retiscreen.evaluation.scores import GRADE_LOGITS
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.evaluation.summary import summarise, with_decisions
from retiscreen.gradability.verdicts import Verdict


def main(images: int = 42_670, resamples: int = 2000) -> None:
    rng, number = np.random.default_rng(0), np.arange(images)
    grade = rng.choice(5, images, p=[0.74, 0.07, 0.15, 0.02, 0.02])
    columns = {"grade": grade.astype(str), "patient": (number // 2).astype(str), "logit": rng.normal(grade - 2.0)}
    scores = with_typed_labels(pd.DataFrame(columns)).assign(
        eye=np.where(number % 2, "left", "right"), status="ok", table="generated"
    )
    scores = scores.assign(marked=0.0, marked_level=0, **dict.fromkeys(GRADE_LOGITS, scores["logit"]))
    scores = scores.assign(verdict=Verdict.CLEAR, reason="")
    decisions = fit_decisions(scores, CalibrateSettings())
    start = time.perf_counter()
    summarise(with_decisions(scores, decisions), decisions, resamples)
    print(f"{images:,} generated scores, {resamples:,} resamples: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    typer.run(main)
