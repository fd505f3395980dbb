import pytest

from components.storage import Storage
from retiscreen.data.grades import is_referable
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings, SplitSettings
from retiscreen.data.shards import update_shards
from retiscreen.data.splits import assign_splits
from retiscreen.errors import RetiscreenError
from retiscreen.io.memo import Memo
from tests.packing import forms, parts, write
from tests.support import inventory


def test_the_official_tables_give_the_papers_split(real_data):
    images = inventory(eyepacs=str(real_data / "kaggle"), max_missing=1)
    images = assign_splits(images.assign(location="any"), SplitSettings())
    assert images["split"].value_counts().to_dict() == {"train": 35_126, "val": 10_906, "test": 42_670}
    assert is_referable(images).groupby(images["split"]).sum().to_dict() == {
        "train": 6_873,
        "val": 2_056,
        "test": 8_225,
    }


@pytest.mark.parametrize("which", ["drawn", "real"])
def test_every_form_gives_identical_shards(which, request, tmp_path, s3, bucket):
    folder = (
        request.getfixturevalue("drawn_kaggle") if which == "drawn" else request.getfixturevalue("real_data") / "kaggle"
    )
    roots = []
    for name, files in forms(folder).items():
        roots.append(write(files, tmp_path / name))
        if name in ("parts", "extracted"):
            roots.append(f"s3://{bucket}/{name}")
            for key, data in files.items():
                s3.put_object(Bucket=bucket, Key=f"{name}/{key}", Body=data)
    roots.append(tmp_path / "one zip/all.zip")

    shards = []
    for number, root in enumerate(roots):
        settings = DownloadSettings(
            eyepacs=str(root), test_labels=str(folder / "retinopathy_solution.csv"), max_missing=1
        )
        images = take_inventory(Storage(), settings, Memo()).query("location != ''")
        rows = update_shards(tmp_path / str(number), images, Storage(), 512, "")
        assert rows["status"].tolist() == ["ok"] * len(list(folder.glob("*/*.jpeg")))
        shards.append({path.name: path.read_bytes() for path in (tmp_path / str(number)).glob("*.bin")})
    assert all(other == shards[0] for other in shards)


def test_without_test_labels_it_stops_unless_asked_to_split_the_training_set(drawn_kaggle, tmp_path):
    root = str(write(parts(drawn_kaggle), tmp_path))
    with pytest.raises(RetiscreenError, match=r"retinopathy_solution\.csv.*train_only"):
        inventory(eyepacs=root)
    assert inventory(eyepacs=root, eyepacs_split="train_only")["split"].tolist() == [""] * 4


@pytest.mark.parametrize(
    ("part", "keep", "message"),
    [
        ("test.zip.002", None, "test.zip.002 is missing"),
        ("test.zip.001", 100, "test.zip.001 is cut short"),
        ("test.zip.003", None, "fetch the parts after test.zip.002"),
        ("test.zip.003", 10, "or that part again"),
        ("trainLabels.csv.zip", 30, "trainLabels.csv.zip is damaged"),
        ("trainLabels.csv.zip", None, "holds no trainLabels.csv"),
    ],
)
def test_a_missing_or_short_part_is_named(drawn_kaggle, tmp_path, part, keep, message):
    files = parts(drawn_kaggle)
    data = files.pop(part)
    write(files | ({part: data[:keep]} if keep else {}), tmp_path)
    with pytest.raises(RetiscreenError, match=message):
        inventory(eyepacs=str(tmp_path), test_labels=str(drawn_kaggle / "retinopathy_solution.csv"))


def test_a_damaged_member_is_set_aside_by_its_checksum(drawn_kaggle, tmp_path):
    files = parts(drawn_kaggle)
    files["train.zip.001"] = files["train.zip.001"][:2000] + bytes(8) + files["train.zip.001"][2008:]
    images = inventory(eyepacs=str(write(files, tmp_path / "in")), eyepacs_split="train_only")
    assert update_shards(tmp_path / "out", images, Storage(), 64, "")["status"].tolist() == [
        "ok",
        "ok",
        "ok",
        "unreadable",
    ]
