import hashlib
import re
import shlex

import pytest

from retiscreen.data.settings import SplitSettings
from retiscreen.data.splits import assign_splits
from retiscreen.errors import RetiscreenError
from tests.packing import write
from tests.tables import listed, table_with_files, workbook

PEOPLE = range(1, 201)
EYES = [(person, side) for person in PEOPLE for side in (0, 1)]


def grade(person):
    return 3 * (person % 2)


def numbered(person, side):
    return f"IMG{2 * person + side}.jpg"


def split_of(*sources):
    """By the file's name."""
    rows = assign_splits(listed(*sources), SplitSettings())
    return dict(zip(rows["location"].str.rpartition("/")[2], rows["split"], strict=True))


def split_in_0_2(name, patient=""):
    """Version 0.2.0's rule. It knew a patient only under the titles `patient` and `patient_id`."""
    key = patient or re.sub(r"[_-](left|right)$", "", name.removesuffix(".jpg"), flags=re.IGNORECASE)
    position = int(hashlib.sha256(f"0/{key.lower()}".encode()).hexdigest()[:16], 16) / 2**64
    return "test" if position < 0.15 else "val" if position < 0.3 else "train"


def assert_paired_and_unmoved(splits, name, known_id=lambda person, side: ""):
    for person in PEOPLE:
        now = {splits[name(person, side)] for side in (0, 1)}
        before = {split_in_0_2(name(person, side), known_id(person, side)) for side in (0, 1)}
        assert len(now) == 1
        assert now <= before


@pytest.mark.parametrize("endings", ["_OD _OS", "-RE -LE", "_R _L", "_right _left", "OD OS", "_r1 _l2", "_OD_1 _OD_2"])
def test_names_pair_the_eyes_and_move_no_one_whose_split_was_right(tmp_path, endings):
    def name(person, side):
        return f"{person}{endings.split()[side]}.jpg"

    rows = [("image", "grade"), *((name(*eye), grade(eye[0])) for eye in EYES)]
    assert_paired_and_unmoved(split_of(table_with_files(tmp_path, rows)), name)


@pytest.mark.parametrize("title", ["patient", "Patient ID", "Patient No", "MRN", "Subject ID"])
def test_titles_pair_the_eyes_and_move_no_one_whose_split_was_right(tmp_path, title):
    rows = [(numbered(person, side), grade(person), f"P{person:03}") for person, side in EYES]
    splits = split_of(table_with_files(tmp_path, [("image", "grade", title), *rows]))
    known = title in ("patient", "Patient ID")
    assert_paired_and_unmoved(splits, numbered, lambda person, _: f"P{person:03}" * known)

    visits = [(numbered(person + 500, 0), 0, f"P{person:03}") for person in PEOPLE]
    later = split_of(table_with_files(tmp_path, [("image", "grade", title), *visits, *reversed(rows)]))
    assert later.items() >= splits.items()


@pytest.mark.parametrize("recorded", [True, False], ids=["this version", "an index of 0.3.0"])
def test_photographs_with_lower_names_move_no_one_and_nor_does_a_new_title(tmp_path, recorded):
    def run(title, rows, earlier):
        found = assign_splits(
            listed(table_with_files(tmp_path, [("image", "grade", title), *rows])), SplitSettings(), earlier
        )
        return found, dict(zip(found["patient"], found["split"], strict=True))

    first = [(numbered(person + 500, 0), grade(person), f"P{person}") for person in PEOPLE]
    lower = [(numbered(person, 0), grade(person), f"P{person}") for person in PEOPLE]
    rows, before = run("MRN", first, None)
    assert run("MRN", lower + first, None)[1] != before
    rows = rows if recorded else rows.drop(columns="split_key")
    for title, listing in (("MRN", lower + first), ("MRN", lower), ("patient", lower)):
        rows, now = run(title, listing, rows)
        assert now == before


def test_a_patient_cell_merged_over_both_eyes_holds_for_both(tmp_path):
    rows = [("image", "grade", "patient"), *((numbered(person, side), grade(person), person) for person, side in EYES)]
    table_with_files(tmp_path, rows)
    merged = [f"C{2 * person}:C{2 * person + 1}" for person in PEOPLE]
    write({"merged.xlsx": workbook({"eyes": rows}, merged=merged)}, tmp_path)
    assert_paired_and_unmoved(split_of(tmp_path / "merged.xlsx"), numbered, lambda person, _: str(person))


@pytest.mark.parametrize("spellings", [("{:05}", "{}"), ("{}", "{}.0"), ("P{:03}", "p{}")])
def test_an_id_is_one_patient_however_it_is_written_and_stays_where_it_first_was(tmp_path, spellings):
    tables = []
    for side, spelling in enumerate(spellings):
        rows = [(numbered(person, side), grade(person), spelling.format(person)) for person in PEOPLE]
        tables.append(table_with_files(tmp_path, [("image", "grade", "patient"), *rows], f"{side}.csv"))
    assert_paired_and_unmoved(split_of(*tables), numbered, lambda person, _: spellings[0].format(person))


def test_two_images_on_a_row_are_one_patient(tmp_path):
    write({"labels.csv": b"left image,right image,grade\na,b,2\nc,d,0"} | {f"{n}.jpg": b"" for n in "abcd"}, tmp_path)
    assert sorted(listed(tmp_path).groupby("patient")["image"].sum()) == ["ab", "cd"]


@pytest.mark.parametrize(
    ("title", "name", "cell", "message"),
    [
        ("patient", numbered, lambda person, side: "" if side else person, "on only some rows"),
        ("eye", numbered, lambda _, side: "LR"[side], "left and right eyes"),
        ("Case number", numbered, lambda person, _: person, "--column 'patient=Case number'"),
        ("Akte", numbered, lambda person, _: f"K{person}", "--column patient=Akte"),
        ("site", lambda person, side: f"{person}_{('disc', 'macula')[side]}.jpg", lambda *_: "A", "--patients '"),
        ("site", lambda person, side: f"scan_{person}_{side}.jpg", lambda *_: "A", "--patients '"),
        ("site", lambda person, side: f"p{person}/{numbered(person, side)}", lambda *_: "A", "--patients '"),
    ],
)
def test_a_sign_of_shared_patients_stops_the_job_with_remedies_that_work(tmp_path, title, name, cell, message):
    rows = [("image", "grade", title), *((name(*eye), grade(eye[0]), cell(*eye)) for eye in EYES)]
    path = table_with_files(tmp_path, rows)
    with pytest.raises(RetiscreenError, match=f"{message}.*--patients unknown") as stop:
        listed(path)
    assert listed({"path": path, "patients": "unknown"})["patient"].nunique() == len(EYES)
    if message.startswith("--"):
        option, value = shlex.split(re.search(r"--\w+ ('.*?'|\S+\w)", str(stop.value))[0])
        details = {"patients": value} if option == "--patients" else {"columns": dict([value.split("=")])}
        assert listed({"path": path, **details})["patient"].value_counts().tolist() == [2] * len(PEOPLE)


@pytest.mark.parametrize("name", ["IDRiD_{:03}.jpg", "007-{:04}-000.jpg", "2024-03-01/{:x}.jpg", "{:04}.jpg"])
def test_ordinary_names_and_columns_raise_no_doubt(tmp_path, name):
    rows = [(name.format(number), grade(number), 30 + number * number % 47, number % 3) for number in range(120)]
    path = table_with_files(tmp_path, [("image", "grade", "patient_age", "camera_id"), *rows])
    assert listed(path)["patient"].nunique() == 120


def test_namesakes_in_two_tables_are_asked_about(tmp_path):
    first, second = (
        table_with_files(tmp_path / eye, [("image", "grade"), *((f"{n}_{eye}.jpg", grade(n)) for n in PEOPLE)])
        for eye in ("OD", "OS")
    )
    with pytest.raises(RetiscreenError, match=r"suggest one patient in different splits.*--patients local"):
        split_of(first, second)
    assert len(split_of(first, {"path": second, "patients": "local"})) == len(EYES)
    tied = split_of(*({"path": path, "patients": r"^(\d+)_"} for path in (first, second)))
    assert all(tied[f"{person}_OD.jpg"] == tied[f"{person}_OS.jpg"] for person in PEOPLE)


def test_local_ids_are_other_people(tmp_path):
    first, second = (table_with_files(tmp_path / n, [("image", "grade", "patient"), ("a.jpg", 2, 1)]) for n in "ab")
    assert listed(first, second)["patient"].nunique() == 1
    assert listed(first, {"path": second, "patients": "local"})["patient"].nunique() == 2
