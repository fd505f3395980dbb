import numpy as np
import pytest
from PIL import Image

from retiscreen.data.lesion_folders import read_outlined
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from tests.packing import write
from tests.support import fundus, saved

PHOTOGRAPH = saved(fundus())
BLEED, DISC, DOUBTFUL = np.zeros((3, 240, 300), np.uint8)
BLEED[100:120, 100:130] = DISC[110:140, 200:230] = DOUBTFUL[60:90, 140:170] = 1


def read(files, folder):
    cases = read_outlined(Files(), str(write(files, folder)), 64)
    return [{kind: mask.tolist() for kind, mask in (case.kinds | {"disc": case.optic_disc}).items()} for case in cases]


def in_red(mask):
    image = Image.fromarray(mask).convert("P")
    image.putpalette([0, 0, 0, 255, 0, 0])
    return image


@pytest.fixture
def plain(tmp_path):
    files = {"images/a.png": PHOTOGRAPH, "haemorrhages/a.png": saved(BLEED * 255), "optic_disc/a.png": saved(DISC)}
    (case,) = read(files, tmp_path / "plain")
    assert list(case) == ["haemorrhages", "disc"]
    assert np.sum(case["haemorrhages"]) > 30
    return case


def test_idrids_layout(tmp_path, plain):
    files = {}
    for split, stem, mode in (("a. Training Set", "eye_01", "P"), ("b. Testing Set", "eye_55", "RGBA")):
        masks = f"2. All Segmentation Groundtruths/{split}"
        files[f"1. Original Images/{split}/{stem}.png"] = PHOTOGRAPH
        files[f"{masks}/2. Haemorrhages/{stem}_HE.tif"] = saved(in_red(BLEED).convert(mode), "TIFF")
        files[f"{masks}/5. Optic Disc/{stem}_OD.tif"] = saved(in_red(DISC), "TIFF")
    assert read(files, tmp_path / "set") == [plain, plain]


def test_ddrs_layout(tmp_path, plain):
    files = {}
    for split, masks in (("train", "label"), ("valid", "segmentation label")):
        files |= {f"{split}/image/1.png": PHOTOGRAPH, f"{split}/{masks}/HE/1.tif": saved(BLEED * 255, "TIFF")}
    assert [case["haemorrhages"] for case in read(files, tmp_path / "set")] == [plain["haemorrhages"]] * 2


@pytest.mark.parametrize(
    "mask",
    [BLEED * 189 + DOUBTFUL * 126, BLEED * 76, np.dstack([BLEED * 252 + DOUBTFUL * 63] * 3)],
    ids=["votes", "one grey", "votes in RGB"],
)
def test_a_lesion_needs_three_quarters_of_the_votes(tmp_path, plain, mask):
    files = {"images/a.png": PHOTOGRAPH, "hemorrhages/a.png": saved(mask), "Optic Disc/a.png": saved(DISC)}
    assert read(files | {"vessels/a.png": saved(DOUBTFUL)}, tmp_path / "set") == [plain]


def test_one_graders_mark_is_no_lesion_even_where_it_is_the_only_one(tmp_path):
    masks = {"spots/a.png": saved(BLEED * 252), "spots/b.png": saved(BLEED * 63)}
    cases = read({"images/a.png": PHOTOGRAPH, "images/b.png": PHOTOGRAPH, **masks}, tmp_path)
    assert [np.any(case["spots"]) for case in cases] == [True, False]


@pytest.mark.parametrize(
    ("masks", "message"),
    [(["5. Optic Disc/a.png"], "not a lesion folder"), (["ann/HE/a.png", "bob/HE/a.png"], "are both for a")],
)
def test_faults_are_named(tmp_path, masks, message):
    with pytest.raises(RetiscreenError, match=message):
        read({"images/a.png": PHOTOGRAPH} | dict.fromkeys(masks, saved(BLEED)), tmp_path)
