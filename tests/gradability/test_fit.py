import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from scipy.special import softmax
from sklearn.decomposition import PCA

from retiscreen.gradability.judge import distance
from retiscreen.gradability.quality import POOR_FROM, Examples, fit_quality
from retiscreen.gradability.typical import fit_typical


def poor(quality, cues):
    return 1 - softmax(cues @ quality.weight.T + quality.bias, axis=1)[:, 0]


def examples(rng, own):
    """Defect k moves cue k - 1."""
    verdicts = np.array([[0, 1 + number % 5, 1 + (number + 2) % 5] for number in range(len(own))])
    steps = np.vstack([np.zeros(6), 6 * np.eye(6)[:5]])
    return Examples(own, own[:, None] + steps[verdicts] + rng.normal(0, 0.3, (len(own), 3, 6)), verdicts)


def test_poor_photographs_among_the_unlabelled_are_not_learned_as_clear():
    rng = np.random.default_rng(0)
    own = rng.normal(size=(500, 6))
    own[:75, 0] += 5
    quality = fit_quality(examples(rng, own), np.zeros((0, 6)))
    assert (poor(quality, own[:75]) >= POOR_FROM).mean() > 0.9
    assert np.median(poor(quality, own[75:])) < POOR_FROM


def test_photographs_marked_ungradable_teach_a_defect_that_no_copy_has():
    rng = np.random.default_rng(0)
    made = examples(rng, rng.normal(size=(500, 6)))
    marked, unseen = rng.normal(size=(2, 60, 6)) + 6 * np.eye(6)[5]
    assert (poor(fit_quality(made, marked[:0]), unseen) >= POOR_FROM).mean() < 0.5
    assert (poor(fit_quality(made, marked), unseen) >= POOR_FROM).mean() > 0.9


def test_the_distance_is_mahalanobis_under_probabilistic_pca(monkeypatch):
    monkeypatch.setattr("retiscreen.gradability.typical._LEAST_SPREAD", 0)
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 10)) @ rng.normal(size=(10, 120)) + rng.normal(size=(2000, 120))
    typical, limit = fit_typical(features.reshape(1000, 2, 120))
    standard = (features - features.mean(0)) / features.std(0)
    precision = PCA(24, svd_solver="full").fit(standard).get_precision()
    expected = [mahalanobis(row, 0 * row, precision) / 120**0.5 for row in standard[:20]]
    assert distance(features[:20], *typical) == pytest.approx(expected, rel=0.01)
    assert (
        np.quantile(distance(features, *typical), 0.98)
        < limit
        < distance(features + rng.normal(0, 3, features.shape), *typical).min()
    )
