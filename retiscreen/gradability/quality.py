"""Learning the defects from photographs with no quality labels, by telling them from their spoiled copies."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from retiscreen.gradability.record import Quality

POOR_FROM = 0.25
_PENALTY = 0.2  # a photograph. Drawn defects are starker than real ones, and a looser fit would learn the drawing
_ROUNDS = 3
_DOUBTFUL_FROM = 0.3
_MOST_DOUBTFUL = 0.3  # of the photographs
_MOST_MARKED_WEIGHT = 5.0
_LEAST_SPREAD = 0.05  # the cues are logarithms, and no camera holds one steadier than this in use


@dataclass(frozen=True)
class Examples:
    """Cues of N photographs, and of copies of them."""

    own: np.ndarray
    """(N, C)"""
    copies: np.ndarray
    """(N, K, C)"""
    verdicts: np.ndarray
    """(N, K): what was done to each copy."""


def fit_quality(examples: Examples, marked: np.ndarray) -> Quality:
    """`marked` are the cues of photographs that a table calls ungradable.

    Any programme's photographs include poor ones, which must not be learned as clear. So each round leaves out those
    that the last one doubted. A marked photograph counts as the defect that it looked most like.
    """
    trusted = np.ones(len(examples.own), bool)
    quality = _fitted(examples, trusted, marked[:0], np.zeros(0, int))
    for _ in range(_ROUNDS - 1):
        poor = 1 - _probabilities(quality, examples.own)[:, 0]
        trusted = poor <= max(_DOUBTFUL_FROM, np.quantile(poor, 1 - _MOST_DOUBTFUL))
        quality = _fitted(examples, trusted, marked, _probabilities(quality, marked)[:, 1:].argmax(1) + 1)
    return quality


def _fitted(examples: Examples, trusted: np.ndarray, marked: np.ndarray, defects: np.ndarray) -> Quality:
    photographs = len(examples.own)
    mean = examples.own.mean(0)
    spread = np.maximum(examples.own.std(0), _LEAST_SPREAD)
    cues = np.vstack([examples.own[trusted], *examples.copies[trusted], marked])
    verdicts = np.concatenate([np.zeros(trusted.sum(), int), *examples.verdicts[trusted], defects])
    weights = np.ones(len(cues))
    if len(marked):
        weights[-len(marked) :] = min(_MOST_MARKED_WEIGHT, photographs / len(marked))
    fit = LogisticRegression(C=1 / (_PENALTY * photographs), max_iter=1000)
    fit.fit((cues - mean) / spread, verdicts, weights)
    weight = fit.coef_ / spread
    return Quality(weight, fit.intercept_ - weight @ mean)


def _probabilities(quality: Quality, cues: np.ndarray) -> np.ndarray:
    found: np.ndarray = softmax(cues @ quality.weight.T + quality.bias, axis=1)
    return found
