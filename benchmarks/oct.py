"""All four OCT arms on the Duke DME scans, cross-validated by volume."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import typer

from benchmarks.oct_data import duke_settings
from retiscreen.io.files import Files
from retiscreen.oct.cases import Cases
from retiscreen.oct.evaluation import Tally
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.report_page import write_evaluation
from retiscreen.oct.settings import Arm, TrainSettings
from retiscreen.oct.training import train_arm
from retiscreen_cli.say import table

_DESIGNED_ON = 5  # the first volumes, whose masks guided the design


def main(data: Path, out: Path, folds: int = 5, steps: int = 600) -> None:
    out.mkdir(parents=True, exist_ok=True)
    files, settings = Files(), duke_settings(data, out / "reports.csv")
    cases = Cases.gather(files, settings.model_copy(update={"test": 0.5})).cases
    everything, untouched = Tally(settings), Tally(settings)
    for fold in range(folds):
        dealt = [replace(case, split="train" if at % folds != fold else "test") for at, case in enumerate(cases)]
        prepared = Prepared.make(place := out / f"fold{fold}", Cases(settings, dealt), files)
        arms = {
            arm: OctPredictor(train_arm(prepared, arm, TrainSettings(steps=steps), "", place)) for arm in get_args(Arm)
        }
        for at in range(fold, len(cases), folds):
            for tally in (everything, untouched) if at >= _DESIGNED_ON else (everything,):
                tally.add(cases[at], files, arms)
    print("All volumes")
    table(write_evaluation(everything, arms["region_mil"].description, 2000, out).headlines())
    print("Those whose masks did not guide the design")
    table(untouched.figures(2000).headlines())


if __name__ == "__main__":
    typer.run(main)
