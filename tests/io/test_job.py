"""The one writer, with a job that does nothing but write."""

from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from components.storage.destination import destination_at
from retiscreen.errors import RetiscreenError
from retiscreen.io.destination import Folder
from retiscreen.io.job import Job, Outcome, Task
from retiscreen.io.journal import FOLDER
from retiscreen.io.tables import parse_table

KEYS = ["a", "b", "c"]
NAMES = ["table.csv", "other.txt", *(f"out/{key}" for key in KEYS)]


class Echo(Job):
    table, columns = "table.csv", ["status", "file"]

    def __init__(self, versions):
        self.versions, self.done = versions, []

    def tasks(self):
        return [Task(key, key, version, [f"out/{key}"]) for key, version in self.versions.items()]

    def outcomes(self, items):
        for key in items:
            self.done.append(key)
            yield Outcome({"status": "ok", "file": f"out/{key}"}, {f"out/{key}": self.versions[key].encode()})

    def recognise(self, destination):
        return []


class Killed(BaseException):
    pass


class Mortal(Folder):
    """It dies at a chosen change, and changes nothing after."""

    def __init__(self, path, changes):
        super().__init__(path)
        self.changes = changes

    def put(self, *arguments):
        self.spend()
        super().put(*arguments)

    def delete(self, name):
        self.spend()
        super().delete(name)

    def spend(self):
        self.changes -= 1
        if self.changes < 0:
            raise Killed


RUN = st.tuples(st.dictionaries(st.sampled_from(KEYS), st.sampled_from("12"), min_size=1), st.integers(0, 14))


@given(st.lists(RUN | st.sampled_from(NAMES), max_size=12), st.booleans())
def test_no_run_and_no_kill_changes_a_users_file_or_leaves_a_stale_result(events, only_these):
    with TemporaryDirectory() as path:
        folder, users = Folder(path), {}
        for number, event in enumerate(events):
            if isinstance(event, str):
                users[event] = f"the user's {number}".encode()
                folder.put(event, users[event])
                continue
            versions, changes = event
            try:
                Echo(versions).run(Mortal(path, changes), "echo", only_these)
            except Killed:
                pass
            except RetiscreenError:
                assert users.keys() & {"table.csv", *(f"out/{key}" for key in versions)}
            else:
                ours = {f"out/{key}": version.encode() for key, version in versions.items()}
                assert all(folder.read(name) == data for name, data in ours.items() if name not in users)
            assert {name: folder.read(name) for name in users} == users
        for name in users:
            folder.delete(name)
        Echo(dict.fromkeys(KEYS, "1")).run(folder, "echo")
        assert [folder.read(f"out/{key}") for key in KEYS] == [b"1"] * 3


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def destination(request, tmp_path):
    return destination_at(f"s3://{request.getfixturevalue('bucket')}/x" if request.param == "s3" else str(tmp_path))


def test_it_does_only_what_is_new_or_missing_and_its_journal_stays_small(destination, monkeypatch):
    monkeypatch.setattr("retiscreen.io.journal._MOST_ENTRIES", 2)
    monkeypatch.setattr("components.storage.destination._MOST_ASKED_SINGLY", 2)
    Echo(dict.fromkeys(KEYS, "1")).run(destination, "echo")
    destination.delete("out/c")
    for done in (["b", "c"], []):
        again = Echo({"a": "1", "b": "2", "c": "1"})
        again.run(destination, "echo")
        assert again.done == done
    assert len(parse_table(destination.read("table.csv"))) == 3
    assert len(destination.sizes(FOLDER)) <= 2


def test_a_file_in_the_way_or_another_jobs_table_stops_it_before_any_work(destination):
    job = Echo({"a": "1"})
    destination.put("out/a", b"mine")
    with pytest.raises(RetiscreenError, match="holds out/a, which `echo` did not write"):
        job.run(destination, "echo")
    Echo({"b": "1"}).run(destination, "other")
    with pytest.raises(RetiscreenError, match=r"holds out/a, table\.csv"):
        job.run(destination, "echo")
    assert not job.done


def test_a_second_job_in_a_folder_is_told_to_wait(tmp_path):
    with Folder(tmp_path).reserved(), pytest.raises(RetiscreenError, match="another job"):
        Echo({"a": "1"}).run(Folder(tmp_path), "echo")


def test_a_failed_write_is_one_line_and_the_next_run_goes_on(tmp_path, monkeypatch):
    def full(path, data):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.write_bytes", full)
        with pytest.raises(RetiscreenError, match=r"could not be written \(No space left on device\)"):
            Echo({"a": "1"}).run(Folder(tmp_path), "echo")
    assert len(Echo({"a": "1"}).run(Folder(tmp_path), "echo")) == 1
