"""Learning what a retina looks like to the network, so that any other picture stands out."""

import numpy as np

from retiscreen.gradability.judge import distance
from retiscreen.gradability.record import Typical

_AXES = 24
_FOLDS = 5
_LEAST_SPREAD = 0.1  # of the median feature's: one that retinas hardly stir must not decide alone
_QUANTILE = 0.99


def fit_typical(appearances: np.ndarray) -> tuple[Typical, float]:
    """From features (N, K, C) of N photographs in K copies each. Also the distance from which a picture is foreign.

    That lies beyond nearly all copies, spoiled ones too, of photographs that a fit has not seen.
    """
    fold = np.arange(len(appearances)) % _FOLDS
    unseen = [
        distance(np.vstack(list(appearances[fold == index])), *_gaussian(appearances[fold != index]))
        for index in range(_FOLDS)
    ]
    return _gaussian(appearances), float(np.quantile(np.concatenate(unseen), _QUANTILE))


def _gaussian(appearances: np.ndarray) -> Typical:
    """Probabilistic principal components of the standardised features."""
    features = np.vstack(list(appearances)).astype(float)
    mean = features.mean(0)
    spread = features.std(0)
    spread += _LEAST_SPREAD * np.median(spread[spread > 0]) if spread.any() else 1
    _, singular, axes = np.linalg.svd((features - mean) / spread, full_matrices=False)
    variances = singular**2 / len(features)
    kept = min(_AXES, len(variances) // 4)
    rest = variances[kept:].sum() / (features.shape[1] - kept) + 1e-4
    discounted = 1 - rest / np.maximum(variances[:kept], rest)
    return Typical(mean, spread * rest**0.5, axes[:kept] * discounted[:, None] ** 0.5)
