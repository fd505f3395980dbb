"""A marker in every free-text cell reaches neither git, Prefect, the bundle nor the published place."""

import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from components.workspace.held_back import WHY
from components.workspace.push import BRANCH
from tests.serving import tiny_workspace
from tests.support import retiscreen, run

pytestmark = pytest.mark.drill
MARKER = "zqxmarker"


@pytest.fixture
def workspace(small_set, tmp_path):
    workspace = tiny_workspace(tmp_path / "ws", small_set, {"export_masks.url": str(tmp_path / "published")})
    run("git", "init", "--bare", tmp_path / "origin")
    run("git", "remote", "add", "origin", tmp_path / "origin", cwd=workspace.root)
    run("dvc", "remote", "add", "--default", "store", tmp_path / "remote", cwd=workspace.root)
    return workspace


def test_the_marker_stays_in_the_workspace(workspace, tmp_path):
    table = workspace.root / "photos/labels.csv"
    labels = pd.read_csv(table, dtype=str)
    labels["patient"] = MARKER + labels["patient"]
    labels["Comments"] = [f"{MARKER} note" if row % 7 == 0 else "" for row in labels.index]
    labels["Clinic"] = MARKER + labels["image"].str[-8:-7]
    labels["Record"] = [f"4711{row:03}" for row in labels.index]
    # The first is missing, which is logged by name, and the second is a copy, which is too.
    labels.loc[50] = labels.loc[0].to_dict() | {"image": f"{MARKER}.jpg"}
    labels.loc[51] = labels.loc[0].to_dict() | {"image": f"{MARKER}-copy.jpg"}
    (table.parent / f"{MARKER}-copy.jpg").write_bytes((table.parent / labels["image"][0]).read_bytes())

    labels.assign(grade=labels["grade"].mask(labels.index == 3, MARKER)).to_csv(table, index=False)
    errors = retiscreen("run", "--workspace", workspace.root, "--set", "download.max_missing=0.1", ok=False).stderr
    assert MARKER in errors.splitlines()[-1]
    assert "Traceback" not in errors
    labels.to_csv(table, index=False)
    retiscreen("run", "--workspace", workspace.root, "--push")
    assert (workspace.scratch / "private.log").read_text().count(MARKER) >= 3
    assert MARKER in (workspace.root / "reports/scores.csv").read_text()

    run("git", "add", "--all", cwd=workspace.root)
    outside = {
        "pushed": run("git", "log", "--patch", "--text", BRANCH, cwd=tmp_path / "origin").stdout.encode(),
        "added": run("git", "diff", "--cached", "--text", cwd=workspace.root).stdout.encode(),
    }
    folders = workspace.scratch / "prefect", workspace.root / "model", tmp_path / "published"
    outside |= {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}
    prefect = b"".join(data for path, data in outside.items() if "prefect.db" in str(path))
    assert b"listed images have no file" in prefect or b"[withheld]" in prefect
    assert b"private.log" in prefect
    assert b"metrics.json" in outside["pushed"]
    assert [name for name, data in outside.items() if MARKER.encode() in data] == []
    assert b"4711" + b"049" not in outside["pushed"]


def test_so_do_the_figures_of_five_patients(workspace, tmp_path):
    table = workspace.root / "photos/labels.csv"
    pd.read_csv(table).drop(columns="synthetic").to_csv(table, index=False)
    done = retiscreen(
        "run",
        "--workspace",
        workspace.root,
        "--push",
        "--set",
        "promote.min_specificity=1",
        "--set",
        "promote.min_auroc=1",
    )
    assert WHY in done.stderr
    assert "under the floor" in done.stdout
    assert (workspace.root / "reports/metrics.json").exists()

    run("git", "add", "--all", cwd=workspace.root)
    added = run("git", "ls-files", cwd=workspace.root).stdout
    pushed = run("git", "log", "--name-only", BRANCH, cwd=tmp_path / "origin").stdout
    for listing in (added, pushed):
        assert "dvc.lock" in listing
        assert not re.search("reports/|training/|floor", listing)
    with closing(sqlite3.connect(next(workspace.scratch.rglob("prefect.db")))) as database:
        prefect = "\n".join(database.iterdump())
    assert "validation AUROC [withheld]" in prefect
    assert not re.search(r'AUROC \d|under the floor|INSERT INTO "artifact"', prefect)
