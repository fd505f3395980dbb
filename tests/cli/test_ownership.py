"""Every command that writes, with a user's files in its way."""

import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd
import pytest

from components.storage.destination import destination_at
from retiscreen.errors import RetiscreenError
from retiscreen.io.journal import FOLDER
from retiscreen.io.tables import parse_table, read_table
from tests.packing import write
from tests.serving import run_stages
from tests.support import fundus, invoke, saved

PHOTOGRAPH = saved(fundus(7, height=128), "JPEG")


@pytest.fixture
def card(tmp_path):
    files = {f"IMG_000{number}.jpg": saved(fundus(50 + number, height=128), "JPEG") for number in (1, 2)}
    table = b"image,grade,patient\nIMG_0001.jpg,0,a\nIMG_0002.jpg,2,b\n"
    return write(files | {"cut.jpg": b"\xff\xd8", "labels.csv": table}, tmp_path / "card")


@pytest.fixture
def command(tiny, tiny_oct, card):
    def arguments(name, out):
        volumes = ["oct", "predict", tiny_oct.parent / "set/volumes/synthetic00.tif", "--spacing", 400, 8, 20]
        return {
            "crop": ["crop", card, "--size", 64],
            "predict": ["predict", card, "--model", tiny],
            "evaluate": ["evaluate", "--labels", card / "labels.csv", "--model", tiny],
            "score": ["score", card, "--workspace", tiny],
            "oct predict": [*volumes, "--model", tiny_oct],
        }[name] + ["--out", out]

    return arguments


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


COMMANDS = ["crop", "predict", "evaluate", "score", "oct predict"]


@pytest.mark.parametrize("name", COMMANDS)
def test_users_files_under_any_of_its_names_are_unchanged(command, tmp_path, name):
    invoke(*command(name, tmp_path / "clean"))
    names = sorted(path for path in contents(tmp_path / "clean") if not path.startswith("."))
    rng = random.Random(name)
    for trial in range(3):
        out = tmp_path / str(trial)
        if trial:  # over its own earlier results, as a user edits them
            shutil.copytree(tmp_path / "clean", out)
        chosen = [*rng.sample(names, 1 + trial // 2), "NOTES.txt", "masks/mine/drawing.png", ".lock"]
        users = {path: rng.choice([PHOTOGRAPH, b"image,grade\na,1\n"]) for path in chosen}
        write(users, out)
        with suppress(RetiscreenError):
            invoke(*command(name, out))
        assert {path: (out / path).read_bytes() for path in users} == users
        for path in chosen[:-3]:
            (out / path).unlink()
        invoke(*command(name, out))
        assert all((out / path).read_bytes() == users[path] for path in chosen[-3:])


@pytest.mark.drill
@pytest.mark.parametrize("name", COMMANDS)
def test_nor_after_a_kill_as_it_begins_to_write(command, tmp_path, name):
    invoke(*command(name, tmp_path / "clean"))
    names = [path for path in contents(tmp_path / "clean") if not path.startswith(".")]
    out = tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "retiscreen_cli", *map(str, command(name, out))]) as process:
        while process.poll() is None and not any(out.glob(f"{FOLDER}/[!.]*")):
            time.sleep(0.0005)
        process.kill()
    users = dict.fromkeys(random.Random(name).sample(names, 2), PHOTOGRAPH)
    write(users, out)
    with suppress(RetiscreenError):
        invoke(*command(name, out))
    assert all((out / path).read_bytes() == PHOTOGRAPH for path in users)
    for path in users:
        (out / path).unlink()
    invoke(*command(name, out))
    assert any(path.endswith(".csv") for path in contents(out))


@pytest.mark.parametrize("original", ["IMG_0001.jpg", "cut.jpg"])
def test_crop_leaves_an_archive_that_has_a_namesake_as_it_was(command, tmp_path, original):
    archive = write({original: PHOTOGRAPH}, tmp_path / "archive")
    with pytest.raises(RetiscreenError, match=original):
        invoke(*command("crop", archive))
    assert contents(archive) == {original: PHOTOGRAPH}


def test_evaluate_never_writes_over_its_label_table(tiny, card):
    table = (card / "labels.csv").rename(card / "scores.csv")
    before = contents(card)
    with pytest.raises(RetiscreenError, match=r"scores\.csv"):
        invoke("evaluate", "--labels", table, "--model", tiny, "--out", card)
    assert contents(card) == before


def test_onnx_never_writes_over_another_file(tiny, card):
    with pytest.raises(RetiscreenError, match=r"labels\.csv"):
        invoke("onnx", "--model", tiny, "--out", card / "labels.csv")


@pytest.mark.slow
def test_onnx_replaces_its_own_file_with_or_without_a_journal(tiny, tmp_path):
    invoke("onnx", "--model", tiny, "--out", tmp_path / "a/model.onnx")
    shutil.rmtree(tmp_path / "a" / FOLDER)
    invoke("onnx", "--model", tiny, "--out", tmp_path / "a/model.onnx")
    assert (tmp_path / "a/model.onnx").stat().st_size > 100_000


@pytest.mark.parametrize("has_journal", [True, False])
def test_nothing_else_replaces_the_table_that_score_keeps(command, own_tiny, tmp_path, has_journal):
    out = tmp_path / "scored"
    invoke(*command("score", out))
    if not has_journal:
        shutil.rmtree(out / FOLDER)
    table = (out / "predictions.csv").read_bytes()
    for other in ("predict", "oct predict"):
        with pytest.raises(RetiscreenError, match=r"predictions\.csv"):
            invoke(*command(other, out))
    own_tiny.change({"export_masks.url": str(out), "promote.store": "store"})
    for stage in ("fingerprint", "export_masks"):
        with pytest.raises(RetiscreenError, match=r"predictions\.csv"):
            run_stages(own_tiny, stage)
    assert (out / "predictions.csv").read_bytes() == table


@pytest.mark.parametrize("name", ["crop", "predict", "evaluate"])
def test_an_s3_place_gets_what_a_folder_does(command, bucket, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    invoke(*command(name, "folder"))
    for _ in range(2):
        invoke(*command(name, f"s3://{bucket}/x"))
    prefix = destination_at(f"s3://{bucket}/x")
    expected = {path: data for path, data in contents(tmp_path / "folder").items() if not path.startswith(".")}
    assert {path: prefix.read(path) for path in prefix.sizes("") if not path.startswith(".")} == expected
    assert not (tmp_path / "s3:").exists()


def test_another_kind_of_address_is_not_taken_for_a_folder(command):
    with pytest.raises(RetiscreenError, match="must be a path or s3://"):
        invoke(*command("crop", "gs://bucket/x"))


@pytest.mark.parametrize("name", ["crop", "predict"])
def test_every_photograph_gets_a_row_and_no_output_is_taken_for_one(command, card, name):
    write({"feb/eye.png": saved(fundus(3, height=128))}, card)
    table = "crops.csv" if name == "crop" else "predictions.csv"
    for out in ("feb", "feb", "march"):
        invoke(*command(name, card / out))
        images = read_table(card / out / table)["image"].str.removeprefix(f"{card}/")
        assert sorted(images) == ["IMG_0001.jpg", "IMG_0002.jpg", "cut.jpg", "feb/eye.png"]


def test_a_folder_of_crops_can_be_scored(command, tiny, tmp_path):
    invoke(*command("crop", tmp_path / "crops"))
    invoke("predict", tmp_path / "crops", "--model", tiny, "--out", tmp_path / "out")
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 2


@pytest.mark.parametrize("name", ["predict", "score"])
def test_a_link_to_itself_and_an_icon_file_are_a_row_each(command, card, tmp_path, name):
    (card / "loop.jpg").symlink_to("loop.jpg")
    (card / "Icon\r").touch()
    for _ in range(2):
        invoke(*command(name, tmp_path / "out"))
    rows = parse_table((tmp_path / "out/predictions.csv").read_bytes()).set_index("image")["status"]
    assert len(rows) == 5
    assert rows[[f"{card}/loop.jpg", f"{card}/Icon\r"]].tolist() == ["unreadable"] * 2


@pytest.mark.parametrize("name", ["crop", "predict"])
def test_a_cut_journal_is_recovered_from(command, tmp_path, name):
    invoke(*command(name, tmp_path / "out"))
    before = {path: data for path, data in contents(tmp_path / "out").items() if not path.startswith(".")}
    for entry in (tmp_path / "out" / FOLDER).iterdir():
        entry.write_bytes(entry.read_bytes()[:20])
    write({".journal": b"SQLite format 3\0cut"}, tmp_path / "out")
    invoke(*command(name, tmp_path / "out"))
    assert before.items() <= contents(tmp_path / "out").items()
