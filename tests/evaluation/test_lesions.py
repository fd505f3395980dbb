import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from retiscreen.data.lesion_folders import Outlined, read_outlined
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.lesions import LesionTally
from retiscreen.io.files import Files
from tests.packing import write
from tests.support import fundus, saved


def test_pixel_aupr_equals_scikit_learns(small_set):
    rng, tally, truths, scores = np.random.default_rng(0), LesionTally(100), [], []
    for case in read_outlined(Files(), str(small_set / "lesions"), 128):
        assert set(case.kinds) == {"haemorrhages", "hard_exudates"}
        truth, retina = case.kinds["haemorrhages"] | case.kinds["hard_exudates"], case.crop.geometry.retina(128) > 0
        evidence = (rng.integers(0, 180, (128, 128)) + 60 * truth).astype(np.uint8)
        tally.add(case, evidence, referred=True)
        truths += truth[retina].tolist()
        scores += evidence[retina].tolist()
    found = tally.figures(100)
    assert (found.aupr, found.chance) == pytest.approx(
        (average_precision_score(truths, scores), np.mean(truths)), abs=1e-6
    )


def test_dice_and_lesion_counts_by_hand(small_crops):
    truth, evidence = np.zeros((64, 64), bool), np.zeros((64, 64), np.uint8)
    truth[20:22, 20:24] = truth[40, 40:42] = True
    evidence[20:22, 22:26] = evidence[30, 30] = evidence[34, 34] = 200
    case, tally = (
        Outlined(small_crops.crop(small_crops.rows.iloc[0]), {"dots": truth}, np.zeros_like(truth)),
        LesionTally(200),
    )
    tally.add(case, evidence, referred=True)
    tally.add(case, evidence, referred=False)
    found = tally.figures(100)
    names = ("dice", "dice_ungated", "lesion_recall", "lesion_precision")
    assert [found.get(name) for name in names] == pytest.approx([8 / 30, 16 / 40, 1 / 4, 1 / 3], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "side", "message"), [("dots/a.png", 9, "not the size"), ("dots/b.png", 240, "not a lesion folder")]
)
def test_masks_that_do_not_match_are_refused(tmp_path, name, side, message):
    write({"images/a.png": saved(fundus()), name: saved(np.zeros((side, side), np.uint8))}, tmp_path)
    with pytest.raises(RetiscreenError, match=message):
        list(read_outlined(Files(), str(tmp_path), 64))
