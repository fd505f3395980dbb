from dataclasses import replace

import pandas as pd
import pytest
import torch

from retiscreen.data.grades import with_typed_labels
from retiscreen.models.losses import drawn_cells
from retiscreen.models.networks import build
from retiscreen.models.outliner import Outliner
from retiscreen.training import objectives
from retiscreen.training.batches import labels_of
from tests.support import small_training


def terms_of(maps, grades, referable="", **changes):
    torch.manual_seed(0)
    settings = small_training({"maps": maps}, **changes)
    network, crops = build(settings.model), torch.rand(len(grades), 4, 128, 128) * 255
    crops[:, 3] = 255
    rows = with_typed_labels(pd.DataFrame({"grade": map(str, grades), "referable": referable}))
    return network, objectives.classification(network, crops, *labels_of(rows), settings=settings)


def reached(network, term):
    network.zero_grad()
    term.backward(retain_graph=True)
    return {name.split(".")[0] for name, p in network.named_parameters() if p.grad is not None and p.grad.any()}


@pytest.mark.parametrize("maps", ["paper", "absolute"])
def test_where_each_gradient_goes(maps):
    network, terms = terms_of(maps, [0, 2, 4], ordinal=0)
    to_the_map = {"backbone", "neck", "cam"}
    assert {name: reached(network, term) for name, term in terms.items()} == {
        "multi_class": to_the_map,
        "er": to_the_map,
        "ecr": {"embedding"},
        "cross_entropy": {"backbone", "neck", "mil"} | ({"cam"} if maps == "absolute" else set()),
    }


@pytest.mark.parametrize("maps", ["paper", "absolute"])
def test_eyes_that_are_not_referable_add_no_equivariant_loss(maps):
    _, terms = terms_of(maps, [0, 1, 1])
    assert terms["er"] == terms["ecr"] == 0


@pytest.mark.parametrize("maps", ["paper", "absolute"])
def test_referable_eyes_add_both_equivariant_losses_at_their_weight(maps):
    _, once = terms_of(maps, [0, 2, 4])
    _, twice = terms_of(maps, [0, 2, 4], equivariance=2)
    for name in ("er", "ecr"):
        assert once[name] > 0
        torch.testing.assert_close(twice[name], 2 * once[name])


@pytest.mark.parametrize(("referable", "taught"), [("True", [0, 1]), ("False", [1, 2, 3])])
def test_a_label_with_no_grade_teaches_only_the_steps_that_it_settles(referable, taught):
    network, terms = terms_of("absolute", ["", ""], referable)
    sum(terms.values()).backward()
    gradient = network.mil.classify.bias.grad
    assert gradient.isfinite().all()
    assert gradient.nonzero()[:, 0].tolist() == taught


@pytest.mark.parametrize("maps", ["paper", "absolute"])
def test_er_is_the_mean_gap_between_the_two_views_maps(maps):
    settings = small_training({"maps": maps}, rescale=0.5)
    network = build(settings.model).eval()
    crops = torch.full((1, 4, 128, 128), 255.0)
    by_size = {8: torch.full((1, 1, 8, 8), 0.7), 4: torch.full((1, 1, 4, 4), 0.2)}
    network.register_forward_hook(lambda _, __, output: replace(output, scaled=by_size[output.cam.shape[-1]]))
    labels = labels_of(with_typed_labels(pd.DataFrame({"grade": ["2"]})))
    assert objectives.classification(network, crops, *labels, settings=settings)["er"].item() == pytest.approx(0.5)


def test_a_sources_bias_counts_as_a_shift_of_the_logits():
    settings = small_training(equivariance=0)
    network = build(settings.model).eval()
    crops = torch.full((1, 4, 64, 64), 255.0)
    labels = labels_of(with_typed_labels(pd.DataFrame({"grade": ["2"]})))
    biased = objectives.classification(network, crops, *labels._replace(biases=torch.ones(1, 4)), settings=settings)
    network.mil.classify.bias.data += 1
    shifted = objectives.classification(network, crops, *labels, settings=settings)
    torch.testing.assert_close(biased["cross_entropy"], shifted["cross_entropy"])
    assert biased["multi_class"] < shifted["multi_class"]


def test_the_second_view_of_a_map_is_the_map_of_the_second_view():
    crops = torch.zeros(1, 4, 256, 256)
    crops[..., 32:96, 128:256] = 1
    view = objectives.SecondView(0.75, mirror=True)
    small = torch.nn.functional.avg_pool2d(view.of_crops(crops)[:, :1], 16)
    assert (view.of_map(torch.nn.functional.avg_pool2d(crops[:, :1], 16), small) - small).abs().mean() < 0.02
    assert objectives.SecondView(0.4, mirror=False).of_crops(torch.zeros(1, 4, 512, 512)).shape[-1] == 208


def outlining_terms(numbers, marked):
    """For an outliner that is sure of the kinds in `marked`."""
    logits = 40.0 * (marked == torch.arange(1, 5)[:, None, None]) - 20
    return objectives.outlining(lambda _: logits, torch.full((1, 4, 32, 32), 255), numbers)


def test_each_fault_of_an_outline_has_its_own_loss():
    numbers = torch.zeros(1, 1, 32, 32, dtype=torch.uint8)
    numbers[..., :8, :] = torch.arange(1, 5).repeat_interleave(8)
    stray = numbers.clone()
    stray[..., 20, 20] = 2
    right = outlining_terms(numbers, numbers)
    wrong_kinds = outlining_terms(numbers, numbers.flip(3))
    assert sum(right.values()) < 0.02
    assert wrong_kinds["dice"] == pytest.approx(right["dice"])
    assert wrong_kinds["dice_by_kind"] == pytest.approx(1)
    assert wrong_kinds["false_marks"] == pytest.approx(0, abs=1e-6)
    assert outlining_terms(numbers, stray)["false_marks"] == pytest.approx(0.1 * 20 / 4)


def test_an_outliner_of_one_kind_takes_every_kind_for_a_lesion():
    outliner = Outliner(kinds=1)
    terms = objectives.outlining(outliner, torch.full((2, 4, 64, 64), 255), torch.full((2, 1, 64, 64), 3))
    sum(terms.values()).backward()
    assert outliner.pixels.bias.grad.lt(0).all()


def test_drawn_lesions_raise_their_cells_lower_the_far_ones_and_leave_real_eyes_alone():
    cam = torch.zeros(2, 1, 1, 5, requires_grad=True)
    drawn = torch.tensor([[1, 0, 0, 0, 0], [torch.nan] * 5]).view(2, 1, 1, 5)
    drawn_cells(cam, drawn).backward()
    assert cam.grad.sign().flatten(1).tolist() == [[-1, 0, 1, 1, 1], [0] * 5]
