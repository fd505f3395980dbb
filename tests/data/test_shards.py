import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from retiscreen.data import cropping, shards
from retiscreen.data.set_aside import check_set_aside, write_set_aside
from retiscreen.errors import RetiscreenError
from tests.support import crop_set, fundus, invoke, saved


@pytest.fixture
def labels(small_set, tmp_path):
    return shutil.copytree(small_set, tmp_path / "set") / "labels.csv"


@pytest.fixture
def cropped(monkeypatch):
    """The files that get cropped."""
    seen, crop = [], cropping.crop_file
    monkeypatch.setattr(shards, "CROPS_PER_SHARD", 16)
    monkeypatch.setattr(cropping, "crop_file", lambda data, size: seen.append(data) or crop(data, size))
    return seen


def test_only_new_and_changed_images_are_cropped_and_old_crops_are_dropped(labels, tmp_path, cropped):
    before = crop_set(labels, tmp_path / "crops")
    gone = before.crop(before.rows.iloc[0]).jpeg
    cropped.clear()
    fresh = [saved(fundus(seed), "JPEG") for seed in (101, 102)]
    (labels.parent / before.rows["image"][0]).write_bytes(fresh[0])
    (labels.parent / "new.jpg").write_bytes(fresh[1])
    labels.write_text(labels.read_text() + "new.jpg,0,99,train,yes\n")
    after = crop_set(labels, tmp_path / "crops")
    assert sorted(cropped) == sorted(fresh)
    assert not any(gone in path.read_bytes() for path in (tmp_path / "crops").glob("*.bin"))
    anew = crop_set(labels, tmp_path / "anew")
    assert list(map(after.crop, after.rows.itertuples())) == list(map(anew.crop, anew.rows.itertuples()))


def test_an_interrupted_job_keeps_its_finished_shards(labels, tmp_path, cropped, monkeypatch):
    write = shards.write_table

    def die_on_the_third(table, path):
        if len(list(path.parent.glob("*.csv"))) == 2:
            raise KeyboardInterrupt
        write(table, path)

    with monkeypatch.context() as patch:
        patch.setattr(shards, "write_table", die_on_the_third)
        with pytest.raises(KeyboardInterrupt):
            crop_set(labels, tmp_path / "crops")
    cropped.clear()
    resumed = crop_set(labels, tmp_path / "crops")
    assert len(cropped) == 50 - 32
    assert resumed.rows.equals(crop_set(labels, tmp_path / "undisturbed").rows)


def test_another_size_reuses_nothing(labels, tmp_path):
    crop_set(labels, tmp_path / "crops")
    crops = crop_set(labels, tmp_path / "crops", size=96)
    assert {crops.crop(row).pixels().shape for row in crops.rows.itertuples()} == {(96, 96, 4)}


def test_a_damaged_shard_is_noticed(labels, tmp_path):
    crops = crop_set(labels, tmp_path / "crops")
    with next(crops.folder.glob("*.bin")).open("r+b") as file:
        file.write(b"damage")
    with pytest.raises(RetiscreenError, match="damaged"):
        crops.crop(crops.rows.iloc[0])


def test_every_input_is_accounted_for(labels, tmp_path):
    folder = labels.parent
    (folder / "=blank.png").write_bytes(saved(np.zeros((99, 99, 3), np.uint8)))
    (folder / "cut.jpg").write_bytes(saved(fundus(), "JPEG")[:2000])
    (folder / "ungraded.jpg").write_bytes(saved(fundus(77), "JPEG"))
    shutil.copy(folder / "images/synthetic15_left.jpg", folder / "copy.jpg")
    labels.write_text(
        labels.read_text() + "=blank.png,0,a,train\ncut.jpg,0,b,train\nungraded.jpg,,c,train\ncopy.jpg,0,d,train\n"
    )
    crops = crop_set(labels, tmp_path / "crops")
    write_set_aside(crops.rows, crops.crop, tmp_path)
    listed = pd.read_csv(tmp_path / "set_aside.csv").set_index("image")["status"].to_dict()
    assert listed == {
        "'=blank.png": "ungradable",
        "cut.jpg": "unreadable",
        "ungraded.jpg": "excluded",
        "copy.jpg": "excluded",
    }
    assert (len(crops), len(crops.usable())) == (54, 50)
    assert Image.open(tmp_path / "set_aside.jpg").width == 800
    check_set_aside(crops.rows, 0.04, tmp_path)
    with pytest.raises(RetiscreenError, match="2 of 54 images cannot be used"):
        check_set_aside(crops.rows, 0.03, tmp_path)


def test_the_crop_command_writes_the_crops_of_training_and_overwrites_none(small_set, small_crops, tmp_path):
    first = small_crops.rows.iloc[0]
    for name, seed in (("in/a/eye.jpg", 1), ("in/b/EYE.png", 2)):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(saved(fundus(seed)))
    (tmp_path / "in/broken.jpg").write_bytes(b"")
    out = tmp_path / "in/out"
    for _ in range(2):
        invoke("crop", small_set / first.image, tmp_path / "in", "--out", out, "--size", 64)
    table = pd.read_csv(out / "crops.csv")
    assert table["status"].tolist() == ["ok", "unreadable", "ok", "ok"]
    assert (out / "synthetic0_left.jpg").read_bytes() == small_crops.crop(first).jpeg
    assert len({(out / name).read_bytes() for name in table["crop"].dropna()}) == 3
    with pytest.raises(RetiscreenError, match=r"holds eye\.jpg, which `crop` did not write"):
        invoke("crop", tmp_path / "in/a", "--out", tmp_path / "in/a")
