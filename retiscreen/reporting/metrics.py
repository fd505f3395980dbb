"""Classification figures with 95% intervals from a bootstrap over patients, since a patient's eyes are alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from retiscreen.reporting.figures import Classification

CALIBRATION_BINS = 10
_CELLS_AT_ONCE = 2_000_000


class _Ranking(NamedTuple):
    """Each class's images from the highest score down. Then, for each positive, how many score above it or tie."""

    positives: np.ndarray
    negatives: np.ndarray
    positives_down_to: np.ndarray
    negatives_above: np.ndarray
    negatives_down_to: np.ndarray


@dataclass(frozen=True)
class Cases:
    """For each image: is it referable, its probability, was it referred, and whose it is."""

    truth: np.ndarray
    probability: np.ndarray
    referred: np.ndarray
    patient: np.ndarray

    @cached_property
    def ranking(self) -> _Ranking:
        order = np.argsort(-self.probability, kind="stable")
        positives, negatives = order[self.truth[order]], order[~self.truth[order]]
        ill, well = -self.probability[positives], -self.probability[negatives]
        counts = ill.searchsorted(ill, "right"), well.searchsorted(ill, "left"), well.searchsorted(ill, "right")
        return _Ranking(positives, negatives, *counts)


def weighted_figures(cases: Cases, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Every figure under each row of `weights` (R, N): how often each image is counted. NaN where undefined."""
    truth, referred = cases.truth, cases.referred
    cells = [truth & referred, ~truth & referred, truth & ~referred, ~truth & ~referred]
    squared_error = (cases.probability - truth) ** 2
    tp, fp, fn, tn, errors = (weights @ np.column_stack([*cells, squared_error])).T
    total = tp + fp + fn + tn

    ranking = cases.ranking
    positives = weights.take(ranking.positives, axis=1)
    hits = _running_sum(positives).take(ranking.positives_down_to, axis=1)
    negatives = _running_sum(weights.take(ranking.negatives, axis=1))
    down_to = negatives.take(ranking.negatives_down_to, axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "auroc": _auroc(ranking, positives, negatives),
            "auprc": np.vecdot(positives, hits / np.maximum(hits + down_to, 1)) / (tp + fn),
            "accuracy": (tp + tn) / total,
            "f1": 2 * tp / (2 * tp + fp + fn),
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "ppv": tp / (tp + fp),
            "npv": tn / (tn + fn),
            "brier": errors / total,
        }


def weighted_auroc(cases: Cases, weights: np.ndarray) -> np.ndarray:
    """That one figure of `weighted_figures`."""
    ranking = cases.ranking
    negatives = _running_sum(weights.take(ranking.negatives, axis=1))
    return _auroc(ranking, weights.take(ranking.positives, axis=1), negatives)


def _auroc(ranking: _Ranking, positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """From the weights of the positives, and the running sum of the negatives'. A tie counts half."""
    outranked = negatives.take(ranking.negatives_above, axis=1) + negatives.take(ranking.negatives_down_to, axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - np.vecdot(positives, outranked) / (2 * positives.sum(1) * negatives[:, -1])


def figures(cases: Cases, resamples: int) -> Classification:
    if not len(cases.truth):
        return Classification(images=0)
    ones = np.ones((1, len(cases.truth)))
    point = {name: values[0] for name, values in weighted_figures(cases, ones).items()}
    gaps = _calibration_gaps(cases, ones)
    draws, gap_shifts = [], []
    for weights in resample(cases.patient, resamples):
        draws.append(pd.DataFrame(weighted_figures(cases, weights)))
        gap_shifts.append(np.abs(_calibration_gaps(cases, weights) - gaps).sum(1))
    intervals = percentiles(pd.concat(draws))

    # Resampling can only raise an absolute gap, so percentiles would exclude a true zero. Bound the shift instead.
    point["calibration_error"] = error = np.abs(gaps).sum()
    shift = np.quantile(np.concatenate(gap_shifts), 0.95)
    intervals["calibration_error"] = [max(0, error - shift), min(1, error + shift)]

    # Resampling cannot show errors that the sample happens to lack, so with few of them it is too sure.
    among = {"sensitivity": cases.truth, "specificity": ~cases.truth, "ppv": cases.referred, "npv": ~cases.referred}
    for name, chosen in (among | {"accuracy": ones[0] > 0}).items():
        if point[name] in (0, 1):
            patients = len(set(cases.patient[chosen]))
            intervals[name] = list(binomtest(int(point[name]) * patients, patients).proportion_ci())
        elif count := int(chosen.sum()):
            low, high = binomtest(round(point[name] * count), count).proportion_ci(method="wilson")
            intervals[name] = [min(low, intervals[name][0]), max(high, intervals[name][1])]
    counts = {"images": len(cases.truth), "referable": int(cases.truth.sum()), "patients": len(set(cases.patient))}
    return Classification.rounded(point, intervals, **counts)


def difference(ours: Cases, theirs: Cases, resamples: int) -> Classification:
    """Our figures minus theirs on the same images, with both counted under the same resamples."""

    if not len(ours.truth):
        return Classification(images=0)

    def minus(weights: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(weighted_figures(ours, weights)) - pd.DataFrame(weighted_figures(theirs, weights))

    point = minus(np.ones((1, len(ours.truth)))).iloc[0].to_dict()
    intervals = percentiles(pd.concat(map(minus, resample(ours.patient, resamples))))
    return Classification.rounded(point, intervals, images=len(ours.truth))


def calibration_bin(probability: np.ndarray) -> np.ndarray:
    return np.minimum((probability * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def _running_sum(weights: np.ndarray) -> np.ndarray:
    """Column `k` is the sum of the first `k` weights."""
    return np.cumulative_sum(weights, axis=1, include_initial=True)


def _calibration_gaps(cases: Cases, weights: np.ndarray) -> np.ndarray:
    """Predicted minus observed referables in each bin of probability, as a share of all images: (R, bins)."""
    in_bin = np.eye(CALIBRATION_BINS)[calibration_bin(cases.probability)]
    return weights @ (in_bin * (cases.probability - cases.truth)[:, None]) / weights.sum(1, keepdims=True)


def resample(patient: np.ndarray, resamples: int) -> Iterator[np.ndarray]:
    """Weights (R, N) a few resamples at a time."""
    codes, patients = pd.factorize(patient)
    rng, count = np.random.default_rng(0), len(patients)
    at_once = max(1, _CELLS_AT_ONCE // len(codes))
    for start in range(0, resamples, at_once):
        drawn = rng.integers(count, size=(min(at_once, resamples - start), count))
        yield np.array([np.bincount(row, minlength=count) for row in drawn], float).take(codes, axis=1)


def percentiles(draws: pd.DataFrame) -> dict[str, list[float]]:
    return {str(name): values.quantile([0.025, 0.975]).tolist() for name, values in draws.items()}
