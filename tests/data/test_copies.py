import numpy as np
import pytest
from PIL import Image

from retiscreen.data.copies import near_pairs
from retiscreen.data.crop_set import CropSet
from retiscreen.io.files import Files
from tests.packing import write
from tests.support import fundus, inventory, saved

EYE = fundus(1, grade=2, height=400)
ORIGINAL = saved(EYE, "JPEG", quality=95)
HALVED = saved(Image.fromarray(EYE).reduce(2), "JPEG", quality=70)


def outcome(folder, *rows):
    """Each image's reason to be left out, from rows of (file, grade, patient, split)."""
    lines = [f"{number}.jpg,{grade},{patient},{split}" for number, (_, grade, patient, split) in enumerate(rows)]
    table = "\n".join(["image,grade,patient,split", *lines])
    write({"labels.csv": table.encode()} | {f"{number}.jpg": row[0] for number, row in enumerate(rows)}, folder)
    crops = CropSet.make(folder / "crops", inventory(folder / "labels.csv"), Files(), 128, "").rows
    assert ((crops["status"] == "ok") == (crops["reason"] == "")).all()
    return crops["reason"].tolist()


@pytest.mark.parametrize(
    "copy",
    [
        ORIGINAL,
        saved(EYE, "JPEG", quality=60),
        HALVED,
        saved(EYE[:, 45:-45]),
        *(saved(np.flip(EYE, axes).copy()) for axes in (1, 0, (0, 1))),
    ],
    ids=["identical", "saved again", "resized", "margins cut", "mirrored", "upside down", "turned"],
)
def test_a_copy_is_kept_once_in_the_most_held_out_split(tmp_path, copy):
    other = saved(fundus(2, grade=2, height=400))
    rows = (ORIGINAL, 2, "a", "train"), (copy, 2, "b", "test"), (other, 2, "c", "train")
    assert outcome(tmp_path, *rows) == ["a copy of 1.jpg in test", "", ""]


@pytest.mark.parametrize("copy", [ORIGINAL, HALVED], ids=["identical", "resized"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_copies_with_different_grades_are_named_and_left_out(tmp_path, copy, split):
    reason = f"copies with different grades: 0.jpg in test is grade 3, and 1.jpg in {split} is grade 0"
    assert outcome(tmp_path, (ORIGINAL, 3, "a", "test"), (copy, 0, "b", split)) == [reason, reason]


def test_other_exposures_fields_and_eyes_are_not_copies(tmp_path):
    shaded = (EYE * np.linspace(0.85, 1, EYE.shape[1])[:, None]).astype(np.uint8)
    pictures = [EYE, shaded, shaded[:, ::-1] // 2, *(fundus(seed) // 6 for seed in range(2, 12))]
    rows = [(saved(picture), 2, patient, "train") for patient, picture in enumerate(pictures)]
    assert set(outcome(tmp_path, *rows)) == {""}


def test_of_one_patients_images_only_identical_ones_are_copies(tmp_path):
    rows = [(data, 2, "a", "val") for data in (ORIGINAL, HALVED, ORIGINAL)]
    assert outcome(tmp_path, *rows) == ["", "", "a copy of 0.jpg in val"]


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_the_search_finds_what_comparing_all_pairs_finds(count):
    rng = np.random.default_rng(count)
    bits = rng.random((count, 256)) < 0.5
    bits = np.concatenate([bits, bits ^ (rng.random((count, 256)) < 0.1)])
    signs = np.where(bits, 1, -1).astype(np.float32)
    expected = np.argwhere(np.triu((256 - signs @ signs.T) / 2 <= 52, 1))
    assert len(expected) == count
    assert near_pairs(np.packbits(row).tobytes().hex() for row in bits) == [(*pair, ()) for pair in expected]
