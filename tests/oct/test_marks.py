import numpy as np
import pytest

from retiscreen.oct import marks
from retiscreen.oct.settings import Grid


def test_a_pocket_goes_whole_to_one_finding():
    values = np.zeros((2, 10, 12), np.float32)
    values[0, :3, :4], values[1, 3:, :4], values[0, :, 8:] = 0.9, 0.8, 0.7
    cyst, subretinal = marks.one_kind_a_pocket(values) > 0.5
    assert (subretinal.sum(), subretinal[:, :4].all(), cyst.sum(), cyst[:, 8:].all()) == (40, True, 40, True)


def test_a_b_scan_is_marked_only_if_its_score_reaches_the_threshold():
    plane = np.full((20, 30), 0.1, np.float32)
    plane[5:15, 2:7], plane[5:15, 10:15], plane[5:15, 18:23], plane[10, 27] = 0.9, 0.75, 0.55, 1
    assert np.flatnonzero((marks.above_threshold(plane, 0.85, Grid()) > 0.5).any(0)).tolist() == [
        *range(2, 7),
        *range(10, 15),
    ]
    assert not marks.above_threshold(plane, 0.91, Grid()).any()


def test_format_1_keeps_only_a_pocket_that_is_both_large_and_somewhere_sure():
    values = np.full((5, 20), 0.1, np.float32)
    values[:, :5], values[:, 7:12], values[:4, 14:19], values[0, 0] = 0.6, 0.6, 0.9, 0.8  # 25 pixels are 4,000 µm²
    assert np.flatnonzero((marks.without_specks(values, Grid()) > 0.5).any(0)).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_parts_the_classes_however_rare_one_is(seed):
    rng = np.random.default_rng(seed)
    gap = rng.uniform(0.6, 0.85)
    scores = np.concatenate([rng.uniform(gap - 0.2, gap - 0.05, 200), rng.uniform(gap + 0.05, 1, 20)])
    assert gap - 0.05 < marks.fit_threshold(scores, scores > gap) < gap + 0.08


@pytest.mark.parametrize("seed", range(5))
def test_where_the_classes_overlap_nine_wet_cases_in_ten_are_marked(seed):
    rng = np.random.default_rng(seed)
    wet, dry = rng.uniform(0.55, 1, rng.integers(5, 80)), rng.uniform(0.3, 0.8, 100)
    threshold = marks.fit_threshold(np.concatenate([wet, dry]), np.arange(len(wet) + len(dry)) < len(wet))
    assert (wet >= threshold).mean() >= 0.9
    assert threshold > 0.549


@pytest.mark.parametrize("wet", [[], [True, True], [False]])
def test_without_both_classes_the_threshold_is_the_default(wet):
    assert marks.fit_threshold(np.full(len(wet), 0.9), np.array(wet, bool)) == marks.DEFAULT_THRESHOLD
