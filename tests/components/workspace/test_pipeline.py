from pathlib import Path
from pkgutil import resolve_name
from typing import get_type_hints

import pytest

from components.workspace import templates
from components.workspace.folder import Workspace
from components.workspace.params import read_yaml
from components.workspace.pipeline import Placement
from components.workspace.pipelines import FUNDUS, PIPELINES
from tests.packing import write
from tests.serving import TINY
from tests.support import run

ROOT = Path(__file__).parents[3]


def test_the_checkout_is_a_workspace_of_this_release():
    assert read_yaml(ROOT / "dvc.yaml") == templates.dvc_yaml(FUNDUS)
    assert set(templates.git_rules(FUNDUS)) <= set((ROOT / ".gitignore").read_text().splitlines())


@pytest.mark.parametrize("pipeline", PIPELINES, ids=lambda pipeline: pipeline.name)
def test_each_stage_takes_only_what_it_declares_from_earlier_stages(pipeline):
    made = set()
    assert [stage.name for stage in pipeline.stages[1:]] == list(pipeline.settings.model_fields)
    for stage in pipeline.stages:
        hints = get_type_hints(resolve_name(f"{stage.module}:{stage.name}"))
        section = pipeline.settings.model_fields.get(stage.name)
        needed = {out.owner for out in stage.needs}
        assert hints.pop("return") is stage.result
        assert set(hints.values()) <= {Workspace, Placement, section and section.annotation, *needed}
        assert needed <= made
        made.add(stage.result)


def test_init_keeps_the_users_own_ignore_rules(tmp_path):
    write({".gitignore": b"patients/", "patients/notes.md": b""}, tmp_path)
    Workspace.create(tmp_path, "cpu", {})
    assert (tmp_path / ".gitignore").read_text().splitlines()[0] == "patients/"
    assert run("git", "check-ignore", "patients/notes.md", ".retiscreen/lock", cwd=tmp_path).stdout.count("\n") == 2


def test_init_commits_its_own_files_only_and_only_in_a_repository_that_it_made(tmp_path):
    write({"new/notes.md": b"", "own/notes.md": b""}, tmp_path)
    run("git", "init", tmp_path / "own")
    for name in ("new", "own"):
        Workspace.create(tmp_path / name, "cpu", {})
    assert run("git", "status", "--porcelain", cwd=tmp_path / "new").stdout == "?? notes.md\n"
    assert run("git", "rev-list", "--all", cwd=tmp_path / "own").stdout == ""


@pytest.mark.slow
def test_an_experiment_runs_straight_after_init(tmp_path):
    Workspace.create(tmp_path, "cpu", TINY)
    run("dvc", "exp", "run", "fingerprint", "--name", "five", "-S", "train.epochs=5", cwd=tmp_path)
    assert "five" in run("git", "for-each-ref", "refs/exps", cwd=tmp_path).stdout


def test_git_can_add_the_figures_and_the_users_code_but_no_photograph_or_table(own_tiny):
    private = ["dvc_plots/index.html", "dvc_plots/static/eye.jpg", "new/EYE.JPG", "a.Tiff", "grades.xlsx", "list.txt"]
    private += ["reports/plots/patients.csv", "export/IM000012", "export/1.2.840.113.7", "scans/a.vol", "train.zip.001"]
    write(dict.fromkeys([*private, "analysis.py", "NOTES.md", "requirements.txt"], b"x"), own_tiny.root)
    run("git", "add", "--all", cwd=own_tiny.root)
    assert set(run("git", "ls-files", cwd=own_tiny.root).stdout.split()) == {
        *(".dvc/.gitignore", ".dvc/config", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml", "prefect.yaml"),
        *("reports/metrics.json", "reports/summary.json", "reports/promotion.json", "training/curves.csv"),
        *(f"reports/plots/{name}.csv" for name in ("roc", "precision_recall", "calibration")),
        *("analysis.py", "NOTES.md", "requirements.txt"),
    }
