import io

import cv2
import numpy as np
import pytest
from PIL import Image

from retiscreen.fundus.crop import crop_file
from retiscreen.prediction.finding import Original
from retiscreen.review.pictures import clean_photograph
from tests.support import saved


def cleaned(pixels, kind="JPEG", **options):
    data = saved(pixels, kind, **options)
    crop, photograph = crop_file(data, 128)
    return clean_photograph(Original(data, photograph, crop.geometry))


@pytest.mark.parametrize(
    ("diameter", "kind", "expected"),
    [(400, "JPEG", 400), (1500, "JPEG", 1500), (2400, "JPEG", 1200), (2200, "BMP", 1100)],
)
def test_it_is_the_upright_field_alone_with_the_detail_that_the_model_does_without(diameter, kind, expected):
    radius = diameter // 2
    x, y = round(1.5 * radius), round(0.85 * radius)  # the frame cuts the top and the bottom
    pixels = np.zeros((2 * y, round(2.7 * radius), 3), np.uint8)
    cv2.circle(pixels, (x, y), radius, (190, 90, 40), cv2.FILLED)
    cv2.circle(pixels, (x + radius // 2, y - radius // 4), 3, (40, 10, 10), cv2.FILLED)
    cv2.putText(pixels, "4711", (x - radius, radius // 8), 0, radius / 400, (255, 255, 255), 2)
    exif = Image.Exif()
    exif[274] = 8
    picture = cleaned(np.rot90(pixels, -1).copy(), exif=exif, quality=95) if kind == "JPEG" else cleaned(pixels, kind)

    assert picture.shape[:2] == pytest.approx((expected, expected), rel=0.02)
    assert picture[..., 2].max() < 120
    side = len(picture)
    inner = picture[side // 4 : -side // 4, side // 5 : -side // 5, 0]
    down, across = np.argwhere(inner < 100).mean(0) + np.array([side // 4, side // 5])
    assert (across / side, down / side) == pytest.approx((0.75, 0.375), abs=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (900, 40), (30, 3000), (1200, 1200)])
@pytest.mark.parametrize("level", [0, 130])
def test_what_is_no_retina_has_a_picture_too(shape, level):
    picture = cleaned(np.full((*shape, 3), level, np.uint8))
    assert Image.open(io.BytesIO(saved(picture, "JPEG"))).width <= 2048
    assert picture.max() == pytest.approx(level, abs=2)
