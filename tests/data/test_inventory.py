import os

import pytest

from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from tests.support import inventory


def source(folder, rows, files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{folder.name}/{name}")
    (folder / "labels.csv").write_text("image,grade\n" + "\n".join(rows))
    return folder / "labels.csv"


def test_names_are_found_with_or_without_folder_extension_and_case(tmp_path):
    files = ["train/1_left.jpeg", "train/1_right.JPG", "x/2.5.png", "y/3.tif"]
    images = inventory(source(tmp_path, ["1_left,0", "1_RIGHT.jpg,1", "2.5,2", "y\\3.tif,3"], files))
    assert [os.path.relpath(path, tmp_path) for path in images["location"]] == files
    assert images["patient"].nunique() == 3
    assert images["eye"].tolist() == ["left", "right", "", ""]


def test_a_name_is_found_however_its_accents_and_spaces_were_typed(tmp_path):
    images = inventory(source(tmp_path, ["e\N{COMBINING ACUTE ACCENT}\N{NO-BREAK SPACE}1,2"], ["é 1.jpg"]))
    assert images["location"].tolist() == [str(tmp_path / "é 1.jpg")]


def test_sources_with_the_same_file_names_stay_apart(tmp_path):
    tables = [source(tmp_path / name, [f"1_left,{grade}"], ["1_left.jpg"]) for name, grade in (("a", 0), ("b", 3))]
    images = inventory(tables[0], tables[1].parent)
    assert images["grade"].tolist() == [0, 3]
    assert all(images[column].nunique() == 2 for column in ("image", "patient", "digest"))


def test_a_repeated_row_counts_once(tmp_path):
    assert len(inventory(source(tmp_path, ["a,", "a,1", "a.jpg,1"], ["a.jpg"])).query("grade == 1")) == 1


@pytest.mark.parametrize(
    ("rows", "files", "message"),
    [
        (["a,1", "a.jpg,2"], ["a.jpg"], "different grades: a, a.jpg"),
        (["a,1"], ["x/a.jpg", "y/a.jpg"], "could be any of x/a.jpg, y/a.jpg"),
        (["x/a.jpg,1"], ["y/a.jpg"], "1 of 1 listed images have no file: x/a.jpg"),
    ],
)
def test_faults_are_named(tmp_path, rows, files, message):
    with pytest.raises(RetiscreenError, match=message):
        inventory(source(tmp_path, rows, files))


def test_only_a_changed_file_is_read_again_even_if_its_date_is_put_back(tmp_path, monkeypatch):
    settings = DownloadSettings(labels=[str(source(tmp_path, ["a,1", "b,1"], ["a.jpg", "b.jpg"]))])
    first = take_inventory(Files(), settings, Memo(tmp_path / "memo"))
    before = (tmp_path / "a.jpg").stat()
    (tmp_path / "a.jpg").write_text("x" * before.st_size)
    os.utime(tmp_path / "a.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    read, digest = [], Files.digest
    monkeypatch.setattr(Files, "digest", lambda self, location: read.append(location) or digest(self, location))
    second = take_inventory(Files(), settings, Memo(tmp_path / "memo"))
    assert read == [str(tmp_path / "a.jpg")]
    assert (first["digest"] == second["digest"]).tolist() == [False, True]
