from dataclasses import replace

import pandas as pd
import pytest
import torch

from retiscreen.data.grades import with_typed_labels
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
    return network, objectives.classification(network, crops, *labels_of(rows), settings)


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
    assert objectives.classification(network, crops, *labels, settings)["er"].item() == pytest.approx(0.5)


def test_a_sources_bias_counts_as_a_shift_of_the_logits():
    settings = small_training(equivariance=0)
    network = build(settings.model).eval()
    crops = torch.full((1, 4, 64, 64), 255.0)
    labels = labels_of(with_typed_labels(pd.DataFrame({"grade": ["2"]})))
    biased = objectives.classification(network, crops, *labels._replace(biases=torch.ones(1, 4)), settings)
    network.mil.classify.bias.data += 1
    shifted = objectives.classification(network, crops, *labels, settings)
    torch.testing.assert_close(biased["cross_entropy"], shifted["cross_entropy"])
    assert biased["multi_class"] < shifted["multi_class"]


def test_the_second_view_of_a_map_is_the_map_of_the_second_view():
    crops = torch.zeros(1, 4, 256, 256)
    crops[..., 32:96, 128:256] = 1
    view = objectives.SecondView(0.75, mirror=True)
    small = torch.nn.functional.avg_pool2d(view.of_crops(crops)[:, :1], 16)
    assert (view.of_map(torch.nn.functional.avg_pool2d(crops[:, :1], 16), small) - small).abs().mean() < 0.02
    assert objectives.SecondView(0.4, mirror=False).of_crops(torch.zeros(1, 4, 512, 512)).shape[-1] == 208


def test_the_teacher_gets_no_gradient():
    student, teacher = Outliner(), Outliner().eval()
    objectives.outlining(student, teacher, torch.full((3, 4, 64, 64), 255.0), torch.ones(2, 1, 64, 64))[
        "outline"
    ].backward()
    assert student.pixels.bias.grad.lt(0).all()
    assert all(p.grad is None for p in teacher.parameters())
