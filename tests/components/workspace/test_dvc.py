"""One test for each thing that we lean on in DVC's internals."""

import logging
import os
import stat

import pytest

from components.workspace import dvc
from retiscreen.errors import RetiscreenError
from tests.packing import write

STAGES = b"""stages:
  copy:
    cmd: cp a b
    deps: [a]
    outs: [{b: {persist: true}}, {c: {persist: true}}]
"""


@pytest.fixture
def root(tmp_path):
    write({"dvc.yaml": STAGES, "a": b"1", "b": b"1", "c/d": b"2"}, tmp_path / "repo")
    dvc.init(tmp_path / "repo")
    return tmp_path / "repo"


def test_init_turns_off_calls_home_and_leaves_the_process_as_it_was(root):
    assert all(f"{name} = False" in (root / dvc.CONFIG).read_text() for name in ("analytics", "check_update"))
    before = os.getcwd(), logging.getLogger("dvc").level
    dvc.is_current(root, "copy")
    assert (os.getcwd(), logging.getLogger("dvc").level) == before


def test_a_stage_is_current_from_its_record_until_a_file_changes(root):
    assert not dvc.is_current(root, "copy")
    dvc.record(root, "copy")
    assert dvc.is_current(root, "copy")
    assert dvc.outputs_as_recorded(root, "copy") == ["b", "c"]
    write({"c/e": b"3"}, root)
    assert not dvc.is_current(root, "copy")
    assert dvc.outputs_as_recorded(root, "copy") == ["b"]


def test_an_output_that_is_a_link_into_the_cache_is_made_safe_to_write(root):
    dvc.record(root, "copy")
    (cached,) = (
        path for path in (root / ".dvc/cache/files").rglob("*") if path.is_file() and path.read_bytes() == b"1"
    )
    (root / "b").unlink()
    (root / "b").hardlink_to(cached)
    (root / "a").write_bytes(b"new")
    assert not dvc.is_current(root, "copy")
    assert (root / "b").stat().st_nlink == 1
    assert (root / "b").stat().st_mode & stat.S_IWUSR


def test_files_that_a_kill_left_cut_cost_no_stage(root):
    dvc.record(root, "copy")
    (root / "dvc.lock").rename(root / dvc._SPARE_LOCK)
    write({"dvc.lock": b"{", ".dvc/tmp/rwlock": b"{"}, root)
    assert dvc.is_current(root, "copy")


def test_a_push_reaches_the_default_remote(root, tmp_path):
    assert not dvc.check_remote(root)
    config = (root / dvc.CONFIG).read_text().replace("[core]", "[core]\n    remote = store")
    (root / dvc.CONFIG).write_text(f"{config}['remote \"store\"']\n    url = {tmp_path / 'remote'}\n")
    assert dvc.check_remote(root)
    dvc.record(root, "copy")
    dvc.push(root, ["copy"])
    assert {b"1", b"2"} < {path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()}


def test_dvcs_own_errors_are_one_line(root):
    with pytest.raises(RetiscreenError, match="^DVC: [^\n]*absent[^\n]*$"):  # noqa: RUF043
        dvc.is_current(root, "absent")
