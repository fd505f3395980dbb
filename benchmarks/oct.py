"""The OCT arms on two makers' real scans, cross-validated by volume or visit.

Each run's counts are kept in OUT, so a second call does only what is missing.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import typer

from benchmarks.oct_data import FINDINGS, SETTINGS, Eye, read_eyes
from retiscreen.engine.allocator import keep_freed_memory
from retiscreen.oct.cases import Case, Cases
from retiscreen.oct.details import Details
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import Arm, TrainSettings
from retiscreen.oct.sources import Source
from retiscreen.oct.training import train_arm
from retiscreen.reporting.metrics import resample
from retiscreen_cli.say import table

_FOLDS, _VAL_EVERY, _RESAMPLES = 3, 5, 2000
_FIGURES = {
    "Dice": "fluid",
    "Dice, cysts": "cyst",
    "Dice, other": "other_fluid",
    "Dry marked": "dry",
    "Wet marked": "wet",
    "Marked / outlined, other": "other_amount",
}


class Run(NamedTuple):
    arm: Arm
    reports: str = "B-scan"
    trained_on: str = "both"
    steps: int = 1000


RUNS = [
    Run("region_mil"),
    Run("region_mil", trained_on="Duke"),
    Run("supervised"),
    Run("region_mil", "volume"),
    Run("semantic"),
    Run("semantic", "volume"),
    Run("naive", steps=300),
    Run("naive", "volume", steps=300),
]


def main(data: Path, out: Path) -> None:
    keep_freed_memory()
    eyes = read_eyes(data)
    (out / "scans").mkdir(parents=True, exist_ok=True)
    prepared = Prepared(out / "scans", Cases(SETTINGS, []))
    cases = {eye.name: Case(Source(eye.name, []), Details(), [], Source(eye.name, []), "train") for eye in eyes}
    for eye in eyes:
        prepared.write(cases[eye.name], eye.volume, eye.bscans, eye.truth)

    rows: list[dict[str, str]] = []
    for run in RUNS:
        settings = TrainSettings(steps=run.steps)
        counts = []
        for fold, splits in enumerate(_folds(eyes, run)):
            place = out / "_".join(map(str, [*run, fold]))
            if not (place / "counts.csv").exists():
                dealt = [
                    replace(cases[eye.name], split=split, report=eye.report(whole=run.reports == "volume"))
                    for eye, split in splits
                ]
                bundle = train_arm(replace(prepared, cases=Cases(SETTINGS, dealt)), run.arm, settings, "", place)
                bundle.save(place / "model")
                predictor = OctPredictor(bundle)
                tested = (_counts(eye, predictor) for eye, split in splits if split == "test")
                pd.concat(tested).to_csv(place / "counts.csv", index=False)
            counts.append(pd.read_csv(place / "counts.csv"))
        rows += summary(run, pd.concat(counts))
    table(rows)


def _folds(eyes: list[Eye], run: Run) -> Iterator[list[tuple[Eye, str]]]:
    """Each maker's eyes are dealt in turn, and every fifth of those that are left validates."""
    for fold in range(_FOLDS if run.trained_on == "both" else 1):
        splits = []
        for maker in ("Duke", "Cirrus"):
            left = 0
            for at, eye in enumerate(eye for eye in eyes if eye.maker == maker):
                tested = at % _FOLDS == fold if run.trained_on == "both" else maker != run.trained_on
                left += not tested
                splits.append((eye, "test" if tested else "val" if left % _VAL_EVERY == 0 else "train"))
        yield splits


def _counts(eye: Eye, predictor: OctPredictor) -> pd.DataFrame:
    """For each B-scan, each figure's numerator and its denominator. Fluid that was not measured counts as missed."""
    fluid = predictor.predict(eye.volume, eye.bscans)
    counts = {"maker": eye.maker, "eye": eye.name, "in_design": eye.in_design, "bscan": fluid.numbers}
    counts |= {"measured": fluid.gradable, "score": fluid.peaks.max(1)}

    def pixels(mask: np.ndarray) -> np.ndarray:
        return np.asarray(mask.sum((1, 2)))

    for name, values in (("fluid", [1, 2]), *((name, [at]) for at, name in enumerate(FINDINGS, 1))):
        marked, true = np.isin(fluid.mask, values), np.isin(eye.truth, values)
        scored = eye.has_cyst_outlines if 1 in values else True
        counts |= {name: scored * 2 * pixels(marked & true), f"{name}_of": scored * (pixels(marked) + pixels(true))}
    wet, has_mark = pixels(eye.truth > 0) > 0, pixels(fluid.mask > 0) > 0
    counts |= {"wet": wet & has_mark, "wet_of": wet, "dry": ~wet & has_mark, "dry_of": ~wet & fluid.gradable}
    return pd.DataFrame(counts | {"other_amount": pixels(fluid.mask == 2), "other_amount_of": pixels(eye.truth == 2)})


def summary(run: Run, counts: pd.DataFrame) -> Iterator[dict[str, str]]:
    """With 95% intervals from resampling volumes or visits."""
    for maker, everything in counts.groupby("maker"):
        for half, part in (("all", everything), ("other half", everything[~everything["in_design"]])):
            weights = np.vstack([np.ones(len(part)), *resample(part["eye"].to_numpy(), _RESAMPLES)])
            row = {
                "Arm": run.arm,
                "A report a": run.reports,
                "Trained on": run.trained_on,
                "Tested on": f"{maker}, {half}",
            }
            for title, name in _FIGURES.items():
                with np.errstate(invalid="ignore", divide="ignore"):
                    point, *draws = (weights @ part[name].to_numpy()) / (weights @ part[f"{name}_of"].to_numpy())
                is_known = maker == "Cirrus" or name in ("fluid", "dry", "wet")
                low, high = np.nanpercentile(draws, (2.5, 97.5)) if is_known else (0, 0)
                row[title] = f"{point:.2f} ({low:.2f} to {high:.2f})" if is_known else ""
            yield row


if __name__ == "__main__":
    typer.run(main)
