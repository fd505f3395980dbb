import shutil

import numpy as np
import pytest

from retiscreen.data.crop_set import CropSet
from retiscreen.prediction.description import Description
from tests.packing import write
from tests.serving import run_stages
from tests.support import fundus, invoke, saved

pytestmark = pytest.mark.slow


def test_a_graders_corrections_reach_the_training_set(own_tiny, browse, tmp_path, monkeypatch):
    before = CropSet.open(own_tiny.root / "data/crops").usable().rows
    known = before.query("split == 'train' and grade == 0").iloc[0]
    inbox = {
        f"inbox/{name}.jpg": saved(fundus(900 + n, height=128), "JPEG") for n, name in enumerate(("new", "=other"))
    }
    write(inbox | {"inbox/blank.png": saved(np.zeros((200, 200, 3), np.uint8))}, tmp_path)
    shutil.copy(own_tiny.root / known["location"], tmp_path / "inbox/copy.jpg")
    table = b"image,patient,eye\ncopy.jpg,=A,left\nnew.jpg,=A,right\nblank.png,B,left\n=other.jpg,B,right\n"
    write({"visits.csv": table}, tmp_path)
    monkeypatch.chdir(tmp_path)
    invoke("predict", "inbox", "--model", own_tiny.root, "--out", "results", "--table", "visits.csv")

    page = browse(tmp_path / "results")
    for patient, keys in (("=A", "43"), ("B", "1u")):
        page.fill("#search", patient)
        page.keyboard.press("Enter")
        page.keyboard.type(keys)
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(own_tiny.root / "corrections" / download.value.suggested_filename)

    champion = own_tiny.registry().champion()
    own_tiny.change({"download.corrections": ["corrections"]})
    run_stages(own_tiny, "fingerprint", "download", "split", "preprocess", "train", "calibrate", "evaluate", "promote")
    after = CropSet.open(own_tiny.root / "data/crops").rows
    corrected = after[after["corrected"]].set_index(after["location"][after["corrected"]].str.split("/").str[-1])
    known_name = known["location"].split("/")[-1]
    assert corrected["grade"].fillna(-1).to_dict() == {known_name: 3, "new.jpg": 4, "=other.jpg": 1, "blank.png": -1}
    assert corrected.loc[[known_name, "new.jpg"], "split"].tolist() == ["train", "train"]
    assert not corrected.loc["blank.png", "gradable"]

    registry = own_tiny.registry()
    old, new = (
        registry.bundle(version, Description).description.lineage for version in (champion, registry.champion())
    )
    assert new.images["train"] == old.images["train"] + (corrected["split"][["new.jpg", "=other.jpg"]] == "train").sum()
