from pathlib import Path

import pytest
from ruamel.yaml import YAML

from components.workspace.folder import Workspace
from components.workspace.params import checked, from_profile, parse_changes, write_yaml
from components.workspace.pipelines import FUNDUS
from retiscreen.errors import RetiscreenError
from retiscreen.settings import Settings
from tests.support import retiscreen


@pytest.fixture
def workspace(tmp_path):
    write_yaml(from_profile(FUNDUS, "cpu", {}), tmp_path / "params.yaml")
    return Workspace.open(tmp_path)


def test_the_checkouts_params_are_valid_and_complete():
    values = YAML().load(Path(__file__).parents[3] / "params.yaml")
    assert checked(values, Settings).model_dump() == values


def test_a_default_is_stamped_as_the_same_value_written_out():
    assert checked(from_profile(FUNDUS, "default", {}), Settings).model_dump_json() == Settings().model_dump_json()


def test_the_paper_profile_is_the_papers_recipe():
    settings = checked(from_profile(FUNDUS, "paper", {}), Settings)
    recipe = {
        "optimiser": "sgd",
        "learning_rate": 0.001,
        "weight_decay": 0.0005,
        "batch_size": 3,
        "epochs": 100,
        "rescale": 0.4,
        "ordinal": 0,
    }
    assert settings.train.model_dump(include=set(recipe)) == recipe
    assert (settings.preprocess.size, settings.train.model.backbone, settings.train.model.outliner) == (
        512,
        "resnet38",
        False,
    )


def test_a_change_is_saved_and_comments_are_kept(workspace):
    workspace.change(parse_changes(["train.learning_rate=1e-4", "download.labels=[a.csv, b.csv]"]))
    assert (workspace.settings(FUNDUS).train.learning_rate, workspace.settings(FUNDUS).download.labels) == (
        1e-4,
        ["a.csv", "b.csv"],
    )
    assert "# Images a step." in (workspace.root / "params.yaml").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("train.epoch=3", "unknown setting train.epoch: did you mean train.epochs"),
        ("train.epochs=0", "train.epochs = 0"),
        ("train.epochs=true", "train.epochs = True"),
        ("train.learning_rate=.nan", "train.learning_rate = nan"),
        ("preprocess.size=500", "preprocess.size = 500"),
        ("train.model.arm=seam", "train.model.arm = 'seam'"),
        ("split.val=0.9", "no patients to train on"),
        ("train.epochs", "not KEY=VALUE"),
    ],
)
def test_a_bad_change_is_named_and_not_saved(workspace, change, message):
    before = (workspace.root / "params.yaml").read_text()
    with pytest.raises(RetiscreenError, match=message):
        workspace.change(parse_changes(["train.seed=5", change]))
    assert (workspace.root / "params.yaml").read_text() == before


def test_an_unknown_key_in_the_file_is_one_line_before_any_work(workspace):
    (workspace.root / "params.yaml").write_text("train:\n  epoks: 3\n")
    done = retiscreen("run", "--workspace", workspace.root, ok=False)
    assert done.stderr == "retiscreen: unknown setting train.epoks: did you mean train.epochs?\n"


def test_init_never_takes_over_a_users_files(tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(RetiscreenError, match="already holds model"):
        Workspace.create(tmp_path, "cpu", {})


def test_one_run_at_a_time(workspace):
    with workspace.locks.run():
        assert "another run is at work" in retiscreen("stage", "split", cwd=workspace.root, ok=False).stderr


def test_a_borrower_that_outlives_its_run_neither_harms_nor_is_harmed_by_the_next(workspace):
    with workspace.locks.run():
        ticket = workspace.locks.lend()
    with workspace.locks.borrowed(ticket), pytest.raises(RetiscreenError, match="another run"), workspace.locks.run():
        pass
    with (
        workspace.locks.run(),
        pytest.raises(RetiscreenError, match="no longer at work"),
        workspace.locks.borrowed(ticket),
    ):
        pass
