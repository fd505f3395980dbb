import shutil
import sys
import time

import numpy as np
import pytest
import torch

from retiscreen.data.crop_set import CropSet
from retiscreen.engine.weights import packed
from retiscreen.io.bundle import Bundle
from retiscreen.models.screener import Screener
from retiscreen.models.settings import ModelSettings
from retiscreen.parallel import in_order
from retiscreen.prediction.batcher import Batcher
from retiscreen.prediction.description import Description, Preprocessing, ScreeningLineage
from retiscreen.prediction.keeping_reader import KeepingReader
from retiscreen.prediction.reader import Reader
from retiscreen.training.batches import stacked
from tests.serving import run_stages
from tests.support import SMALL_BACKBONE, run


def bundle_of(seed, crops):
    torch.manual_seed(seed)
    architecture = ModelSettings(backbone=SMALL_BACKBONE)
    screener = Screener(architecture)
    screener.outliner.pixels.bias.data.zero_()
    screener.network.cam.bias.data.fill_(1)
    for norm in (module for module in screener.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        norm.momentum = 1
    screener(stacked(crops))
    lineage = ScreeningLineage.model_construct()
    return Bundle(
        Description.model_construct(architecture=architecture, preprocessing=Preprocessing(size=64), lineage=lineage),
        packed(screener),
    )


@pytest.fixture(scope="module")
def crops(small_crops):
    return [small_crops.crop(row).pixels() for row in small_crops.rows.head(8).itertuples()]


@pytest.fixture(scope="module")
def bundle(crops):
    return bundle_of(0, crops)


@torch.no_grad()
def test_the_quick_reading_is_the_plain_networks(bundle, crops):
    reader = Reader(bundle, torch.device("cpu"))
    plain = reader.screener(stacked(crops))
    readings = [reader.read_pixels(pixels) for pixels in crops]
    assert plain.logit.std() > 0.01
    assert plain.evidence.std() > 0.05
    assert [reading.logit for reading in readings] == pytest.approx(plain.logit.tolist(), abs=1e-4)
    gaps = np.abs(np.array([reading.kinds for reading in readings]) - 255 * plain.kinds.numpy())
    assert gaps.max() < 8
    assert gaps.mean() < 0.5


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_in_a_batch_a_reading_depends_on_neither_its_neighbours_nor_its_place(bundle, crops, device):
    reader = Reader(bundle, torch.device(device))
    black = np.zeros_like(crops[0])
    first = reader.arrays_of_batch(crops)[0]
    for batch, place in (([crops[0]] * 8, 3), ([black] * 7 + crops[:1], 7)):
        again = reader.arrays_of_batch(batch)[place]
        # A CPU is never given a batch, and sums the last rows of one in another order.
        np.testing.assert_allclose(again["grade_logits"], first["grade_logits"], atol=1e-5 * (device == "cpu"), rtol=0)
    on_cpu = Reader(bundle, torch.device("cpu")).read_pixels(crops[0])
    np.testing.assert_allclose(first["grade_logits"], on_cpu.grade_logits, atol=1e-4)


def test_calls_from_many_threads_share_batches_of_one_size():
    batches = []

    def squares(items):
        batches.append(items)
        time.sleep(0.01)
        return [item**2 for item in items]

    assert list(in_order(Batcher(squares, 4), range(60), workers=8)) == [item**2 for item in range(60)]
    assert {len(batch) for batch in batches} == {4}
    assert any(len(set(batch)) > 1 for batch in batches)


def test_a_batch_that_fails_fails_its_callers_and_no_later_one():
    batcher = Batcher(lambda items: [1 / item for item in items], 4)
    with pytest.raises(ZeroDivisionError):
        batcher(0)
    assert batcher(2) == 0.5


def test_a_kept_reading_is_of_that_model_code_and_crop_and_a_damaged_one_is_made_again(bundle, crops, tmp_path, passes):
    def logits(model, code):
        reader = KeepingReader(model, tmp_path, code)
        return [reader.read_pixels(pixels).logit for pixels in crops[:3]]

    first = logits(bundle, "a")
    assert (logits(bundle, "a"), len(passes)) == (first, 3)
    next(tmp_path.glob("*/*")).write_bytes(b"")
    assert (logits(bundle, "a"), len(passes)) == (first, 4)
    assert (logits(bundle, "b"), len(passes)) == (first, 7)
    assert logits(bundle_of(1, crops), "b") != first
    assert len(list(tmp_path.iterdir())) == 1


@pytest.fixture
def passes(monkeypatch):
    seen, arrays = [], Reader.arrays

    def counted(self, pixels):
        seen.append(pixels.tobytes())
        return arrays(self, pixels)

    monkeypatch.setattr(Reader, "arrays", counted)
    return seen


def test_the_stages_after_training_pass_over_each_image_once(own_tiny, passes):
    shutil.rmtree(own_tiny.scratch / "readings")
    run_stages(own_tiny, "calibrate", "evaluate", "promote", "export_masks")
    held_out = CropSet.open(own_tiny.root / "data/crops").of("val", "test").usable()
    assert {passes.count(held_out.crop(row).pixels().tobytes()) for row in held_out.rows.itertuples()} == {1}


def test_predict_starts_without_the_compiler_which_can_still_be_imported(tiny, tmp_path):
    script = """
import sys
from retiscreen_cli.main import app
app(sys.argv[1:], standalone_mode=False)
assert not {"torch._dynamo", "torch._dynamo.utils", "sympy"} & set(sys.modules)
import torch, torchvision
assert torchvision.ops.roi_align.__globals__["is_compile_supported"]("cpu") in (True, False)
assert torch.compiler.disable(lambda: 1)() == 1
"""
    photograph = next((tiny / "photos/images").iterdir())
    run(sys.executable, "-c", script, "predict", photograph, "--model", tiny / "model", "--out", tmp_path)
