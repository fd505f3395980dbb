"""What a step keeps for its backward pass, and the two ways to keep less."""

import pytest
import torch

from components.workspace import machine
from components.workspace.folder import Workspace
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from retiscreen.models.networks import build
from retiscreen.profiles import training_of
from retiscreen.training import objectives
from retiscreen.training.batches import GradedBatches
from retiscreen.training.rehearsal import rehearse
from retiscreen.training.screening import classifier_loop, classifier_objective, train_model
from retiscreen.training.start import Start
from tests.fake_cuda import graded_batch, saved_for_backward
from tests.support import small_training


def meta_peak(settings, referable):
    """GiB in float32, on the meta device. Its tensors have no values, so reading one back raises."""
    with torch.device("meta"):
        network = build(settings.model)
    loop = classifier_loop(network, settings, 1)
    loop.device = torch.device("cuda")
    objective = classifier_objective(loop, settings)
    with saved_for_backward() as saved:
        loop.backward(objective(*graded_batch(settings, "meta", referable)))
    return saved.peak / 2**30


def test_the_default_profiles_peak_does_not_depend_on_the_labels():
    settings = training_of("default").model_copy(update={"precision": "float32", "optimiser": "sgd"})
    assert meta_peak(settings, referable=True) == meta_peak(settings, referable=False)


def test_the_paper_profile_fits_the_papers_card_of_8_gb():
    settings = training_of("paper").model_copy(update={"precision": "float32"})
    gradients_and_momentum = 0.8
    assert 1 < meta_peak(settings, referable=True) < 7.5 - gradients_and_momentum


def stepped(crops, prepare=lambda network: None, objective=None, **changes):
    """The terms and gradients of one step on twelve eyes."""
    settings = small_training({"backbone": "resnet10t"}, batch_size=12, optimiser="sgd", stabilise=False, **changes)
    torch.manual_seed(0)
    network = build(settings.model)
    prepare(network)
    loop = classifier_loop(network, settings, 1)
    (terms,) = loop.run(GradedBatches(crops, settings), (objective or classifier_objective)(loop, settings), "")
    assert terms["ecr"] > 0
    return terms, {name: weights.grad for name, weights in network.named_parameters() if weights.grad is not None}


def assert_same_step(first, second):
    assert first[0] == pytest.approx(second[0], rel=1e-4)
    assert first[1].keys() == second[1].keys()
    for part in ("backbone", "neck", "cam", "embedding", "mil"):
        one, other = (
            torch.cat([values.flatten() for name, values in gradients.items() if name.startswith(part)])
            for _, gradients in (first, second)
        )
        assert (one - other).norm() < 1e-3 * one.norm(), part


def norms_of(network):
    return [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]


def test_freeing_the_first_view_early_changes_no_gradient(small_crops):
    def early(loop, settings):
        return lambda *batch: objectives.classification(loop.network, *batch, settings=settings, backward=loop.backward)

    assert_same_step(stepped(small_crops), stepped(small_crops, objective=early))


def test_accumulated_steps_are_whole_ones_where_batch_norm_is_frozen(small_crops):
    def freeze(network):
        for norm in norms_of(network):
            norm.eval()
            norm.train = lambda mode=True: None

    assert_same_step(stepped(small_crops, freeze), stepped(small_crops, freeze, accumulate=3))


def test_otherwise_they_are_whole_steps_in_which_batch_norm_sees_one_part_at_a_time(small_crops):
    """The running statistics, which the second view reads, are held still: they move once for each part."""

    def hold(network):
        for norm in norms_of(network):
            norm.momentum = 0

    def hold_and_divide(network):
        hold(network)
        for norm in norms_of(network):
            norm.forward = lambda x, whole=norm.forward: torch.cat([whole(part) for part in x.split(4)])

    accumulated = stepped(small_crops, hold, accumulate=3)
    assert_same_step(stepped(small_crops, hold_and_divide), accumulated)
    assert stepped(small_crops, hold)[0] != pytest.approx(accumulated[0], rel=1e-4)


def out_of_gpu_memory(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 512.00 MiB.\nSee documentation")


@pytest.mark.parametrize(
    ("fault", "accumulate", "line"),
    [
        (out_of_gpu_memory, 1, "the GPU ran out of memory: set train.accumulate=2, which keeps the batch size"),
        (out_of_gpu_memory, 3, "the GPU ran out of memory: set train.accumulate=6, which keeps the batch size"),
        (
            lambda *_, **__: torch.empty(2**60, dtype=torch.uint8),
            6,
            "this machine ran out of memory: lower preprocess.size, or choose a smaller train.model.backbone",
        ),
    ],
)
def test_out_of_memory_is_one_line_with_the_setting(small_crops, tmp_path, monkeypatch, fault, accumulate, line):
    monkeypatch.setattr(objectives, "classification", fault)
    with pytest.raises(RetiscreenError) as raised:
        train_model(small_crops, small_training(accumulate=accumulate), Files(), tmp_path, "", tmp_path)
    assert str(raised.value) == line


@pytest.mark.parametrize("maps", ["absolute", "paper"])
def test_a_rehearsal_keeps_as_much_as_a_real_step_of_one_processs_part(small_crops, maps):
    settings = small_training({"maps": maps}, batch_size=8, processes=2, accumulate=2, drawn=0, equivariance=0)
    start = Start.of(settings, Files())
    with saved_for_backward() as rehearsed:
        rehearse(settings, start, size=64)
    crops, *labels = (tensor[:2] for tensor in GradedBatches(small_crops, settings)[0])
    with saved_for_backward() as real:
        objectives.classification(start.screener().network, crops, *labels, settings=settings)
    assert rehearsed.peak == pytest.approx(real.peak, rel=0.01)


def test_a_rehearsal_names_the_setting_too(monkeypatch):
    monkeypatch.setattr(objectives, "classification", out_of_gpu_memory)
    settings = small_training(processes=2)
    with pytest.raises(RetiscreenError, match=r"set train\.accumulate=3"):
        rehearse(settings, Start.of(settings, Files()), size=64)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_holds_a_float16_step_of_the_default_profile_in_a_16_gb_card(tmp_path):
    changes = {"train.precision": "float16", "train.model.weights": "scratch"}
    assert "float16" in machine.gpu_memory(Workspace.create(tmp_path, "default", changes))
    assert 4 * 2**30 < torch.cuda.max_memory_allocated() < 12 * 2**30


def test_parts_must_be_equal():
    with pytest.raises(ValueError, match=r"accumulate \(4\) must divide batch_size \(6\)"):
        small_training(accumulate=4)
