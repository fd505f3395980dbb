"""patients.csv from `predict` and `score`, with models that pass or refer whatever they can grade."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import ExifTags, Image

from components.jobs.score import score_new
from components.storage import Storage
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.reference import Reference
from retiscreen.io.bundle import Bundle
from retiscreen.io.journal import FOLDER
from retiscreen.io.tables import read_table, write_table
from retiscreen.prediction.decisions import OperatingPoint
from retiscreen.prediction.description import Description
from tests.fundus.test_decode import dicom
from tests.packing import write
from tests.support import fundus, invoke, saved

pytestmark = pytest.mark.slow
BLANK = saved(np.zeros((128, 128, 3), np.uint8))


def eye(seed):
    return saved(fundus(seed, height=128), "JPEG")


def listing(*rows):
    return {"list.csv": "\n".join(["image,patient,eye", *rows]).encode()}


@pytest.fixture
def crown(own_tiny, tmp_path):
    def make_champion(patient_threshold):
        registry = own_tiny.registry()
        old = registry.bundle(registry.champion(), Description)
        point = OperatingPoint(threshold=patient_threshold, val_sensitivity=1, val_specificity=1)
        decisions = old.description.decisions.model_copy(update={"patients": point})
        new = Bundle(old.description.model_copy(update={"decisions": decisions, "gate": None}), old.weights)
        new.save(tmp_path / "bundle")
        files = {path.name: path.read_bytes() for path in (tmp_path / "bundle").iterdir()}
        registry.add(new.version, files, registry.reference(old.version, Reference))
        pointer, seen = registry.pointer()
        registry.move(pointer.moved(new.version, "promoted"), seen)

    make_champion(1)
    return make_champion


@pytest.fixture
def run(crown, own_tiny, tmp_path, monkeypatch):
    """Writes the files, runs the command with list.csv if there is one, and returns each patient's decision."""
    monkeypatch.chdir(tmp_path)

    def decisions(command, files, *options):
        write(files, tmp_path)
        table = ["--table", "list.csv"] if (tmp_path / "list.csv").exists() else []
        model = "--model" if command == "predict" else "--workspace"
        invoke(command, "in", model, own_tiny.root, "--out", "out", *table, *options)
        patients = read_table(tmp_path / "out/patients.csv")
        return dict(zip(patients["patient"].str.removeprefix(f"{tmp_path}/"), patients["decision"], strict=True))

    return decisions


both = pytest.mark.parametrize("command", ["predict", "score"])


@both
def test_patients_come_from_names_and_from_folders_only_when_asked(run, command, capsys):
    files = {"in/a/1_OD.jpg": eye(1), "in/a/1_OS.png": BLANK, "in/b/x.jpg": eye(2), "in/b/\udce9.jpg": b""}
    assert run(command, files) == {"1": "retake", "in/b/x.jpg": "pass", "in/b/\udce9.jpg": "retake"}
    assert "Patients: 0 refer, 2 retake, 1 pass" in capsys.readouterr().out
    assert run(command, {}, "--patients-from", "folders") == {"a": "retake", "b": "retake"}


@both
def test_dicom_tags_give_patients_and_reach_no_picture(run, command, tmp_path):
    tags = {"PatientID": "P9", "PatientName": "Zqx^Marker"}
    files = {"in/1.dcm": dicom(fundus(1), ImageLaterality="L", **tags)}
    files["in/2.dcm"] = dicom(fundus(2) // 100, ImageLaterality="R", **tags)
    assert run(command, files, "--patients-from", "dicom") == {"P9": "retake"}
    rows = read_table(tmp_path / "out/predictions.csv")
    assert rows["status"].tolist() == ["ok", "ungradable"]
    assert all(Image.open(tmp_path / "out" / path).height > 200 for path in rows["photograph"])
    assert not any(b"Zqx" in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())


@both
def test_a_patient_waits_for_every_listed_photograph(run, command):
    table = listing("a.jpg,=A,left", "b.jpg,=A,right", "c.jpg,=A,right", "d.jpg,B,left")
    assert run(command, table | {"in/a.jpg": eye(1), "in/b.jpg": eye(2)}) == {"'=A": "retake", "B": "retake"}
    assert run(command, {"in/c.jpg": eye(3)}) == {"'=A": "pass", "B": "retake"}


@both
def test_an_old_file_makes_up_for_no_new_one_in_its_folder(run, command, tmp_path):
    write({"in/1_l2.jpg": eye(1), "in/1_l1.jpg": BLANK, "in/2_l2.jpg": eye(2), "in/2_l1.jpg": BLANK}, tmp_path)
    for name in ("1_l2.jpg", "2_l1.jpg"):
        os.utime(tmp_path / "in" / name, (1e9, 1e9))
    assert run(command, {}) == {"1": "retake", "2": "pass"}


def dated(pixels, day):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{day} 10:00:00"
    return saved(pixels, "JPEG", exif=exif)


@both
def test_nor_does_an_old_photograph_that_was_copied_there_with_it(run, command):
    clear, dark = fundus(1, height=128), fundus(2, height=128) // 100
    files = {"in/1_l1.jpg": dated(clear, "2025:03:01"), "in/1_l2.jpg": dated(dark, "2026:03:01")}
    files |= {"in/2_l1.jpg": dated(clear, "2026:03:01"), "in/2_l2.jpg": dated(dark, "2026:03:01")}
    files |= {"in/3_l1.dcm": dicom(clear, StudyDate="20250301"), "in/3_l2.dcm": dicom(dark, ContentDate="20260301")}
    files |= {"in/4_l1.jpg": dated(clear, "    :  :  "), "in/4_l2.jpg": dated(dark, "2026:03:01")}
    files |= {"in/5_l2.jpg": dated(clear, "2025:03:01"), "in/5_l1.jpg": dated(dark, "2026:03:01")}
    assert run(command, files) == {"1": "retake", "2": "pass", "3": "retake", "4": "retake", "5": "retake"}


def test_an_object_in_s3_has_its_time(own_tiny, s3, bucket, tmp_path):
    s3.put_object(Bucket=bucket, Key="in/1_left.jpg", Body=eye(1))
    uploaded = s3.head_object(Bucket=bucket, Key="in/1_left.jpg")["LastModified"]
    rows = score_new(own_tiny, f"s3://{bucket}/in", str(tmp_path / "out")).rows
    assert rows["modified"].tolist() == [uploaded.isoformat()]
    assert Storage().modified(f"s3://{bucket}/in/1_left.jpg") == uploaded


@both
@pytest.mark.parametrize("name", ["patients.csv", "review.html"])
def test_a_users_file_stops_it_before_any_work_but_its_own_needs_no_journal(run, command, name, tmp_path):
    with pytest.raises(RetiscreenError, match=name):
        run(command, {"in/a.jpg": eye(1), f"out/{name}": b"patient,decision\n1,mine\n"})
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == [name]
    (tmp_path / "out" / name).unlink()
    run(command, {})
    shutil.rmtree(tmp_path / "out" / FOLDER)
    assert len(run(command, {"in/b.jpg": eye(2)})) == 2


def test_each_row_keeps_the_threshold_of_its_model(run, crown):
    run("score", {"in/1_left.jpg": eye(1)})
    crown(0)
    run("score", {"in/2_left.jpg": eye(2)})
    crown(0.999999)
    assert run("score", {"in/3_left.jpg": eye(3)}) == {"1": "pass", "2": "refer", "3": "pass"}


def test_a_retake_passes_and_last_years_photograph_does_not(run, tmp_path):
    assert run("score", {"in/1_left.jpg": BLANK, "in/1_right.jpg": eye(1)}) == {"1": "retake"}
    assert run("score", {"in/1_left_3.jpg": eye(2)}) == {"1": "pass"}
    rows = read_table(tmp_path / "out/predictions.csv")
    write_table(rows.assign(scored="2020" + rows["scored"].str[4:]), tmp_path / "out/predictions.csv")
    shutil.rmtree(tmp_path / "out" / FOLDER)
    assert run("score", {"in/1_right.jpg": eye(3)}) == {"1": "retake"}
    assert run("score", {"in/1_left_2.jpg": eye(4)}) == {"1": "pass"}


def test_a_camera_that_numbers_from_1_again_settles_no_earlier_patients_retake(run, tmp_path):
    run("score", {"in/1_l1.jpg": BLANK, "in/2_l1.jpg": eye(1)})
    again = {"in/1_l1.jpg": eye(2), "in/1_l2.jpg": eye(3), "in/2_l1.jpg": BLANK, "in/2_l2.jpg": eye(4)}
    assert run("score", again) == {"1": "retake", "2": "pass"}
    assert "give the retake a new one" in read_table(tmp_path / "out/patients.csv")["reason"][0]
    (tmp_path / "in/1_l1.jpg").rename(tmp_path / "in/1_l3.jpg")
    assert run("score", {})["1"] == "pass"


def test_a_dicom_id_that_returns_with_another_birth_date_stops_it_until_a_table_says_who(run):
    def visit(pixels, born):
        return dicom(pixels, PatientID="P9", PatientBirthDate=born, ImageLaterality="L")

    options = "--patients-from", "dicom"
    run("score", {"in/a.dcm": visit(fundus(1) // 100, "19500101")}, *options)
    with pytest.raises(RetiscreenError, match="different birth dates"):
        run("score", {"in/b.dcm": visit(fundus(2), "19610202")}, *options)
    assert run("score", listing("b.dcm,Q1,left"), *options) == {"P9": "retake", "Q1": "pass"}


def test_only_its_own_file_takes_the_place_of_an_unreadable_one(run, tmp_path):
    table = listing("1.jpg,A,left", "2.jpg,B,left", "3.jpg,C,left")
    run("score", table | {"in/1.jpg": eye(1)[:1500], "in/2.jpg": eye(2)[:1500], "in/3.jpg": eye(3)[:20]})
    whole = {"in/1.jpg": eye(1), "in/2.jpg": eye(4), "in/3.jpg": eye(5)}
    assert run("score", whole) == {"A": "pass", "B": "retake", "C": "retake"}
    assert len(read_table(tmp_path / "out/predictions.csv")) == 5


def test_a_missing_eye_is_awaited_after_its_table_is_replaced_but_not_after_it_is_struck_out(run):
    lefts = "a.jpg,A,left", "b.jpg,B,left"
    run("score", listing(*lefts, "a2.jpg,A,right", "b2.jpg,B,right") | {"in/a.jpg": eye(1), "in/b.jpg": eye(2)})
    assert run("score", listing(*lefts, "a2.jpg,A,right")) == {"A": "retake", "B": "pass"}
    assert run("score", listing("c.jpg,A,left") | {"in/c.jpg": eye(3)}) == {"A": "retake", "B": "pass"}
    assert run("score", listing("d.jpg,A,right") | {"in/d.jpg": eye(4)}) == {"A": "pass", "B": "pass"}


def test_a_name_that_says_nothing_is_another_patient_each_time(run):
    run("score", {"in/IMG_1.jpg": BLANK})
    assert run("score", {"in/IMG_1.jpg": eye(1)}) == {"in/IMG_1.jpg": "retake", "in/IMG_1.jpg (2)": "pass"}


@pytest.mark.parametrize("first", [BLANK, b"cut"], ids=["ungradable", "unreadable"])
def test_the_table_may_be_ahead_of_the_camera(run, first):
    run("score", listing("1.jpg,A,left", "2.jpg,A,right") | {"in/1.jpg": eye(1), "in/2.jpg": first})
    assert run("score", listing("1.jpg,B,left", "2.jpg,B,right")) == {"A": "retake", "B": "retake"}
    assert run("score", {"in/1.jpg": eye(2), "in/2.jpg": eye(3)}) == {"A": "retake", "B": "pass"}


def test_or_behind_it(run, tmp_path):
    run("score", listing("1.jpg,A,left") | {"in/1.jpg": BLANK})
    assert run("score", {"in/1.jpg": eye(1)}) == {"A": "retake"}
    assert run("score", listing("1.jpg,B,left")) == {"A": "retake", "B": "pass"}
    for name in ("list.csv", "in/1.jpg"):
        (tmp_path / name).unlink()
    assert run("score", {}) == {"A": "retake", "B": "pass"}


def test_whatever_names_a_patient_is_said_in_private(crown, own_tiny, tmp_path, said):
    hidden = []

    @contextmanager
    def privately():
        start = len(said)
        yield
        hidden.extend(said[start:])
        del said[start:]

    write({"in/zqx2.jpg": eye(2)}, tmp_path)
    for seed in (1, 3):
        write(listing("zqx1.jpg,zqx,left") | {"in/zqx1.jpg": eye(seed)}, tmp_path)
        places = (str(tmp_path / name) for name in ("in", "out", "list.csv"))
        said.append(score_new(own_tiny, *places, privately=privately).disclosable())
    assert ["zqx" in line for line in hidden] == [True] * 3
    assert not any("zqx" in line for line in said)
