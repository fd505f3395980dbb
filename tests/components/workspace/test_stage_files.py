import shutil

import pytest

from components.workspace import dvc
from components.workspace.stage import run_stage
from retiscreen.errors import RetiscreenError
from tests.packing import write
from tests.serving import run_stages
from tests.support import run


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("model/NOTES.txt", "calibrate"),
        ("model/README.md", "calibrate"),
        ("data/images.csv", "download"),
        ("data/crops/my-list.csv", "preprocess"),
        ("data/stamps/notes.txt", "fingerprint"),
        ("training/maps/epoch_001.jpg", "train"),
        ("reports/plots/mine/roc.csv", "evaluate"),
        ("masks/predictions.csv", "export_masks"),
    ],
)
@pytest.mark.parametrize("has_journal", [True, False])
def test_a_users_file_in_a_stages_way_stops_the_first_stage_and_that_one(own_tiny, name, stage, has_journal):
    if not has_journal:
        shutil.rmtree(own_tiny.scratch)
    write({name: b"image,grade\nmine,2\n"}, own_tiny.root)
    for stopped in ("fingerprint", stage):
        with pytest.raises(RetiscreenError, match=name):
            run_stage(own_tiny, stopped)
    assert (own_tiny.root / name).read_bytes() == b"image,grade\nmine,2\n"


def test_a_note_added_to_a_stages_own_table_is_not_lost(own_tiny):
    with (own_tiny.root / "reports/scores.csv").open("a") as file:
        file.write("Check these two again\n")
    with pytest.raises(RetiscreenError, match=r"reports/scores\.csv"):
        run_stage(own_tiny, "evaluate")


def test_files_beside_the_masks_stay_when_the_masks_change(own_tiny):
    kept = dict.fromkeys(["masks/masks/drawing.png", "masks/overlays/good/a.jpg", "model/.DS_Store"], b"mine")
    write(kept, own_tiny.root)
    before = set(own_tiny.root.glob("masks/masks/synthetic*"))
    own_tiny.change({"export_masks.split": "val"})
    run_stages(own_tiny, "fingerprint", "calibrate", "export_masks")
    assert all((own_tiny.root / name).read_bytes() == b"mine" for name in kept)
    assert before
    assert before.isdisjoint(own_tiny.root.glob("masks/masks/*"))


def test_what_dvc_restored_is_the_stages_own(own_tiny):
    table = own_tiny.root / "data/splits.csv"
    ours = table.read_bytes()
    table.write_bytes(ours.replace(b",train,", b",test,", 1))
    dvc.record(own_tiny.root, "split")
    run_stage(own_tiny, "split")
    assert table.read_bytes() == ours


@pytest.mark.slow
def test_dvc_itself_deletes_nothing_before_a_stage(own_tiny):
    write({"data/splits.csv": b"mine"}, own_tiny.root)
    errors = run("dvc", "repro", "--single-item", "--force", "split", cwd=own_tiny.root, ok=False).stderr
    assert "data/splits.csv, which `split` did not write" in errors
    assert (own_tiny.root / "data/splits.csv").read_bytes() == b"mine"
