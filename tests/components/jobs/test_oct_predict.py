import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence

from retiscreen.oct.predictor import OctPredictor
from tests import oct_files as write
from tests.oct_files import LOCALISER, PIXELS, RASTER, TRUTH
from tests.support import invoke


def test_every_file_has_a_row_and_amounts_follow_the_scans_pattern(tiny_oct, tmp_path, monkeypatch):
    real = OctPredictor.predict

    def as_drawn(predictor, volume):
        fluid = real(predictor, volume)
        for at, page in enumerate(volume.stack.pixels):
            fluid.mask[at] = TRUTH[np.abs(PIXELS - page.astype(int)).sum((1, 2)).argmin()]
        fluid.regions[fluid.mask > 0] = 0
        return fluid

    monkeypatch.setattr(OctPredictor, "predict", as_drawn)
    scans, stored = tmp_path / "scans", [0, 2, 4, 1, 3, 5]
    Image.fromarray(LOCALISER).save(write.as_folder(scans / "eye") / "letter 2024.jpg")
    write.as_dicom(scans, stored, "IM000001")
    write.as_vol(scans, RASTER[:1], pattern=2, with_surfaces=False)
    (scans / "other.mat").write_bytes(b"MATLAB")
    invoke("oct", "predict", scans, "--model", tiny_oct, "--spacing", 400, 8, 20, "--out", tmp_path / "out")

    table = pd.read_csv(tmp_path / "out/predictions.csv", index_col="volume")
    others = {"other.mat": "unreadable", "eye/letter 2024.jpg": "set_aside"}
    assert table["status"].to_dict() == dict.fromkeys(["IM000001", "v", "eye"], "ok") | others
    assert table["reason"][[*others, "v"]].notna().all()
    pixel_mm2 = 0.008 * 0.02
    cubic = table["cyst_mm3"].dropna().to_dict()
    assert cubic == pytest.approx(dict.fromkeys(["IM000001", "eye"], (TRUTH == 1).sum() * pixel_mm2 * 0.4), abs=1e-6)
    assert table["cyst_mm2"].dropna().to_dict() == pytest.approx({"v": (TRUTH[0] == 1).sum() * pixel_mm2})
    assert table["cyst_mm2"]["v"] > 0
    masks = ImageSequence.Iterator(Image.open(tmp_path / "out" / table["mask"]["IM000001"]))
    assert np.array_equal([np.array(page) for page in masks], TRUTH[stored])
