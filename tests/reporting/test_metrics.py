import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as sk

from retiscreen.reporting.metrics import Cases, difference, figures, weighted_figures


def simulate(rng, patients, noise=1.0):
    """Two eyes a patient, alike in disease and in score. With the default noise the probabilities are calibrated."""
    truth = np.repeat(rng.random(patients) < 0.3, 2)
    error = 0.9 * np.repeat(rng.normal(size=patients), 2) + 0.19**0.5 * rng.normal(size=2 * patients)
    probability = expit(2 * (2 * truth + noise * error - 1) + np.log(0.3 / 0.7))
    return Cases(truth, probability, probability >= 0.3, np.repeat(np.arange(patients), 2))


@given(st.integers(0, 999), st.sampled_from([1, 9]))
def test_each_figure_equals_scikit_learns_with_ties_and_weights(seed, digits):
    rng = np.random.default_rng(seed)
    drawn = simulate(rng, 60)
    y, p, said = drawn.truth, drawn.probability.round(digits), drawn.referred
    w = {"sample_weight": rng.integers(0, 4, 120).astype(float)}
    ours = weighted_figures(Cases(y, p, said, drawn.patient), w["sample_weight"][None])
    assert {name: values[0] for name, values in ours.items()} == pytest.approx(
        {
            "auroc": sk.roc_auc_score(y, p, **w),
            "auprc": sk.average_precision_score(y, p, **w),
            "accuracy": sk.accuracy_score(y, said, **w),
            "f1": sk.f1_score(y, said, **w),
            "sensitivity": sk.recall_score(y, said, **w),
            "specificity": sk.recall_score(~y, ~said, **w),
            "ppv": sk.precision_score(y, said, **w),
            "npv": sk.precision_score(~y, ~said, **w),
            "brier": sk.brier_score_loss(y, p, **w),
        }
    )


def test_calibration_error_by_hand():
    cases = Cases(np.array([0, 1, 1, 1], bool), np.array([0.12, 0.18, 0.9, 1.0]), np.ones(4, bool), np.arange(4))
    assert figures(cases, 100).calibration_error == pytest.approx(0.5 * 0.35 + 0.5 * 0.05)


@pytest.mark.slow
def test_intervals_cover_95_percent_when_eyes_are_alike():
    rng = np.random.default_rng(0)
    population = simulate(rng, 500_000)
    true = {name: values[0] for name, values in weighted_figures(population, np.ones((1, 1_000_000))).items()}
    samples = [simulate(rng, 300) for _ in range(300)]
    intervals = [figures(sample, 400).intervals for sample in samples]
    for name, value in true.items():
        assert 0.91 <= np.mean([found[name][0] <= value <= found[name][1] for found in intervals]) <= 0.98, name
    assert np.mean([found["calibration_error"][0] == 0 for found in intervals]) >= 0.93
    by_eye = [
        figures(Cases(s.truth, s.probability, s.referred, np.arange(600)), 400).intervals["auroc"]
        for s in samples[:100]
    ]
    assert np.mean([low <= true["auroc"] <= high for low, high in by_eye]) < 0.91


def test_a_perfect_score_on_few_patients_is_not_certain():
    truth = np.repeat([True, False], 10)
    found = figures(Cases(truth, truth * 1.0, truth, np.arange(20) // 2), 200)
    assert found.intervals["sensitivity"] == pytest.approx([0.025 ** (1 / 5), 1], abs=1e-5)


def test_one_miss_in_25_does_not_prove_85_percent():
    found = figures(Cases(np.ones(25, bool), np.full(25, 0.5), np.arange(25) > 0, np.arange(25)), 2000)
    assert found.intervals["sensitivity"][0] == pytest.approx(0.8046, abs=1e-4)


def test_what_one_class_cannot_give_is_left_empty():
    found = figures(Cases(np.zeros(4, bool), np.full(4, 0.2), np.zeros(4, bool), np.arange(4)), 100)
    assert (found.auroc, found.sensitivity, found.specificity) == (None, None, 1)


def test_a_paired_interval_finds_a_gap_that_separate_ones_hide():
    better, worse = (simulate(np.random.default_rng(1), 300, noise) for noise in (1, 1.1))
    gap = difference(better, worse, 500)
    assert gap.auroc == pytest.approx(
        sk.roc_auc_score(better.truth, better.probability) - sk.roc_auc_score(worse.truth, worse.probability), abs=1e-6
    )
    assert gap.intervals["auroc"][0] > 0
    assert figures(better, 500).intervals["auroc"][0] < figures(worse, 500).auroc
