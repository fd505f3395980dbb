import numpy as np
import pytest

from retiscreen.oct import augment
from retiscreen.oct.batches import drawn_as, to_example
from retiscreen.oct.scan import to_bscans
from retiscreen.oct.settings import Grid, Vocabulary
from retiscreen.oct.synthetic import SPACING_UM, draw_volume
from retiscreen.oct.volumes import Stack, Volume


@pytest.fixture(scope="module")
def scan():
    pixels, truth, _ = draw_volume(np.random.default_rng(1), cysts=True, subretinal=False)
    return to_bscans(Volume(Stack(pixels[2:3], np.ones(1)), SPACING_UM, (1, 128)), Grid())[0], truth[2]


def test_flattening_keeps_every_pixel_of_the_retina_and_levels_its_bottom(scan):
    flat, rows = scan[0].flattened()
    before, after = (bscan.band(range(len(bscan.image)), 1.5).regions for bscan in (scan[0], flat))
    assert np.array_equal(np.take_along_axis(before, rows, 0), after)
    assert (before >= 0).sum() == (after >= 0).sum()
    assert np.ptp(flat.surfaces[1]) < 4 < np.ptp(scan[0].surfaces[1])


@pytest.mark.parametrize("seed", range(10))
def test_labels_stay_with_their_pixels_and_drawn_fluid_lies_where_its_kind_does(scan, seed):
    rng = np.random.default_rng(seed)
    example = augment.stretched(to_example(*scan, Grid()), rng)
    example = augment.with_cysts(augment.with_subretinal_fluid(example, Grid(), rng), Grid(), rng)
    top, bottom = example.surfaces
    rows = np.arange(len(example.image))[:, None] + 0.5
    assert ((rows > top) & (rows < bottom) != (example.regions >= 0) | (example.drawn > 0)).mean() < 0.02
    assert np.median(example.image[example.truth > 0]) < 0.2 < 0.4 < np.median(example.image[example.regions >= 0])
    assert np.median(example.image[example.drawn == augment.SUBRETINAL]) < 0.5
    last_rows = np.where(example.drawn == augment.SUBRETINAL, rows, 0).max(0)
    assert np.median((bottom - last_rows)[last_rows > 0]) < 7
    assert ((rows - top) / (bottom - top))[example.drawn == augment.CYST].min() > 0.08


@pytest.mark.parametrize(
    ("findings", "cyst", "subretinal"),
    [
        (Vocabulary().findings, [1, 0], [0, 1]),
        ({"a": ["Sub-retinal fluid"], "b": [], "c": []}, [0, 1, 1], [1, 0, 0]),
        ({"fluid": []}, [1], [1]),
        ({"srf": []}, [1], [1]),
    ],
)
def test_drawn_fluid_takes_the_findings_whose_names_fit(findings, cyst, subretinal):
    allowed = drawn_as(Vocabulary(findings=findings))
    assert (allowed[augment.CYST].tolist(), allowed[augment.SUBRETINAL].tolist()) == (cyst, subretinal)
