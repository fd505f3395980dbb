"""Every objective and the scorer, on a CUDA device that is not there."""

from functools import partial
from typing import get_args

import numpy as np
import pytest
import torch

from components.workspace.results import Scans
from retiscreen.engine.device import computing_in
from retiscreen.engine.loaders import on_device
from retiscreen.engine.weights import packed
from retiscreen.gradability.cues import measure
from retiscreen.gradability.record import Gate, Quality, Typical
from retiscreen.io.bundle import Bundle
from retiscreen.models.networks import build
from retiscreen.models.outliner import Outliner
from retiscreen.models.screener import Screener
from retiscreen.oct import arms
from retiscreen.oct.batches import Batches
from retiscreen.oct.prepared import Prepared
from retiscreen.oct.settings import Arm
from retiscreen.prediction.description import Description
from retiscreen.prediction.reader import Reader
from retiscreen.profiles import training_of
from retiscreen.training.batches import GradedBatches, OutlineBatches, stacked
from retiscreen.training.objectives import classification, outlining
from tests.fake_cuda import CUDA, fake_cuda, graded_batch, moving_networks, on_fake_cuda, saved_for_backward
from tests.support import SMALL_BACKBONE, small_training

SHALLOW = {"backbone": "resnet10t"}


def waits_in(objective, network, batch, dtypes=(torch.float16, torch.bfloat16)):
    """As a step of the loop calls it."""
    with fake_cuda() as trace:
        on_fake_cuda(network)
        for dtype in dtypes:
            with computing_in(dtype, CUDA):
                terms = objective(network, *on_device(batch, CUDA))
            assert {(term.device, term.dtype) for term in terms.values()} == {(CUDA, torch.float32)}
            assert sum(terms.values()).requires_grad
            assert dtype in [used for _, used, _ in trace.convolutions]
    return trace.waits


@pytest.mark.parametrize(
    "model", [{}, {"maps": "paper"}, {"arm": "patch_mil"}, {"arm": "plain", "backbone": SMALL_BACKBONE}], ids=str
)
def test_each_arms_objective_runs_without_waiting(small_crops, model):
    settings = small_training(SHALLOW | model, batch_size=12)
    batch = GradedBatches(small_crops, settings)[0]
    assert batch[2].any()
    assert not waits_in(partial(classification, settings=settings), build(settings.model), batch)


def test_so_does_the_outliners(small_crops):
    assert not waits_in(outlining, Outliner(kinds=4), OutlineBatches(small_crops, small_training())[0])


@pytest.mark.parametrize("arm", get_args(Arm))
def test_so_does_each_oct_arms(tiny_oct, arm):
    prepared = Prepared.open(Scans(tiny_oct).folder)
    network = arms.build(arm, len(prepared.cases.settings.vocabulary.findings))
    assert not waits_in(partial(arms.objective, arm), network, Batches(prepared, 0, with_truth=True)[0])


def gated_bundle(crop):
    architecture = small_training().model
    description = Description.model_construct(architecture=architecture)
    weights = packed(Screener(architecture))
    appearance = Reader(Bundle(description, weights), torch.device("cpu")).read_pixels(crop).appearance
    cues = measure(stacked([crop])).features.shape[1]
    quality = Quality(np.ones((3, cues)), np.ones(3))
    typical = Typical(appearance, np.ones_like(appearance), np.zeros((2, len(appearance))))
    gate = Gate.of(quality, typical, photographs=1, marked_ungradable=0, poor_from=0.5, foreign_from=2)
    return Bundle(description.model_copy(update={"gate": gate}), weights)


def test_the_scorer_works_in_true_float32_and_waits_only_for_its_answers():
    batch = [np.zeros((64, 64, 4), np.uint8)] * 8
    bundle = gated_bundle(batch[0])
    expected = Reader(bundle, torch.device("cpu")).arrays(batch[0])
    with fake_cuda() as trace, moving_networks():
        reader = Reader(bundle, CUDA)
        trace.waits.clear()
        trace.convolutions.clear()
        answers = reader.arrays_of_batch(batch)
        assert len(trace.waits) == 1 + len(expected)  # the crops, and each kind of answer
        images, dtypes, may_round = map(set, zip(*trace.convolutions, strict=True))
        assert (min(images), dtypes, may_round) == (len(batch), {torch.float32}, {False})
        reader.judge.weight = torch.zeros(reader.judge.weight.shape)
        with pytest.raises(RuntimeError, match=r"cuda:0.*cpu"):
            reader.arrays_of_batch(batch)
    assert {name: values.shape for name, values in answers[7].items()} == {n: v.shape for n, v in expected.items()}
    assert torch.backends.cudnn.allow_tf32


def planted(fault):
    """The outliner's objective, with a fault in the logits."""
    return lambda outliner, *batch: outlining(lambda crops: fault(outliner(crops)), *batch)


def test_a_planted_host_tensor_is_caught(small_crops):
    batch = OutlineBatches(small_crops, small_training())[0]
    with pytest.raises(RuntimeError, match=r"cuda:0.*cpu"):
        waits_in(planted(lambda logits: logits + torch.ones(4, 1, 1)), Outliner(kinds=4), batch)


@pytest.mark.parametrize("fault", [lambda x: x - x.max().item(), lambda x: x + torch.ones(4, 1, 1).to(x.device)])
def test_a_planted_wait_is_caught(small_crops, fault):
    batch = OutlineBatches(small_crops, small_training())[0]
    assert waits_in(planted(fault), Outliner(kinds=4), batch, [torch.float16])


def test_the_default_profile_keeps_under_11_gib_for_backward_in_float16():
    """At its real batch, with every eye referable, and even if the first view were not freed before the second."""
    settings = training_of("default")
    with torch.device("meta"):
        network = build(settings.model)
    with fake_cuda(), saved_for_backward() as saved, computing_in(torch.float16, CUDA):
        batch = graded_batch(settings, CUDA, referable=True)
        first_view = []
        classification(
            on_fake_cuda(network), *batch, settings=settings, backward=lambda t: first_view.append(saved.peak) or t
        )
    print(f"The first view keeps {first_view[0] / 2**30:.2f} GiB, and both {saved.peak / 2**30:.2f} GiB")
    assert 4 * 2**30 < first_view[0] < saved.peak < 11 * 2**30
