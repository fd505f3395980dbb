import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from components.workspace import templates
from components.workspace.folder import Workspace
from components.workspace.migration import migrate
from components.workspace.params import read_yaml, write_yaml
from components.workspace.pipelines import FUNDUS
from retiscreen.errors import RetiscreenError
from tests.support import invoke


def old_workspace(folder, release):
    shutil.copy(Path(__file__).with_name(f"dvc_{release}.yaml"), folder / "dvc.yaml")
    graph = read_yaml(folder / "dvc.yaml")
    graph["stages"]["train"]["cmd"] = "nice retiscreen stage train"
    graph["stages"]["train"]["deps"].append("mine.py")
    graph["stages"]["mine"] = {"cmd": "python mine.py"}
    write_yaml(graph, folder / "dvc.yaml")
    with (folder / "dvc.yaml").open("a") as file:
        file.write("# My note\n")
    (folder / "params.yaml").write_text("train:\n  epochs: 7  # My reason\n")
    (folder / "prefect.yaml").write_text(
        "deployments:\n  - name: default  # Mine\n    entrypoint: flows.train.train_flow\n"
    )
    (folder / ".gitignore").write_text("patients/")
    return Workspace.open(folder)


@pytest.mark.parametrize(("release", "added", "deployments"), [("0_1", ["promote"], 3), ("0_2", [], 1)])
def test_each_release_gets_what_it_lacks_and_keeps_the_users_edits(tmp_path, release, added, deployments):
    workspace = old_workspace(tmp_path, release)
    settings = workspace.settings(FUNDUS)
    assert migrate(workspace) == added
    stages = read_yaml(tmp_path / "dvc.yaml")["stages"]
    assert list(stages) == [*(stage.name for stage in FUNDUS.stages), "mine"]
    for name, current in templates.dvc_yaml(FUNDUS)["stages"].items():
        assert set(current.get("deps", ())) <= set(stages[name].get("deps", ()))
        assert all(out in stages[name][kind] for kind in ("outs", "metrics") for out in current.get(kind, ()))
    assert (stages["train"]["cmd"], stages["train"]["deps"][-1]) == ("nice retiscreen stage train", "mine.py")
    assert read_yaml(tmp_path / "params.yaml") == settings.model_dump()
    assert len(read_yaml(tmp_path / "prefect.yaml")["deployments"]) == deployments

    texts = {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()}
    kept = {
        "dvc.yaml": "# My note",
        "params.yaml": "# My reason",
        "prefect.yaml": "# Mine",
        ".gitignore": "patients/\n",
    }
    assert all(text in texts[name] for name, text in kept.items())
    assert migrate(workspace) == []
    assert all((tmp_path / name).read_text() == text for name, text in texts.items())


def test_a_stage_that_the_user_took_out_stays_out(tmp_path):
    workspace = old_workspace(tmp_path, "0_2")
    graph = read_yaml(tmp_path / "dvc.yaml")
    del graph["stages"]["promote"], graph["stages"]["export_masks"]
    write_yaml(graph, tmp_path / "dvc.yaml")
    migrate(workspace)
    assert list(read_yaml(tmp_path / "dvc.yaml")["stages"]) == list(graph["stages"])


def test_dvc_is_stopped_when_it_has_read_too_few_stages(tmp_path):
    old_workspace(tmp_path, "0_1")
    with chdir(tmp_path):
        with pytest.raises(RetiscreenError, match="gained the stage promote"):
            invoke("stage", "fingerprint")
        invoke("stage", "fingerprint")
    assert (tmp_path / "data/stamps/promote.json").exists()


def test_a_newer_workspace_is_refused(own_tiny):
    graph = read_yaml(own_tiny.root / "dvc.yaml")
    graph["stages"]["fingerprint"]["meta"]["format"] += 1
    write_yaml(graph, own_tiny.root / "dvc.yaml")
    with pytest.raises(RetiscreenError, match="newer than this release"):
        migrate(own_tiny)
