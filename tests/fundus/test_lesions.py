import cv2
import numpy as np
import pytest

from retiscreen.fundus.augment import augment, change_camera, random_window
from retiscreen.fundus.crop import crop_file
from retiscreen.fundus.lesions import plant_many
from tests.support import fundus, saved

CROP = crop_file(saved(fundus(height=540)), 512)[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_outline_is_where_the_pixels_changed(seed):
    rng = np.random.default_rng(seed)
    before = CROP.pixels()
    after = CROP.pixels()
    window = random_window(512, 384, rng)
    numbers = np.zeros((512, 512), int)
    numbers[window] = plant_many(after, window, rng)
    change = np.abs(after.astype(int) - before).max(2)
    assert change[numbers > 0].mean() > 20 * change[numbers == 0].mean()
    assert not change[before[..., 3] == 0].any()


def test_blood_is_drawn_dark_and_exudates_bright_and_microaneurysms_small():
    before = CROP.pixels()
    after = CROP.pixels()
    numbers = plant_many(after, np.s_[:, :], np.random.default_rng(0))
    green = after[..., 1].astype(int) - before[..., 1]
    assert [np.sign(green[numbers == number].mean()) for number in (1, 2, 3, 4)] == [-1, -1, 1, 1]
    areas = cv2.connectedComponentsWithStats((numbers == 1).view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    assert 2 <= np.median(areas) <= 12


@pytest.mark.parametrize("seed", range(3))
def test_augmentation_moves_the_retina_mask_with_the_picture(seed):
    moved = augment(CROP.pixels(), np.random.default_rng(seed), shift=0.2, jitter=0.2)
    assert moved[..., 0][moved[..., 3] == 255].min() > 30
    assert moved[..., 0][cv2.dilate(moved[..., 3], np.ones((25, 25))) == 0].max() < 30


def test_another_camera_changes_the_colours_and_moves_nothing():
    before = CROP.pixels()
    retina = before[..., 3] > 0
    after = [change_camera(before, np.random.default_rng(seed)) for seed in range(6)]
    assert np.std([np.log(one[retina, 0].mean() / one[retina, 1].mean()) for one in after]) > 0.05
    for one in after:
        assert np.array_equal(one[..., 3], before[..., 3])
        assert np.corrcoef(one[retina, 1], before[retina, 1])[0, 1] > 0.95
