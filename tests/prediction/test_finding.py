from dataclasses import replace

import cv2
import numpy as np
import pytest

from retiscreen.fundus.crop import crop_file
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.decisions import NO_BETTER_THAN_CHANCE, Calibration
from retiscreen.prediction.description import Description
from retiscreen.prediction.finding import Finding
from retiscreen.prediction.predictor import Predictor
from tests.support import fundus, saved


@pytest.fixture
def finding(tiny):
    """Of a referred eye, from the evidence for each kind."""
    predictor = Predictor.load(tiny / "model")
    crop, photograph = crop_file(saved(fundus(height=400)), 64)

    def make(kinds, threshold=0, **changes):
        reading = replace(predictor.reader.read(crop), evidence=kinds.sum(0, np.uint8), kinds=kinds)
        decisions = predictor.decisions.model_copy(update={"mask_level": 100} | changes)
        return Finding(crop, photograph, reading, decisions, threshold)

    return make


def test_each_lesion_has_one_kind_in_the_count_and_in_the_picture(finding):
    kinds = np.zeros((4, 64, 64), np.uint8)
    kinds[0, 20, 20] = kinds[0, 30, 40] = kinds[0, 40, 20] = 250
    kinds[1, 41:44, 20:24] = 200  # the last microaneurysm is the edge of this haemorrhage
    kinds[2, 44:47, 20:24] = 200  # and this exudate touches it
    found = finding(kinds)
    assert found.lesion_counts == {"microaneurysms": 2, "haemorrhages": 1, "hard_exudates": 1, "soft_exudates": 0}
    picture = found.kinds()
    assert np.array_equal(picture > 0, found.mask() > 0)
    assert [cv2.connectedComponents(np.uint8(picture == kind))[0] - 1 for kind in (1, 2, 3, 4)] == [2, 1, 1, 0]
    assert set(finding(kinds, threshold=1.1).lesion_counts.values()) == {0}


def test_a_referred_eye_with_only_faint_evidence_shows_the_strongest_unless_its_bundle_is_of_format_1(finding):
    kinds = np.zeros((4, 64, 64), np.uint8)
    kinds[1, 20:23, 20:23], kinds[1, 40:43, 40:43] = 60, 20
    assert finding(kinds).marked.sum() == 9
    assert not finding(kinds, faintest_level=None).mask().any()
    assert not finding(kinds // 20).mask().any()


def test_a_weak_model_is_named(tiny):
    description = Bundle.load(tiny / "model", Description).description
    flat = Calibration(slope=NO_BETTER_THAN_CHANCE, intercept=0)
    for changes, caution in (({"calibration": flat}, "no better than chance"), ({"mask_level": 255}, "every level")):
        sound = description.decisions.model_copy(
            update={"calibration": Calibration(slope=1, intercept=0), "mask_level": 90}
        )
        weak = sound.model_copy(update=changes)
        said = [" ".join(description.model_copy(update={"decisions": one}).cautions()) for one in (sound, weak)]
        assert [caution in text for text in said] == [False, True]
    page = (tiny / "reports/report.html").read_text()
    assert all(caution.split("'")[0] in page for caution in description.cautions())
