import zlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from components.storage import Storage
from retiscreen.data.crop_set import CropSet
from retiscreen.data.inventory import take_inventory
from retiscreen.data.settings import DownloadSettings, SplitSettings
from retiscreen.data.splits import assign_splits
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from tests.packing import write
from tests.support import fundus, saved
from tests.tables import text

LABELLED = {
    "set/labels.csv": b"image,grade,site\na.jpg,0,north\nb.jpg,3,north\nc.jpg,5,south\nd.jpg,,south",
    **{f"set/{name}.jpg": name.encode() for name in "abcd"},
}
BEFORE = {b"a": "0", b"b": "3", b"c": "ungradable", b"d": ""}
INBOX = {f"inbox/{name.upper()}.jpg": name.encode() for name in "abcdef"}


def corrected(folder, *tables, memo=None, **more):
    """Each table is its rows of `image`, `grade` and perhaps `patient`."""
    header = ("image", "grade", "patient")
    write({f"saved/{n}.csv": text([header[: len(rows[0])], *rows]) for n, rows in enumerate(tables)}, folder)
    sources = DownloadSettings(**{"labels": ["set/labels.csv"], "corrections": ["saved"]} | more)
    return take_inventory(Files(folder), sources, Memo(memo))


def labels(folder, rows):
    """By the file's content: its label as a grader gives it, and whether that was corrected."""
    words = rows["grade"].astype("string").fillna("").mask(~rows["gradable"].fillna(True), "ungradable")
    contents = [(folder / location).read_bytes() for location in rows["location"]]
    assert len(set(contents)) == len(rows)
    return dict(zip(contents, zip(words, rows["corrected"], strict=True), strict=True))


@pytest.fixture
def folder(tmp_path):
    return write(LABELLED | INBOX, tmp_path)


ROW = st.tuples(st.sampled_from([*INBOX, "set/a.jpg", "set/c.jpg"]), st.sampled_from([*"01234", "ungradable", ""]))


@settings(max_examples=10)
@given(st.lists(st.lists(ROW, min_size=1, max_size=5), min_size=1, max_size=3))
def test_the_last_word_on_each_photograph_holds_under_any_path(tmp_path_factory, tables):
    folder = write(LABELLED | INBOX, tmp_path_factory.mktemp("corrections"))
    expected = BEFORE | {(folder / path).read_bytes(): grade for rows in tables for path, grade in rows if grade}
    rows = corrected(folder, *tables)
    assert labels(folder, rows) == {name: (grade, grade != BEFORE.get(name)) for name, grade in expected.items()}
    assert rows["referable"].equals(rows["grade"] >= 2)
    assert rows["image"][:4].tolist() == ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    assert rows["extra:site"].notna().all()


def test_a_run_says_what_changed_in_counts(folder, said):
    first = [("a", 1), ("b.jpg", "ungradable"), (folder / "inbox/C.jpg", "ungradable"), ("../inbox/E.jpg", 0)]
    corrected(folder, first, memo=folder / "memo")
    corrected(folder, first, [("a", 2), ("inbox/E.jpg", 0)], memo=folder / "memo")
    counts = "Corrections: grades changed (1), marked ungradable (1), images added (1), grades confirmed (1). "
    assert said == [f"{counts}New since the last run: {new}" for new in (4, 1)]


def test_a_folders_tables_count_in_the_order_that_a_browser_numbers_them(folder):
    names = ["corrections", "corrections (2)", "corrections (10)"]
    for grade, name in enumerate(names, 1):
        write({f"saved/{name}.csv": text([("image", "grade"), ("a", grade)])}, folder)
        assert corrected(folder)["grade"][0] == grade


def test_an_empty_folder_changes_nothing(folder):
    (folder / "saved").mkdir()
    pd.testing.assert_frame_equal(corrected(folder), corrected(folder, corrections=[]))


def test_an_added_photograph_joins_its_patient_and_moves_no_one(tmp_path):
    people = range(60)
    rows = [("image", "grade", "patient"), *((f"{n}.jpg", 3 * (n % 2), f"P{n:03}") for n in people)]
    files = {f"{place}/{n}.jpg": f"{place[0]}{n}".encode() for n in people for place in ("set", "same", "new")}
    write({"set/labels.csv": text(rows)} | files, tmp_path)
    before = assign_splits(corrected(tmp_path, corrections=[]), SplitSettings())
    by_id = [(f"new/{n}.jpg", 2, f"p{n}") for n in people[:30]]
    by_content = [(f"{place}/{n}.jpg", 3 * (n % 2), f"visit {n}") for n in people[30:] for place in ("new", "same")]
    after = assign_splits(corrected(tmp_path, by_id, by_content), SplitSettings())
    assert after[["patient", "split"]].to_numpy().tolist() == 2 * before[["patient", "split"]].to_numpy().tolist()


def test_a_digest_keeps_a_grade_from_another_eye_under_the_same_name(folder):
    digest = f"1-{zlib.crc32(b'a'):08x}"
    write({"saved/0.csv": text([("image", "grade", "digest"), ("inbox/A.jpg", 4, digest)])}, folder)
    write({"inbox/A.jpg": b"b"}, folder)
    assert corrected(folder)["grade"][:2].tolist() == [4, 3]


def test_corrections_whose_files_are_gone_are_not_passed_over(folder):
    with pytest.raises(RetiscreenError, match=r"1 of 5 listed images have no file: corrections/gone/x\.jpg"):
        corrected(folder, [("a", 1), ("/gone/x.jpg", 2)])
    with pytest.raises(RetiscreenError, match=r"names no photograph that can be found, such as E\.jpg.*`images: DIR`"):
        corrected(folder, [("E.jpg", 2)])
    assert len(corrected(folder, corrections=[{"path": "saved", "images": "inbox"}])) == 5


@pytest.mark.parametrize(
    ("table", "message"),
    [("image,grade\na.jpg,2", "could be a.jpg or set/a.jpg"), ("image,diagnosis\nb,0\nc,1", "only 0 and 1")],
)
def test_doubt_of_a_correction_stops_the_run(folder, table, message):
    write({"saved/0.csv": table.encode(), "a.jpg": b"another"}, folder)
    with pytest.raises(RetiscreenError, match=message):
        corrected(folder)


def test_the_index_has_the_corrections_and_one_of_a_resized_copy_holds_for_the_original(tmp_path):
    eye = Image.fromarray(fundus(1, grade=2, height=400))
    files = {"set/a.jpg": saved(eye), "set/b.jpg": saved(fundus(2)), "set/c.jpg": saved(fundus(3))}
    files["set/labels.csv"] = b"image,grade,split\na,0,test\nb,2,val\nc,2,val"
    write(files | {"small.jpg": saved(eye.reduce(2))}, tmp_path)
    images = corrected(tmp_path, [("small.jpg", 3), ("b", "ungradable")])
    CropSet.make(tmp_path / "crops", images, Files(tmp_path), 128, "")
    crops = CropSet.open(tmp_path / "crops")
    assert crops.rows["corrected"].tolist() == [True, True, False, True]
    assert crops.usable().rows[["image", "grade"]].to_numpy().tolist() == [["a", 3], ["c", 2]]
    marked = crops.rows.iloc[1]
    assert (marked.gradable, crops.crop(marked).pixels().shape) == (False, (128, 128, 4))


def test_a_photograph_is_the_same_in_s3_and_on_disk(folder, s3, bucket):
    table = [("image", "grade"), (f"s3://{bucket}/inbox/A.jpg", 4), (folder / "inbox/B.jpg", 1)]
    table += [(f"s3://{bucket}/inbox/{name}.jpg", 2) for name in ("E", "gone")]
    for name, data in (LABELLED | INBOX | {"saved/0.csv": text(table)}).items():
        s3.put_object(Bucket=bucket, Key=name, Body=data)
    places = [f"s3://{bucket}/{name}" for name in ("set/labels.csv", "saved", "none_yet")]
    rows = take_inventory(Storage(), DownloadSettings(labels=places[:1], corrections=places[1:], max_missing=1), Memo())
    assert rows["grade"].fillna(-1).tolist() == [4, 1, -1, -1, 2, 2]
    assert rows["location"][4:].tolist() == [f"s3://{bucket}/inbox/E.jpg", ""]
