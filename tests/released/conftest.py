"""The source of earlier releases, from git, so that what they store can be made and then opened by this one."""

import subprocess
from functools import cache
from pathlib import Path

import pytest

RELEASES = {"0.2.0": "366c50e", "0.3.0": "083d744"}
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def source_of(tmp_path_factory):
    @cache
    def unpack(release):
        commit = RELEASES[release]
        if subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT, capture_output=True).returncode:
            pytest.skip("this is not a clone with the release in its history")
        folder = tmp_path_factory.mktemp("released")
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        return folder

    return unpack


@pytest.fixture(scope="session")
def released(source_of):
    return source_of("0.2.0")
