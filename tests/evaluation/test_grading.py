import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import cohen_kappa_score, confusion_matrix, roc_auc_score

from retiscreen.evaluation.grading import grading


@given(st.integers(0, 999))
def test_the_figures_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(60) % 5)
    probabilities = softmax(rng.normal(2 * np.eye(5)[truth]), axis=1)
    predicted = [np.searchsorted(np.cumsum(row), 0.5) for row in probabilities]
    found = grading(truth, probabilities, np.arange(60) // 2, 20)
    assert found.kappa == pytest.approx(cohen_kappa_score(truth, predicted, weights="quadratic"), abs=1e-6)
    assert found.mean_auroc == pytest.approx(roc_auc_score(truth, probabilities, multi_class="ovr"), abs=1e-6)
    assert found.confusion == confusion_matrix(truth, predicted).tolist()
