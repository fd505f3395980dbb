"""The figures of docs/accuracy.md that a workspace's report does not give. Intervals resample patients or images."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import typer

from retiscreen.data.crop_set import CropSet
from retiscreen.data.lesion_folders import read_outlined
from retiscreen.evaluation.assess import decided
from retiscreen.evaluation.calibration import at_sensitivity
from retiscreen.evaluation.grading import grading
from retiscreen.fundus.crop import crop_file
from retiscreen.fundus.lesions import LESION_KINDS
from retiscreen.io.files import Files
from retiscreen.io.sheets import EXTRA
from retiscreen.prediction.decisions import GRADE_COLUMNS
from retiscreen.prediction.predictor import Predictor
from retiscreen.reporting.metrics import Cases, figures, resample
from retiscreen.reporting.phrases import with_interval

app = typer.Typer()
_SOURCE = f"{EXTRA}source"
_RESAMPLES = 2000
_MOST_PADDING = 40  # pixels on a side
_CROP_SHIFT = (2, 3)  # pixels down and across


@app.command()
def sources(workspace: Path, sensitivity: float = 0.9) -> None:
    """Each source's test figures: at the default point, and at one fitted on its own validation rows."""
    scores = pd.read_csv(workspace / "reports/scores.csv").dropna(subset="probability")
    for source, rows in scores.groupby(_SOURCE):
        validation = rows[rows["split"] == "val"]
        test = rows[rows["split"] == "test"]
        point = at_sensitivity(_truth(validation), validation["probability"].to_numpy(), sensitivity)
        _print_referral(f"{source}, default point", test, test["referred"])
        _print_referral(f"{source}, own point", test, test["probability"] >= point.threshold)
        grades = grading(test["grade"].to_numpy(int), test[GRADE_COLUMNS].to_numpy(), _patients(test), _RESAMPLES)
        print(f"{source}: kappa {with_interval(grades, 'kappa')}, mean AUROC {with_interval(grades, 'mean_auroc')}")
    exported = pd.read_csv(workspace / "masks/predictions.csv")
    referred = exported[exported["referable"].astype(str) == "True"]
    print(f"Empty masks: {(referred['lesion_fraction'] == 0).sum()} of {len(referred)} referred images")


@app.command()
def unseen(model: Path, workspace: Path, source: str) -> None:
    """A model at its default point, on the test rows of a source that it was not trained or calibrated on."""
    crops = CropSet.open(workspace / "data/crops").of("test").usable()
    rows = decided(Predictor.load(model), crops.where(crops.rows[_SOURCE] == source))
    _print_referral(source, rows, rows["referred"])
    healthy = rows[rows["grade"] == 0]
    referred = healthy["referred"].to_numpy(float)
    print("Grade-0 eyes referred:", _estimate(lambda weights: weights @ referred / weights.sum(), _patients(healthy)))


@app.command()
def microaneurysms(model: Path, lesions: str, false_marks: float = 8) -> None:
    """The share that touch a patch of their own map, at the level that gives so many false patches an image."""
    predictor = Predictor.load(model)
    tallies = []
    for case in read_outlined(Files(), lesions, predictor.size):
        kinds = predictor.reader.read(case.crop).kinds
        assert kinds is not None
        truth = case.kinds[LESION_KINDS[0]]
        tallies.append([_tally(kinds[0] >= level, truth) for level in range(255, 0, -2)])
    counts = np.array(tallies)

    def recall(weights: np.ndarray) -> float:
        present, found, false = np.tensordot(weights, counts, 1).T
        # At the lowest levels false patches merge, and their number falls again.
        return float(np.interp(false_marks, np.maximum.accumulate(false) / weights.sum(), found / present))

    print(f"Found at {false_marks:g} false marks an image:", _estimate(recall, np.arange(len(tallies))))


@app.command()
def steadiness(workspace: Path, shift_every: int = 8) -> None:
    """How far the test images' probabilities move when the frame is padded unevenly, or the crop itself is shifted."""
    predictor = Predictor.load(workspace / "model")
    crops = CropSet.open(workspace / "data/crops").of("test").usable()
    rng = np.random.default_rng(0)

    def gap(first: np.ndarray, second: np.ndarray) -> float:
        if np.array_equal(first, second):
            return 0
        logits = np.array([predictor.reader.read_pixels(pixels).logit for pixels in (first, second)])
        return float(np.ptp(predictor.decisions.calibration.probability(logits)))

    def cropped(photograph: np.ndarray) -> np.ndarray:
        return crop_file(cv2.imencode(".bmp", photograph)[1].tobytes(), predictor.size)[0].pixels()

    def padding_gap(location: str) -> float:
        photograph = cv2.imread(location)
        assert photograph is not None
        top, bottom, left, right = rng.integers(_MOST_PADDING, size=4).tolist()
        surround = photograph[0, 0].tolist()
        padded = cv2.copyMakeBorder(photograph, top, bottom, left, right, cv2.BORDER_CONSTANT, value=surround)
        return gap(cropped(photograph), cropped(padded))

    _print_gaps("Frame padded", np.array(list(map(padding_gap, crops.rows["location"]))), crops.rows)
    sample = crops.rows[::shift_every]
    pixels = (crops.crop(row).pixels() for row in sample.itertuples())
    _print_gaps("Crop shifted", np.array([gap(one, np.roll(one, _CROP_SHIFT, (0, 1))) for one in pixels]), sample)


def _tally(marked: np.ndarray, truth: np.ndarray) -> tuple[int, int, int]:
    """Lesions, those found, and false marks."""
    with_background, lesions = cv2.connectedComponents(truth.astype(np.uint8))
    patches, marks = cv2.connectedComponents(marked.astype(np.uint8))
    hits = marked & truth
    return with_background - 1, len(np.unique(lesions[hits])), patches - 1 - len(np.unique(marks[hits]))


def _print_gaps(title: str, gaps: np.ndarray, rows: pd.DataFrame) -> None:
    highest = _estimate(lambda weights: np.quantile(gaps.repeat(weights.astype(int)), 0.99), _patients(rows))
    print(f"{title}: {np.count_nonzero(gaps)} of {len(gaps)} move; 99th percentile {highest}; most {gaps.max():.3f}")


def _print_referral(title: str, rows: pd.DataFrame, referred: pd.Series) -> None:
    cases = Cases(_truth(rows), rows["probability"].to_numpy(), referred.to_numpy(bool), _patients(rows))
    found = figures(cases, _RESAMPLES)
    shown = (f"{name} {with_interval(found, name)}" for name in ("auroc", "sensitivity", "specificity"))
    print(f"{title}, {len(rows)} images:", ", ".join(shown))


def _estimate(figure: Callable[[np.ndarray], float], groups: np.ndarray) -> str:
    """`figure` takes how often each image is counted."""
    draws = [figure(weights) for batch in resample(groups, _RESAMPLES) for weights in batch]
    low, high = np.quantile(draws, [0.025, 0.975])
    return f"{figure(np.ones(len(groups))):.3f} ({low:.3f} to {high:.3f})"


def _truth(rows: pd.DataFrame) -> np.ndarray:
    return rows["referable"].to_numpy(bool)


def _patients(rows: pd.DataFrame) -> np.ndarray:
    return pd.factorize(rows["patient"])[0]


if __name__ == "__main__":
    app()
