"""What commands say of a model is what the store holds now."""

import random
import shutil
from dataclasses import replace

import pytest

from components.jobs.models import open_model
from components.jobs.versions import list_versions
from components.workspace.results import Promotion
from components.workspace.standing import outcome
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.candidate import ScreeningCandidate
from retiscreen.io.bundle import Bundle
from retiscreen.prediction.description import Description
from retiscreen.promotion.candidate import Comparison
from tests.serving import run_stages
from tests.support import invoke


def retrained(workspace, number):
    """The workspace's model under another version, with no verdict yet."""
    bundle = Bundle.load(workspace.root / "model", Description)
    lineage = bundle.description.lineage.model_copy(update={"code_hash": str(number)})
    other = replace(bundle, description=bundle.description.model_copy(update={"lineage": lineage}), stored=None)
    other.save(workspace.root / "model")
    shutil.rmtree(workspace.scratch / "journals/calibrate", ignore_errors=True)
    Promotion(workspace.root).record.unlink(missing_ok=True)
    return other.version


def run(workspace):
    """As the runners do it: `promote` is skipped unless its record is gone."""
    workspace.pipeline.stage("promote").preflight(workspace)
    if not Promotion(workspace.root).record.exists():
        run_stages(workspace, "promote")
    return outcome(workspace)


def version_of(given):
    return open_model(str(given), Description).version


def test_a_workspace_or_store_means_its_champion_and_a_refused_model_says_so(own_tiny, said):
    champion = own_tiny.registry().champion()
    own_tiny.change({"promote.min_auroc": 1, "promote.min_specificity": 1})
    refused = retrained(own_tiny, 1)
    assert run(own_tiny).endswith(f"The champion is {champion}.")
    said.clear()
    assert version_of(own_tiny.root) == version_of(own_tiny.root / "store") == champion
    assert not any("refused" in line for line in said)
    assert version_of(own_tiny.root / "model") == refused
    assert any(f"{refused} was refused" in line and f"--model {own_tiny.root}" in line for line in said)


def test_after_a_rollback_nothing_calls_the_model_promoted(own_tiny, said, capsys):
    first = own_tiny.registry().champion()
    second = retrained(own_tiny, 1)
    run(own_tiny)
    invoke("rollback", "--workspace", own_tiny.root)
    assert "promoted" not in outcome(own_tiny)
    for bundle in ("model", f"store/versions/{second}"):
        said.clear()
        version_of(own_tiny.root / bundle)
        assert "it is rolled back" in said[0]
    assert run(own_tiny).endswith(f"This version was rolled back. The champion is {first}.")
    invoke("versions", "--workspace", own_tiny.root)
    assert "rolled back" in capsys.readouterr().out


def test_a_deleted_store_or_export_is_made_again(own_tiny):
    own_tiny.change({"export_masks.url": "out"})
    run_stages(own_tiny, "promote", "export_masks", "fingerprint")
    assert (own_tiny.root / "masks/exported.txt").exists()
    shutil.rmtree(own_tiny.root / "out")
    assert "it is not in the store. There is no champion" in outcome(own_tiny)
    run_stages(own_tiny, "fingerprint")
    assert not any((own_tiny.root / name).exists() for name in ("reports/promotion.json", "masks/exported.txt"))
    assert run(own_tiny).endswith("is the champion.")


@pytest.mark.parametrize("seed", range(2))
def test_random_promotions_rollbacks_and_runs_agree_with_a_plain_model(own_tiny, monkeypatch, seed):
    quality = {own_tiny.registry().champion(): 1}

    def against(candidate, champion):
        return Comparison(None, ["Worse"] if quality[candidate.bundle.version] < quality[champion.version] else [])

    monkeypatch.setattr(ScreeningCandidate, "against", against)
    rng, (ours,) = random.Random(seed), quality
    history, withdrawn, judged = [ours], set(), True
    for step in range(16):
        action = rng.choice(["train", "train", "train", "rollback", "rollback", "delete", "nothing"])
        earlier = [version for version in history if version not in (*history[-1:], *withdrawn)]
        if action == "train":
            ours, judged = retrained(own_tiny, step), False
            quality[ours] = rng.choice([0, 1, 1, 2])
        elif action == "delete":
            shutil.rmtree(own_tiny.root / "store")
            history, withdrawn = [], set()
        elif action == "rollback" and earlier:
            invoke("rollback", "--workspace", own_tiny.root)
            withdrawn.add(history[-1])
            history.append(earlier[-1])
        elif action == "rollback":
            with pytest.raises(RetiscreenError, match="no earlier version"):
                invoke("rollback", "--workspace", own_tiny.root)
        told = run(own_tiny)
        if (not judged or ours not in history) and (not history or quality[ours] >= quality[history[-1]]):
            history.append(ours)
        judged = True

        champion = history[-1]
        assert ("promoted" in told) == (champion == ours)
        assert champion in told
        assert version_of(own_tiny.root) == champion
        states = dict.fromkeys(history, "") | dict.fromkeys(withdrawn, "rolled back") | {champion: "champion"}
        assert {row["Version"]: row["State"] for row in list_versions(own_tiny)} == states
