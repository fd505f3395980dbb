"""An OCT model that is up for promotion: judged by the reports of the validation volumes, and by any masks of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.oct.cases import Case, Cases
from retiscreen.oct.evaluation import confusion_matrix, voxel_figures
from retiscreen.oct.predictor import OctDescription, OctPredictor
from retiscreen.oct.settings import PromoteSettings
from retiscreen.oct.validation import against_report, as_cases, joined
from retiscreen.promotion import rules
from retiscreen.promotion.candidate import RESAMPLES, Comparison, Validated
from retiscreen.reporting import metrics
from retiscreen.reporting.figures import Classification, Figure, Figures

_ENLARGE = "Raise oct_prepare.val, or give more volumes the split val"


class _Outlines(Figures):
    dice: Figure = None


class _Result(NamedTuple):
    """Of one model on one volume."""

    case: Case
    digest: str
    rows: pd.DataFrame
    confusion: np.ndarray | None
    """Voxels by true and by predicted class, if it has masks."""


@dataclass(frozen=True)
class FluidCandidate:
    bundle: Bundle[OctDescription]
    cases: Cases
    settings: PromoteSettings
    storage: Files

    def below_floors(self) -> list[str]:
        patients, needed = self._figures.patients, self.settings.min_patients
        if patients < needed:
            return [f"Validation has {patients} of the {needed} patients of oct_promote.min_patients. {_ENLARGE}"]
        reasons = rules.below_floors(self._figures, self.settings)
        if reasons and self._figures.auroc is None:
            return [f"The validation reports do not name both fluid and its absence. {_ENLARGE}"]
        outlines = _dice(self._results)
        return reasons + ([] if outlines.dice is None else rules.below_floor(outlines, "dice", self.settings.min_dice))

    def against(self, champion: Bundle[OctDescription]) -> Comparison:
        """A champion of format 1 passed no gate, and may have been trained on any of these: it has no claim."""
        if champion.description.trained_on is None:
            return Comparison(None, [])
        ours = _unseen(self._results, champion.description)
        theirs = self._score(champion, (result.case for result in ours))
        by_report = metrics.difference(_by_report(ours), _by_report(theirs), RESAMPLES)
        gaps = rules.Gaps.of(by_report, _dice(ours, theirs))
        return Comparison(gaps, rules.behind(gaps, self.settings))

    def files(self, replaced: str | None) -> dict[str, bytes]:
        return self.bundle.files()

    def reference(self) -> Validated:
        return Validated(auroc=None if self.cases.are_few_in("val") else self._figures.auroc)

    @cached_property
    def _results(self) -> list[_Result]:
        """A volume may have been saved twice, under two patients."""
        return _unseen(self._score(self.bundle, self.cases.of("val")), self.bundle.description)

    @cached_property
    def _figures(self) -> Classification:
        return metrics.figures(_by_report(self._results), RESAMPLES)

    def _score(self, model: Bundle[OctDescription], cases: Iterable[Case]) -> list[_Result]:
        predictor = OctPredictor(model)
        findings, known = list(self.cases.settings.vocabulary.findings), model.description.findings
        # A champion may number its findings otherwise, or have some that are no longer asked for.
        renumbered = np.array([0, *(findings.index(name) + 1 if name in findings else 0 for name in known)], np.uint8)
        results = []
        for case in cases:
            volume, truth = case.read(self.storage, self.cases.settings.spacing_um, len(findings))
            fluid = predictor.predict(volume)
            rows = against_report(case, findings, volume.stack.numbers, fluid, known)
            counts = None if truth is None else _fluid_confusion(truth, renumbered[fluid.mask], len(findings) + 1)
            results.append(_Result(case, volume.stack.digest, rows, counts))
        return results


def _unseen(results: list[_Result], model: OctDescription) -> list[_Result]:
    """Without the patients of any volume that the model was trained on."""
    trained_on = set(model.trained_on or ())
    known = {result.case.patient for result in results if result.digest in trained_on}
    return [result for result in results if result.case.patient not in known]


def _by_report(results: list[_Result]) -> metrics.Cases:
    return as_cases(joined(result.rows for result in results))


def _dice(ours: list[_Result], theirs: list[_Result] | None = None) -> _Outlines:
    """Ours, or ours minus theirs under the same resamples. There is none if no fluid is outlined."""
    patients = np.array([result.case.patient for result in ours if result.confusion is not None])
    if not any(result.confusion is not None and result.confusion[1:].any() for result in ours):
        return _Outlines()

    def under(weights: np.ndarray, results: list[_Result]) -> pd.DataFrame:
        confusions = np.array([result.confusion for result in results if result.confusion is not None])
        return voxel_figures(np.tensordot(weights, confusions, 1))[["dice"]]

    def figure(weights: np.ndarray) -> pd.DataFrame:
        return under(weights, ours) - under(weights, theirs) if theirs else under(weights, ours)

    point = figure(np.ones((1, len(patients)))).iloc[0].to_dict()
    draws = pd.concat(map(figure, metrics.resample(patients, RESAMPLES)))
    return _Outlines.rounded(point, metrics.percentiles(draws))


def _fluid_confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Of the voxels that either calls fluid, which are all that Dice needs."""
    either = (truth > 0) | (predicted > 0)
    return confusion_matrix(truth[either], predicted[either], classes)
