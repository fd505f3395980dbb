import itertools
import logging
import os
import resource
import signal
from dataclasses import replace

import pytest
import torch

from retiscreen.engine.checkpoints import Checkpoints
from retiscreen.errors import RetiscreenError
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.prediction.description import Description
from retiscreen.training.batches import GradedBatches, OutlineBatches
from retiscreen.training.screening import train_model
from tests.support import small_training

# The paper's maps have dropout, so the random state matters. Epochs end after steps 5 and 10.
SETTINGS = small_training({"maps": "paper"}, epochs=2, outliner_steps=4)


class Stopped(BaseException):
    pass


def train(crops, folder, settings=SETTINGS, code=""):
    train_model(crops, settings, Files(), folder / "out", code, folder / "checkpoints")
    return Bundle.load(folder / "out/network", Description), [
        path.read_bytes() for path in sorted(folder.glob("out/maps/*"))
    ]


def stop_in(batches, step, crops, folder, **options):
    """SIGTERM arrives while this step's batch is being made."""

    def handler(*_):
        raise Stopped

    def getitem(self, number, usual=batches.__getitem__):
        if number == step:
            os.kill(os.getpid(), signal.SIGTERM)
        return usual(self, number)

    usual = signal.signal(signal.SIGTERM, handler)
    try:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Stopped):  # noqa: PT012
            patch.setattr(batches, "__getitem__", getitem)
            train(crops, folder, **options)
    finally:
        signal.signal(signal.SIGTERM, usual)


def newest(folder):
    return max(folder.glob("checkpoints/*/classifier/*.pt"))


@pytest.fixture(scope="module")
def undisturbed(small_crops, tmp_path_factory):
    return train(small_crops, tmp_path_factory.mktemp("undisturbed"))


@pytest.mark.slow
def test_sigterm_saves_at_once_and_training_goes_on_to_the_same_bits(small_crops, undisturbed, tmp_path):
    for step in (1, 4, 6):
        stop_in(GradedBatches, step, small_crops, tmp_path)
        assert int(newest(tmp_path).stem) == step + 1
    stop_in(OutlineBatches, 2, small_crops, tmp_path)
    assert train(small_crops, tmp_path) == undisturbed


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-1000], lambda data: data[:900_000] + b"\1\2\3" + data[900_003:]]
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(small_crops, undisturbed, tmp_path, caplog, damage):
    stop_in(GradedBatches, 6, small_crops, tmp_path)
    newest(tmp_path).write_bytes(damage(newest(tmp_path).read_bytes()))
    with caplog.at_level(logging.INFO, "retiscreen"):
        assert train(small_crops, tmp_path) == undisturbed
    assert "is damaged" in caplog.text
    assert "resuming after step 5" in caplog.text


def test_a_disk_that_takes_no_more_is_named_and_costs_no_checkpoint(tmp_path):
    checkpoints, limit = Checkpoints(tmp_path, 0), resource.getrlimit(resource.RLIMIT_FSIZE)
    checkpoints.save(1, {"step": 1})
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limit[1]))
    try:
        with pytest.raises(RetiscreenError, match="could not be saved"):
            checkpoints.save(2, {"step": 2, "weights": torch.zeros(2**22)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert checkpoints.newest() == {"step": 1}
    assert len(list(tmp_path.iterdir())) == 1


def test_the_clock_decides_when_a_checkpoint_is_due(tmp_path, monkeypatch):
    monkeypatch.setattr("time.monotonic", itertools.count(0, 40).__next__)
    checkpoints = Checkpoints(tmp_path, minutes=1)
    assert [checkpoints.due, checkpoints.due] == [False, True]


def test_it_never_resumes_across_changed_inputs_and_keeps_the_unfinished(small_crops, tmp_path):
    regraded = replace(small_crops, rows=small_crops.rows.replace({"grade": {2: 3}}))
    stop_in(GradedBatches, 0, small_crops, tmp_path)
    stop_in(GradedBatches, 0, regraded, tmp_path)
    stop_in(GradedBatches, 0, small_crops, tmp_path, code="new")
    stop_in(GradedBatches, 0, small_crops, tmp_path, settings=SETTINGS.model_copy(update={"jitter": 0.1}))
    assert len(list(tmp_path.glob("checkpoints/*/classifier/0000000001.pt"))) == 4
