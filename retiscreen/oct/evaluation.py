"""Measuring arms on volumes that they were not trained on: by voxel where there are masks, and by report."""

from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np
import pandas as pd

from retiscreen.io.files import Files
from retiscreen.oct.cases import Case
from retiscreen.oct.figures import ArmFigures, OctMetrics
from retiscreen.oct.pictures import overlay
from retiscreen.oct.predictor import OctPredictor
from retiscreen.oct.scan import to_bscans
from retiscreen.oct.settings import PrepareSettings
from retiscreen.oct.validation import against_report, as_cases, joined
from retiscreen.reporting import metrics

THRESHOLD = "threshold"
_LEVELS = np.arange(0.05, 0.6, 0.05)
_PICTURED = 6


@dataclass
class Tally:
    """Volumes are added one by one, each with the models that may judge it."""

    settings: PrepareSettings
    patients: list[str] = field(default_factory=list)
    """Of the volumes with masks."""
    confusions: defaultdict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    """By arm, then volume: voxels by true and by predicted class."""
    reported: defaultdict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    pictures: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def add(self, case: Case, files: Files, predictors: dict[str, OctPredictor]) -> None:
        findings = list(self.settings.vocabulary.findings)
        classes = len(findings) + 1
        volume, truth = case.read(files, self.settings.spacing_um, classes - 1)
        bscans = to_bscans(volume, self.settings.grid)
        found = {arm: predictor.predict(volume, bscans) for arm, predictor in predictors.items()}
        for arm, fluid in found.items():
            self.reported[arm].append(against_report(case, findings, volume.stack.numbers, fluid, findings))
        masks = {arm: fluid.mask for arm, fluid in found.items()}
        if len(self.pictures) < _PICTURED:
            shown = ({} if truth is None else {"mask given": truth}) | masks
            at = int(np.count_nonzero(next(iter(shown.values())), axis=(1, 2)).argmax())
            title = f"{case.source.name}, B-scan {volume.stack.numbers[at]}"
            self.pictures[title] = {name: overlay(volume.stack.pixels[at], mask[at]) for name, mask in shown.items()}
        if truth is None:
            return
        self.patients.append(case.patient)
        retina = next(iter(found.values())).regions >= 0
        counted = retina | (truth > 0)
        for arm, mask in masks.items():
            self.confusions[arm].append(confusion_matrix(truth[counted], mask[counted], classes))
        brightness = np.where(retina, [cv2.resize(bscan.smoothed, truth.shape[:0:-1]) for bscan in bscans], np.inf)[
            counted
        ]
        self.confusions[THRESHOLD].append(
            np.stack([confusion_matrix(truth[counted] > 0, brightness < level, 2) for level in _LEVELS])
        )

    def figures(self, resamples: int) -> OctMetrics:
        arms = {}
        for arm, rows in self.reported.items():
            arms[arm] = self._by_voxel(self.confusions[arm], resamples)
            arms[arm].by_report = metrics.figures(as_cases(joined(rows)), resamples)
        if self.patients:
            # The baseline is given its best level on these very volumes, and is asked only for fluid, not its kind.
            by_level = np.array(self.confusions[THRESHOLD]).swapaxes(0, 1)
            best = int(voxel_figures(by_level.sum(1))["dice"].fillna(0).argmax())
            arms[THRESHOLD] = self._by_voxel(list(by_level[best]), resamples)
            arms[THRESHOLD].level = round(float(_LEVELS[best]), 2)
        return OctMetrics(arms)

    def _by_voxel(self, confusions: list[np.ndarray], resamples: int) -> ArmFigures:
        if not confusions:
            return ArmFigures(dice=None, accuracy=None)
        weights = metrics.resample(np.array(self.patients), resamples)
        draws = pd.concat(voxel_figures(np.tensordot(some, confusions, 1)) for some in weights)
        point = voxel_figures(np.sum(confusions, 0)[None]).iloc[0].to_dict()
        return ArmFigures.rounded(point, metrics.percentiles(draws), volumes=len(confusions))


def voxel_figures(confusions: np.ndarray) -> pd.DataFrame:
    """From (R, true class, predicted class): the mean Dice of the findings, and the mean recall of all classes."""
    right, true, predicted = np.diagonal(confusions, axis1=1, axis2=2), confusions.sum(2), confusions.sum(1)
    with np.errstate(invalid="ignore"):
        dice, recall = pd.DataFrame((2 * right / (true + predicted))[:, 1:]), pd.DataFrame(right / true)
    return pd.DataFrame({"dice": dice.mean(axis=1), "accuracy": recall.mean(axis=1)})


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(truth * np.uint8(classes) + predicted, minlength=classes**2).reshape(classes, classes)
