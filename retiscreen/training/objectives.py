"""What each network is trained to do. An objective returns its loss terms by name, and the loop adds them up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retiscreen.engine.losses import dice_loss
from retiscreen.engine.replicas import Terms
from retiscreen.fundus.lesions import MICROANEURYSM
from retiscreen.models import losses
from retiscreen.models.cam import peak
from retiscreen.models.grids import resized
from retiscreen.models.mil import GRADE_STEPS, REFERABLE
from retiscreen.models.networks import Network, Output
from retiscreen.models.normalise import retina_of
from retiscreen.models.outliner import with_background
from retiscreen.training.settings import TrainSettings

_PIXEL_WEIGHT = 10
_DOT_WEIGHT = 3  # a microaneurysm has very few pixels


@dataclass(frozen=True)
class SecondView:
    """The paper's AF: a rescaling, here to a whole number of the backbone's cells, and perhaps a mirroring."""

    rescale: float
    mirror: bool

    def of_crops(self, crops: Tensor) -> Tensor:
        side = max(64, round(crops.shape[-1] * self.rescale / 16) * 16)
        side += side % 32 if self.mirror else 0
        return F.interpolate(self._turned(crops).float(), (side, side), mode="bilinear", antialias=True)

    def of_map(self, cam: Tensor, like: Tensor) -> Tensor:
        return F.interpolate(self._turned(cam), like.shape[-2:], mode="bilinear")

    def _turned(self, x: Tensor) -> Tensor:
        return x.mT if self.mirror else x


def second_view(settings: TrainSettings) -> SecondView:
    return SecondView(settings.rescale, mirror=settings.model.maps == "absolute")


def classification(
    network: Network,
    crops: Tensor,
    steps: Tensor,
    weights: Tensor,
    biases: Tensor,
    drawn: Tensor | None = None,
    *,
    settings: TrainSettings,
    backward: Callable[[Terms], Terms] | None = None,
) -> Terms:
    """Eq. 7 for SEAM-MIL, and cross-entropy alone for the other arms. The tensors are one of `GradedBatches`.

    With `Loop.backward`, the first view's memory is freed before the second view takes any. How much that takes
    depends on the labels, but it is always less, so the peak does not.
    """
    output = network(crops)
    logits = output.logits + biases
    by_step = [losses.cross_entropy(logits[:, step], steps[:, step]) for step in range(GRADE_STEPS)]
    terms = {"cross_entropy": by_step.pop(REFERABLE)}
    if settings.ordinal:
        terms["ordinal"] = settings.ordinal * torch.stack(by_step).sum()
    if settings.model.arm != "seam_mil":
        return terms
    if settings.model.maps == "paper":
        return terms | _as_in_the_paper(network, crops, output, steps[:, REFERABLE], settings)
    pooled = peak(output.cam, resized(output.retina, output.cam.shape[-2:]))
    terms["multi_class"] = losses.cross_entropy(pooled + biases[:, REFERABLE], steps[:, REFERABLE])
    if settings.drawn and drawn is not None:
        terms["drawn"] = losses.drawn_cells(output.cam, drawn)
    if backward:
        terms = backward(terms)
    return terms | _on_one_scale(network, crops, output, weights, settings)


def _as_in_the_paper(network: Network, crops: Tensor, first: Output, labels: Tensor, settings: TrainSettings) -> Terms:
    view = second_view(settings)
    second = network(view.of_crops(crops))
    multi_class = [losses.cross_entropy(output.cam.mean((1, 2, 3)), labels) for output in (first, second)]
    # A healthy eye has no map to keep steady: its ER is zero and its ECR a constant.
    equivariant = _equivariant(view, first, second, slice(None), fixed_first=False)
    terms = {name: settings.equivariance * (values * labels).mean() for name, values in equivariant.items()}
    return terms | {"multi_class": torch.stack(multi_class).mean()}


def _on_one_scale(network: Network, crops: Tensor, first: Output, weights: Tensor, settings: TrainSettings) -> Terms:
    """The map is never scaled by image, and the full-size view teaches the small one.

    Under the paper's scale one bright cell anywhere flattens all the rest, which is the cheapest way to make two maps
    agree. Here that gains nothing, and the first view's map is not pulled towards the second's at all.
    """
    if not (settings.equivariance and weights.any()):
        return dict.fromkeys(("er", "ecr"), first.cam.new_zeros(()))
    view = second_view(settings)
    chosen = weights.nonzero()[:, 0].to(crops.device, non_blocking=True)
    shares = (settings.equivariance * weights[weights > 0] / len(crops)).to(crops.device, non_blocking=True)
    # A batch of referable eyes alone would tell BatchNorm the label.
    with evaluating(network):
        second = network(view.of_crops(crops[chosen]))
    equivariant = _equivariant(view, first, second, chosen, fixed_first=True)
    return {name: (shares * values).sum() for name, values in equivariant.items()}


def _equivariant(view: SecondView, first: Output, second: Output, chosen: Tensor | slice, fixed_first: bool) -> Terms:
    assert first.refined is not None
    assert second.refined is not None
    cam, refined = (view.of_map(values[chosen], second.cam) for values in (first.scaled, first.refined))
    return {
        "er": losses.equivariant(cam.detach() if fixed_first else cam, second.scaled),
        "ecr": losses.equivariant_cross(cam, refined, second.scaled, second.refined),
    }


def outlining(outliner: nn.Module, crops: Tensor, numbers: Tensor) -> Terms:
    """The tensors are one of `OutlineBatches`."""
    retina = retina_of(crops)
    log_probabilities = with_background(outliner(crops)).log_softmax(1)
    marked = log_probabilities[:, 1:].exp() * retina
    kinds = marked.shape[1]
    target = (numbers.clamp(max=kinds) == torch.arange(1, kinds + 1, device=crops.device)[:, None, None]) * retina
    lesions = target.sum(1, keepdim=True)
    weights = retina * (1 + (_DOT_WEIGHT - 1) * (numbers == MICROANEURYSM))
    right = log_probabilities.gather(1, numbers.clamp(max=kinds).long())
    return {
        "cross_entropy": -_PIXEL_WEIGHT * (weights * right).mean(),
        "dice": dice_loss(marked.sum(1, keepdim=True), lesions),
        "dice_by_kind": dice_loss(marked, target, over=(0, 2, 3)),
        "false_marks": losses.worst_false_marks(-log_probabilities[:, :1] * retina, lesions),
    }


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """It is not compiled meanwhile, since the number of images varies."""
    was_training = network.training
    network.eval()
    try:
        with torch.compiler.set_stance("force_eager"):
            yield
    finally:
        network.train(was_training)
