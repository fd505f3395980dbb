from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load
from sklearn.metrics import roc_auc_score

from retiscreen.data.grades import with_typed_labels
from retiscreen.errors import RetiscreenError
from retiscreen.evaluation.finish import finish_bundle
from retiscreen.evaluation.settings import CalibrateSettings
from retiscreen.io.bundle import Bundle
from retiscreen.io.files import Files
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader
from retiscreen.training.batches import GradedBatches, source_biases
from retiscreen.training.screening import train_model
from tests.support import small_training

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def trained(crops, settings, folder):
    train_model(crops, settings, Files(), folder, "", folder / "checkpoints")
    finish_bundle(folder / "network", crops, CalibrateSettings(), folder / "model")
    return Bundle.load(folder / "model", Description)


@pytest.mark.slow
def test_test_labels_change_nothing_in_the_bundle_and_training_labels_do(small_crops, tmp_path):
    def flipped(split):
        rows = small_crops.rows
        grades = rows["grade"].mask(rows["split"] == split, 4 * (rows["grade"] == 0))
        return replace(small_crops, rows=with_typed_labels(rows.assign(grade=grades)))

    first, second, third = (
        trained(crops, small_training(), tmp_path / str(i))
        for i, crops in enumerate([small_crops, flipped("test"), flipped("train")])
    )
    assert first == second
    assert first.weights != third.weights


@pytest.mark.slow
def test_the_last_logged_auroc_is_the_bundles_own(small_crops, tmp_path):
    """The validation labels are unrelated to the pictures, so that any change of ranking shows."""
    rows = small_crops.rows.copy()
    rows["split"] = np.where(np.arange(len(rows)) < 10, "train", "val")
    rows["grade"] = pd.array(np.resize([0, 2, 2, 0], len(rows)), "Int64")
    rows.loc[rows.index[-3:], "status"] = "ungradable"
    crops = replace(small_crops, rows=with_typed_labels(rows))
    bundle = trained(crops, small_training(precision="bfloat16", epochs=3), tmp_path)
    reader = Reader(bundle)
    validation = crops.of("val").rows
    logits = [reader.read(crops.crop(row)).logit for row in validation.itertuples()]
    expected = roc_auc_score(validation["grade"].astype(int) >= 2, logits)
    assert bundle.description.lineage.curves[-1]["val_auroc"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_training_goes_on_from_a_whole_model_and_can_keep_its_outliner(small_crops, tmp_path):
    def network(name, crops, **changes):
        train_model(crops, small_training(**changes), Files(), tmp_path / name, "", tmp_path / "checkpoints")
        return Bundle.load(tmp_path / name / "network", Description)

    parent = network("parent", small_crops, seed=1)
    start = {"start_from": str(tmp_path / "parent/network"), "outliner_steps": 0, "learning_rate": 1e-6}
    real = replace(small_crops, rows=small_crops.rows.drop(columns="extra:synthetic"))
    child = network("child", real, **start)
    before = load(parent.weights)
    after = load(child.weights)
    assert all(torch.equal(before[name], after[name]) for name in before if name.startswith("outliner"))
    assert 0 < (before["network.cam.weight"] - after["network.cam.weight"]).abs().max() < 1e-4
    assert child.description.lineage.synthetic
    with pytest.raises(RetiscreenError, match=r"set train\.model\.map_stride to 16"):
        network("other", real, model={"map_stride": 8}, **start)


def test_an_outliner_cannot_be_left_untrained():
    with pytest.raises(ValueError, match="only with start_from"):
        small_training(outliner_steps=0)


def test_a_source_is_credited_with_its_own_share_of_disease():
    """Odds of referral, with one eye added to each class: 2 to 4, 4 to 2 and 5 to 5 in all."""
    grades = ["0", "0", "0", "2", "0", "2", "2", "2"]
    rows = with_typed_labels(pd.DataFrame({"grade": grades, "table": "a", "extra:source": list("xxxxyyyy")}))
    assert source_biases(rows)[:, 1].exp().tolist() == pytest.approx([0.5] * 4 + [2] * 4)
    assert not source_biases(rows.drop(columns="extra:source")).any()


def test_a_table_of_one_class_still_teaches():
    rows = with_typed_labels(pd.DataFrame({"grade": ["0", "2"] * 500, "table": ["a", "b"] * 500}))
    assert source_biases(rows)[:2, 1].tolist() == [-1.5, 1.5]


def test_lesions_are_drawn_only_on_grade_0_eyes_which_then_count_as_diseased(small_crops):
    plain, drawn = (
        GradedBatches(small_crops, small_training(batch_size=20, any_camera=False, drawn=share))[0] for share in (0, 1)
    )
    healthy = plain[1][:, 0] == 0
    cells = drawn[4].flatten(1)
    assert 0 < healthy.sum() < 20
    assert torch.equal(cells.isfinite().all(1), healthy)
    assert torch.equal(drawn[0][~healthy], plain[0][~healthy])
    assert torch.equal(drawn[1][~healthy], plain[1][~healthy])
    assert torch.equal(drawn[1][healthy, 0], cells[healthy].amax(1))
    changed = torch.nn.functional.max_pool2d((drawn[0] != plain[0]).any(1, keepdim=True).float(), 16)
    assert changed[drawn[4] == 1].mean() > 0.9


def test_every_image_comes_once_an_epoch_with_its_own_labels(small_crops, monkeypatch):
    batches = GradedBatches(small_crops, small_training(batch_size=4, drawn=0, any_camera=False))
    monkeypatch.setattr(batches, "augmented", lambda position, _: np.full((16, 16, 4), position))
    crops, steps, second_view, *_ = (
        torch.cat(parts) for parts in zip(*(batches[step] for step in range(25)), strict=True)
    )
    seen = crops[:, 0, 0, 0].tolist()
    grades = small_crops.rows["grade"].iloc[seen]
    assert steps.sum(1).tolist() == grades.tolist()
    assert second_view.tolist() == [3 * (grade >= 2 and at % 3 == 0) for at, grade in enumerate(grades)]
    assert sorted(seen[:50]) == sorted(seen[50:]) == list(range(50))
    assert seen[:50] != seen[50:]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_gpu_profile_without_a_gpu_stops(small_crops, tmp_path):
    with pytest.raises(RetiscreenError, match="no usable GPU"):
        train_model(small_crops, small_training(device="cuda"), Files(), tmp_path, "", tmp_path)


@cuda
@pytest.mark.parametrize("changes", [{"precision": "auto"}, {"precision": "float16", "accumulate": 2}], ids=str)
@pytest.mark.parametrize("model", [{}, {"maps": "paper"}, {"arm": "plain"}, {"arm": "patch_mil"}], ids=str)
def test_cuda_trains_a_model_that_scores_as_on_the_cpu(small_crops, tmp_path, model, changes):
    bundle = trained(small_crops, small_training(model, device="cuda", **changes), tmp_path)
    crop = small_crops.crop(small_crops.rows.iloc[0])
    on_gpu, on_cpu = (Reader(bundle, torch.device(name)).read(crop).logit for name in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, abs=2e-3)
