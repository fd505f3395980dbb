"""SIGKILL at random moments. RETISCREEN_TEST_KILLS is how many, in chains of five to a workspace."""

import math
import os
import random
import time
from itertools import pairwise

import pytest

from tests.serving import tiny_workspace, wait_for
from tests.support import processes_with, retiscreen, serving

pytestmark = pytest.mark.drill
STAGES = ["fingerprint", "download", "split", "preprocess", "train", "calibrate", "evaluate", "promote", "export_masks"]
KILLS = int(os.environ.get("RETISCREEN_TEST_KILLS", 5))
CHANGES = {"train.epochs": 3, "train.outliner_steps": 20, "train.checkpoint_minutes": 0.005, "export_masks.url": "out"}
RESULTS = ["model/model.*", "reports/*.json", "training/curves.csv", "training/maps/*", "out/predictions.csv"]
RESULTS += ["out/*/*/masks/*.png", "out/*/*/manifest.json"]


def results(workspace):
    paths = (path for pattern in RESULTS for path in workspace.root.glob(pattern))
    return {path.relative_to(workspace.root): path.read_bytes() for path in paths}


def run_until(workspace, stop):
    """Kill the command alone once `stop` says so of the stage that it is in. Returns when each stage began."""
    log, began = workspace.root.parent / "log", {"start": time.monotonic()}
    command, mark = ["retiscreen", "run", "--workspace", workspace.root], {"MARK": str(workspace.root)}
    with serving(command, log, environment=mark) as process:
        while process.poll() is None:
            text = log.read_text()
            began |= {stage: time.monotonic() for stage in STAGES if stage not in began and f"{stage}: " in text}
            if stop(stage := list(began)[-1], time.monotonic() - began[stage]):
                process.kill()
                print(f"Killed {time.monotonic() - began[stage]:.2f} s into {stage}")
                break
            time.sleep(0.005)
        assert process.wait() in (0, -9), log.read_text()
        wait_for(lambda: not processes_with("MARK", mark["MARK"]), 10)
    return began | {"end": time.monotonic()}


@pytest.fixture(scope="module")
def undisturbed(small_set, tmp_path_factory):
    workspace = tiny_workspace(tmp_path_factory.mktemp("undisturbed") / "ws", small_set, CHANGES)
    began = run_until(workspace, lambda *_: False)
    return results(workspace), {stage: began[after] - began[stage] for stage, after in pairwise(began)}


@pytest.mark.parametrize("chain", range(math.ceil(KILLS / 5)))
def test_a_killed_run_ends_as_an_undisturbed_one(undisturbed, small_set, tmp_path, chain):
    expected, lengths = undisturbed
    order, rng = list(lengths), random.Random(chain)
    others = [stage for stage in order if stage != "train"]
    chosen = ["train", *(others[(chain + 3 * step) % len(others)] for step in (2, 1, 0)), "train"][: KILLS - 5 * chain]
    workspace = tiny_workspace(tmp_path / "ws", small_set, CHANGES)
    for stage in sorted(chosen, key=order.index):
        moment = (order.index(stage), rng.uniform(0, lengths[stage] * (0.6 if stage == "train" else 0.9)))
        run_until(workspace, lambda now, seconds, moment=moment: (order.index(now), seconds) >= moment)
    retiscreen("run", "--workspace", workspace.root)
    assert len(expected) > 15
    assert results(workspace) == expected
