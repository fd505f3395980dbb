import hashlib

import pytest

from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.oct.cases import Cases
from retiscreen.oct.settings import PrepareSettings
from tests.packing import write
from tests.tables import text

PEOPLE = range(40)


def gather(folder, volumes, *columns):
    """From each volume's name and its cells in the volume table."""
    files = {f"volumes/{name}.tif": b"" for name in volumes}
    files["reports.csv"] = text([("volume", "finding"), *((name, "healthy") for name in volumes)])
    files["table.csv"] = text([("volume", *columns), *((name, *cells) for name, cells in volumes.items())])
    settings = PrepareSettings(volumes="volumes", reports="reports.csv", table="table.csv", test=0.3)
    return {case.source.name: case for case in Cases.gather(Files(write(files, folder)), settings).cases}


def split_in_0_2(key):
    return "test" if int(hashlib.sha256(f"0/{key}".encode()).hexdigest()[:16], 16) / 2**64 < 0.3 else "train"


@pytest.mark.parametrize(
    ("names", "title", "ids", "hashed"),
    [
        ("a{0} b{0}", "patient", "P{0} p{0}", "P{0} p{0}"),
        ("a{0} b{0}", "patient", "P{0:03} P{0:03}", "P{0:03} P{0:03}"),
        ("a{0} b{0}", "Patient No", "{0:04} {0}", "a{0} b{0}"),
        ("{0}_OD {0}_OS", "site", "x x", "{0}_od {0}_os"),
    ],
)
def test_a_patient_is_one_person_and_stays_where_their_split_was_right(tmp_path, names, title, ids, hashed):
    volumes = {}
    for person in PEOPLE:
        volumes |= zip(names.format(person).split(), zip(ids.format(person).split()), strict=True)
    cases = gather(tmp_path, volumes, title)
    assert len({case.patient for case in cases.values()}) == len(PEOPLE)
    for person in PEOPLE:
        one, other = (cases[name] for name in names.format(person).split())
        assert (one.patient, one.split) == (other.patient, other.split)
        assert one.split.replace("val", "train") in map(split_in_0_2, hashed.format(person).split())


@pytest.mark.parametrize("count", [1, 2, 40])
def test_a_table_without_val_lends_it_training_patients_and_never_test_ones(tmp_path, count):
    stated = {f"v{number}": ("train",) for number in range(count)} | {"last": ("test",)}
    splits = [case.split for case in gather(tmp_path, stated, "split").values()]
    assert (splits[0], splits.count("test")) == ("test", 1)
    assert min(1, count - 1) <= splits.count("val") <= count // 2


@pytest.mark.parametrize(
    ("volumes", "message"),
    [
        ({"a": ("P1", "train"), "b": ("p1", "test")}, "more than one split: P1"),
        ({"a": ("P1", "train"), "b": ("", "test")}, "only some rows, and none for b"),
    ],
)
def test_doubt_of_a_patient_stops_the_job(tmp_path, volumes, message):
    with pytest.raises(RetiscreenError, match=message):
        gather(tmp_path, volumes, "patient", "split")


def test_validation_comes_out_of_training_and_gives_way_where_there_is_no_test_set(tmp_path):
    hashed = gather(tmp_path / "hashed", {f"v{at}": ("x",) for at in range(200)}, "site")
    assert 20 < sum(case.split == "val" for case in hashed.values()) < 40
    for at, (stated, expected) in enumerate([("train val", "train test"), ("train test", "train test")]):
        cases = gather(tmp_path / str(at), {f"v{at}": (split,) for at, split in enumerate(stated.split())}, "split")
        assert [case.split for case in cases.values()] == expected.split()
