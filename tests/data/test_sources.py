import pytest

from retiscreen.data.crop_set import CropSet
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from tests.packing import write, zipped
from tests.support import fundus, inventory, saved
from tests.tables import listed


@pytest.mark.parametrize(
    "classes",
    [
        "0 1 2 3 4",
        "No_DR Mild Moderate Severe Proliferate_DR",
        "anodr bmilddr cmoderatedr dseveredr eproliferativedr",
        "anormal bmildDR cmoderateDR dsevereDR eproDR",
        "0-none 1-mild 2-moderate 3-severe 4-pdr",
        "class_0 class_1 class_2 class_3 class_4",
    ],
)
@pytest.mark.parametrize(("layout", "split"), [("{}", ""), ("valid/{}", "val"), ("{}/Testing Set/march", "test")])
def test_class_folders(tmp_path, classes, layout, split):
    files = {f"{layout.format(name)}/{grade}.png": b"" for grade, name in enumerate(classes.split())}
    rows = listed(write(files | {"README.txt": b"", "0/Thumbs.db": b""}, tmp_path)).sort_values("grade")
    assert rows["location"].tolist() == [str(tmp_path / name) for name in files]
    assert rows["grade"].tolist() == [0, 1, 2, 3, 4]
    assert set(rows["split"]) == {split}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("No_DR/a.png DR/b.png Glaucoma/c.png", "folders that name no grade: DR, Glaucoma"),
        ("0/a.png 1/b.png", "only 0 and 1"),
        ("0/a.png 1/b.png 2/c.png 3/d.png", "classes 0 to 3, not 0 to 4"),
        ("train/0/a.png test/b.png", "in no class folder: test/b.png"),
        ("a.csv b.csv", "exactly one label table"),
        ("notes.txt", "neither a label table nor photographs"),
    ],
)
def test_a_folder_is_never_guessed_at(tmp_path, names, message):
    with pytest.raises(RetiscreenError, match=message):
        listed(write(dict.fromkeys(names.split(), b""), tmp_path))


def test_a_folders_table_may_be_zipped_and_its_pictures_bitmaps(tmp_path):
    write({"labels.csv.zip": zipped({"labels.csv": b"image,grade\na,2"}), "pictures/a.bmp": b""}, tmp_path)
    assert listed(tmp_path)["location"].tolist() == [str(tmp_path / "pictures/a.bmp")]


def test_an_image_marked_ungradable_is_cropped_but_not_trained_on(tmp_path):
    write({"list.txt": b"a.png 2\nb.png 5\n", "a.png": saved(fundus(1)), "b.png": saved(fundus(2))}, tmp_path)
    CropSet.make(tmp_path / "crops", inventory(tmp_path / "list.txt"), Files(), 64, "")
    crops = CropSet.open(tmp_path / "crops")
    marked = crops.rows.iloc[1]
    assert (marked.gradable, marked.status, marked.reason) == (False, "excluded", "the table marks it as ungradable")
    assert crops.crop(marked).pixels().shape == (64, 64, 4)
