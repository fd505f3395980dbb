import pytest

from components.jobs.score import score_new
from components.workspace.folder import Workspace
from retiscreen.io.tables import read_table
from tests.packing import write
from tests.support import fundus, invoke, saved


def eye(seed):
    return saved(fundus(seed, height=128), "JPEG")


@pytest.fixture
def score(tiny, tmp_path):
    return lambda source="inbox": score_new(Workspace.open(tiny), str(tmp_path / source), str(tmp_path / "out"))


def test_a_name_that_is_used_again_keeps_both_rows(score, tmp_path):
    for seed in (1, 2):
        write({"inbox/IMG_0001.jpg": eye(seed)}, tmp_path)
        assert len(score().rows) == 1
    table = read_table(tmp_path / "out/predictions.csv")
    assert (table["image"].nunique(), table["digest"].nunique()) == (1, 2)


def test_a_folder_reached_by_a_link_is_not_scored_twice(score, tmp_path):
    write({"inbox/=a.jpg": eye(1)}, tmp_path)
    (tmp_path / "link").symlink_to("inbox")
    assert [len(score(source).rows) for source in ("inbox", "link")] == [1, 0]


def test_an_empty_inbox_is_nothing_new(score, tmp_path):
    (tmp_path / "inbox").mkdir()
    assert str(score()) == "Nothing new to score."


def test_so_is_an_empty_prefix(tiny, bucket, tmp_path):
    assert score_new(Workspace.open(tiny), f"s3://{bucket}/inbox", str(tmp_path)).rows.empty


def test_it_warns_of_a_synthetic_model_and_keeps_a_few_patients_findings_from_prefect(tiny, score, tmp_path, capsys):
    write({"inbox/a.jpg": eye(1)}, tmp_path)
    scored = score()
    assert "referable" in str(scored)
    assert "referable" not in scored.disclosable()
    assert "trained on synthetic" in scored.disclosable()
    invoke("score", tmp_path / "inbox", "--workspace", tiny, "--out", tmp_path / "other")
    assert "trained on synthetic" in capsys.readouterr().out
