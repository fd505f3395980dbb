import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.datasets import load_sample_image

from retiscreen.fundus.crop import crop_file
from retiscreen.gradability.judge import Judge
from retiscreen.gradability.verdicts import Verdict
from tests.support import fundus, saved


def disc_at(x, y, radius_x, radius_y, brightness=1.0, surround=0):
    rows, columns = np.ogrid[:600, :800]
    inside = np.hypot((columns + 0.5 - x) / radius_x, (rows + 0.5 - y) / radius_y) < 1
    texture = cv2.resize(fundus(height=480)[120:360, 150:450], (800, 600))
    return np.where(inside[..., None], texture * brightness, surround).astype(np.uint8)


@given(
    st.integers(330, 470),
    st.integers(260, 340),
    st.integers(150, 380),
    st.floats(0.15, 1),
    st.sampled_from([0, 6, 255]),
)
def test_the_disc_is_found_off_centre_cut_off_dim_and_on_any_surround(x, y, radius, brightness, surround):
    crop, _ = crop_file(saved(disc_at(x, y, radius, radius, brightness, surround), "JPEG", quality=92), 256)
    found = crop.geometry
    assert crop.status == "ok"
    assert [found.centre_x, found.centre_y, found.radius_x, found.radius_y] == pytest.approx(
        [x, y, radius, radius], abs=0.02 * radius
    )


def test_a_stretched_disc_is_made_round_again():
    crop, _ = crop_file(saved(disc_at(400, 300, 220, 290)), 128)
    assert (crop.geometry.radius_x, crop.geometry.radius_y) == pytest.approx((220, 290), abs=3)
    assert (crop.pixels()[..., 0] > 30).mean() == pytest.approx(np.pi / 4, abs=0.02)


def test_a_picture_already_cropped_inside_the_rim_is_kept_whole():
    crop, _ = crop_file(saved(fundus(height=480)[100:380, 160:440]), 128)
    assert crop.status == "ok"
    assert crop.geometry.radius_x == pytest.approx(140 * 2**0.5, abs=2)


def test_the_crop_is_anti_aliased():
    pixels = disc_at(400, 300, 280, 280).astype(int)
    pixels[::2] = pixels[::2] * 0.5
    green = crop_file(saved(pixels.astype(np.uint8)), 96)[0].pixels()[20:70, 30:60, 1].astype(float)
    plain = crop_file(saved((disc_at(400, 300, 280, 280) * 0.75).astype(np.uint8)), 96)[0].pixels()[20:70, 30:60, 1]
    assert np.abs(green - plain).mean() < 3


def test_a_marker_in_an_off_centre_rotated_photograph_maps_back_to_its_place():
    pixels = cv2.resize(disc_at(470, 280, 260, 260), (3203, 2405))
    cv2.circle(pixels, (2300, 700), 14, (0, 0, 255), cv2.FILLED)
    exif = Image.Exif()
    exif[274] = 6
    crop, _ = crop_file(saved(np.rot90(pixels).copy(), "JPEG", exif=exif), 256)
    back = crop.geometry.to_frame(crop.pixels()[..., 2], (3203, 2405))
    rows, columns = np.nonzero(back > 150)
    model_pixel = 2 * crop.geometry.radius_x / 256
    assert np.hypot(columns.mean() - 2300, rows.mean() - 700) < model_pixel
    assert np.abs(crop.geometry.to_crop(pixels[..., 2], 256).astype(int) - crop.pixels()[..., 2]).max() < 128


def page_of_text():
    page = np.full((600, 450, 3), 250, np.uint8)
    for line in range(30, 580, 22):
        cv2.putText(page, "Consent form for the screening", (20, line), 0, 0.7, (20, 20, 20), 2)
    return page


NOT_FUNDUS = {
    "black": np.zeros((300, 400, 3), np.uint8),
    "white": np.full((300, 400, 3), 255, np.uint8),
    "orange": np.full((300, 400, 3), (200, 90, 40), np.uint8),
    "sensor noise": np.random.default_rng(0).integers(0, 5, (300, 400, 3), np.uint8),
    "noise": np.random.default_rng(0).integers(0, 255, (300, 400, 3), np.uint8),
    "empty disc": cv2.circle(np.zeros((300, 400, 3), np.uint8), (200, 150), 140, (180, 80, 40), cv2.FILLED),
    "text": page_of_text(),
    "landscape": load_sample_image("china.jpg"),
    "flower": load_sample_image("flower.jpg"),
    "one pixel": np.full((1, 1, 3), 99, np.uint8),
    "sliver": np.full((2, 3000, 3), 99, np.uint8),
    "thumbnail": fundus(height=32),
}


@pytest.mark.parametrize("name", NOT_FUNDUS)
def test_a_picture_of_no_retina_is_ungradable(name):
    assert crop_file(saved(NOT_FUNDUS[name]), 256)[0].status == "ungradable"


@pytest.mark.parametrize("name", ["622_left", "11439_left"])
def test_dim_real_photographs_are_kept(real_data, name):
    assert crop_file((real_data / f"graded/eyepacs/{name}.jpeg").read_bytes(), 512)[0].status == "ok"


def test_a_real_photograph_that_lost_most_of_its_rows_is_located_but_not_graded(real_data):
    crop = crop_file((real_data / "graded/eyepacs/492_right.jpeg").read_bytes(), 512)[0]
    assert crop.geometry.radius_x == pytest.approx(0.45 * crop.geometry.width, rel=0.03)
    crops = torch.from_numpy(crop.pixels()).permute(2, 0, 1)[None]
    assert Judge(None)(crops, torch.zeros(1, 0)).verdict == Verdict.PART_HIDDEN
