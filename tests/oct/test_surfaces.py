from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.oct_artefacts import ARTEFACTS, beside
from retiscreen.oct import plausibility
from retiscreen.oct.predictor import Fluid
from retiscreen.oct.scan import to_bscans
from retiscreen.oct.settings import Grid
from retiscreen.oct.synthetic import SPACING_UM, draw_volume
from retiscreen.oct.volumes import Stack, Volume

PIXELS, _, DEPTH = (part[1:4] for part in draw_volume(np.random.default_rng(0), cysts=True, subretinal=True))
DRAWN = np.stack([(DEPTH < 0).sum(1), (DEPTH < 1).sum(1)], 1)
ROWS, COLUMNS = np.indices(PIXELS.shape[1:])


def find(pixels, spacing=SPACING_UM, **stack):
    volume = Volume(Stack(np.stack(pixels), np.arange(len(pixels)), **stack), spacing, (1, 128))
    return to_bscans(volume, Grid())


def rows_off(bscans, drawn=DRAWN):
    return np.quantile(np.abs(np.stack([bscan.surfaces for bscan in bscans]) - drawn), 0.95, axis=(0, 2)).max()


def photograph():
    """A round field with a bright disc and dark vessels."""
    picture = (
        130
        * (np.hypot(ROWS - 80, (COLUMNS - 128) * 0.7) < 74)
        * (1 - np.abs(np.sin(ROWS / 20 + COLUMNS / 50)) ** 60 / 2)
    )
    return cv2.circle(picture.astype(np.uint8), (180, 80), 10, 220, -1)


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p,
        lambda p: p.astype(np.uint16) * 16,
        lambda p: np.pad(p[:, 12:], ((0, 0), (12, 0), (0, 0)), constant_values=255),
    ],
)
def test_the_surfaces_are_where_they_were_drawn(change):
    assert rows_off(find(change(PIXELS))) <= 3


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_the_surfaces_stay_on_the_retina(artefact, seed):
    rng = np.random.default_rng(seed)
    assert (
        rows_off(find([ARTEFACTS[artefact](page, rows[0], 8, rng) for page, rows in zip(PIXELS, DRAWN, strict=True)]))
        <= 5
    )


def test_neighbours_bring_back_a_top_that_a_thick_membrane_took_though_the_eye_moved():
    page, drawn = PIXELS[1], DRAWN[1]
    sheet = np.where((np.abs(ROWS - drawn[0] + 22) <= 4) & (COLUMNS < 100), 150, page).astype(np.uint8)
    pages = [np.roll(page, 9, 0), sheet, np.roll(page, -6, 0)]
    assert rows_off(find(pages, (1000, 8, 20))[1:2], drawn) > 15
    assert rows_off(find(pages, (100, 8, 20))[1:2], drawn) <= 3


def test_a_b_scan_unlike_its_neighbours_is_not_measured_unless_it_is_a_line_by_itself():
    thick = cv2.resize(PIXELS[1, 30:130], (256, 160))
    assert [bscan.fault for bscan in find([PIXELS[1], thick, PIXELS[1]], (100, 8, 20))] == [
        "",
        plausibility.UNLIKE_NEIGHBOURS,
        "",
    ]
    assert all(bscan.gradable for bscan in find([PIXELS[1], thick, PIXELS[1]], (0, 8, 20), is_raster=False))


@pytest.mark.parametrize(
    ("page", "fault"),
    [
        (PIXELS[1, ::-1], plausibility.UPSIDE_DOWN),
        (255 - PIXELS[1], plausibility.LIGHT_BACKGROUND),
        (beside(PIXELS[1], photograph()[40:120, 70:190]), plausibility.PART_RETINA),
        (np.roll(PIXELS[1], -int(np.median(DRAWN[1, 0])), 0), ""),
        (np.where(DEPTH[1] > 0.3, PIXELS[1] // 8 + 15, PIXELS[1] // 4 + 100 * (DEPTH[1] > 0)).astype(np.uint8), ""),
        (PIXELS[1].T, ""),
        (photograph(), ""),
        (np.random.default_rng(0).gamma(4, 8, ROWS.shape).astype(np.uint8), ""),
        (np.zeros_like(PIXELS[1]), plausibility.NO_RETINA),
        (np.full_like(PIXELS[1], 255), plausibility.NO_RETINA),
    ],
    ids=[
        "upside down",
        "negative",
        "localiser",
        "out of frame",
        "inner layers alone",
        "on its side",
        "photograph",
        "noise",
        "black",
        "white",
    ],
)
def test_what_is_not_a_retina_the_right_way_up_is_not_measured(page, fault):
    (bscan,) = find([page])
    assert not bscan.gradable
    assert fault in bscan.fault


def test_a_spacing_that_makes_the_retina_a_millimetre_thick_is_not_believed():
    assert not any(bscan.gradable for bscan in find(PIXELS, (400, 30, 20)))


def test_the_devices_surfaces_are_used_where_it_found_them():
    stated = DRAWN.swapaxes(0, 1) + np.array([-1.0, 2])[:, None, None]
    stated[:, :, :50] = np.nan
    found = np.stack([bscan.surfaces for bscan in find(PIXELS, surfaces=stated)], 1)
    assert np.allclose(found[..., 51:], stated[..., 51:])
    assert np.abs(found[..., :49] - DRAWN.swapaxes(0, 1)[..., :49]).max() <= 3


def test_a_volume_says_how_much_of_it_was_measured():
    regions = np.zeros((4, 2, 10), np.int8)
    regions[1], regions[0, :, :1] = -1, -1
    fluid = Fluid(
        0 * regions, regions, np.zeros((4, 1)), ["", "upside down", "", ""], np.arange(4), np.array([2, 1, 1, 1])
    )
    assert fluid.measured == pytest.approx((2 * 0.9 + 2) / 5)
    assert (fluid.has_amounts, fluid.reason) == (True, "upside down in B-scans 1")
    assert not replace(fluid, slabs=np.ones(4)).has_amounts
