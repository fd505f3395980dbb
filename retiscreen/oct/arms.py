"""The four ways to train, and to read a finding from what the network gives."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retiscreen.engine.losses import dice_loss
from retiscreen.oct.batches import Batch
from retiscreen.oct.clinical_reports import REGIONS
from retiscreen.oct.network import MARGIN, MultiScaleCnn
from retiscreen.oct.semantic import BITS, decode
from retiscreen.oct.settings import Arm
from retiscreen.oct.unet import UNet

PAPERS_ARMS: tuple[Arm, ...] = ("naive", "semantic")
"""They train the paper's network. The others train a U-Net, which tells fluid from tissue, and then fluid by kind."""
_STEP = 4  # pixels from one patch that is trained on to the next
_BAG_WEIGHT, _CLEAR_WEIGHT = 0.03, 0.05
_PUSH_DARKER, _PUSH_DARK, _PUSH_BRIGHT = 3.0, -0.7, -3.2  # added to a pixel's own logit to make its target
_SUREST_TEACHER = 2.0
_MIL_OFFSET = 0.6  # its targets are shy of all but the darkest pixels, so its outlines would be too tight
_CELL, _LEAST_DARK = (4, 2), -0.9
_KIND_WEIGHT, _DICE_WEIGHT = 0.03, 0.1
_ABSENT = -100.0  # the logit of a region with no dark pixel


def build(arm: Arm, findings: int, patches: bool = False) -> nn.Module:
    """With `patches`, the paper's network whatever the arm, as in a bundle of format 1."""
    if patches or arm in PAPERS_ARMS:
        return MultiScaleCnn(findings * (BITS if arm == "semantic" else 1))
    return UNet(1 + findings)


def margin(network: nn.Module) -> int:
    """The pixels of image that it needs around those that it scores."""
    return MARGIN if isinstance(network, MultiScaleCnn) else 0


def probabilities(arm: Arm, network: nn.Module, image: Tensor, location: Tensor, regions: Tensor) -> Tensor:
    """(B, findings, h, w), and 0 outside the retina."""
    if isinstance(network, UNet):
        logits = (network(image, location) + network(image.flip(3), location.flip(3)).flip(3)) / 2
        kinds = F.one_hot(logits[:, 1:].argmax(1), logits.shape[1] - 1).movedim(3, 1)
        values = (logits[:, :1] + _MIL_OFFSET * (arm == "region_mil")).sigmoid() * kinds
    else:
        values = network(image, location).sigmoid()
        values = decode(values.unflatten(1, (-1, BITS)), regions) if arm == "semantic" else values
    return values * (regions >= 0)[:, None]


def objective(arm: Arm, network: nn.Module, *tensors: Tensor) -> dict[str, Tensor]:
    batch = Batch(*tensors)
    if arm in PAPERS_ARMS:
        return _whole_case(arm, network, batch)
    logits = network(batch.image, batch.location)
    fluid, kinds = logits[:, 0], logits[:, 1:]
    if arm == "supervised":
        allowed = torch.stack([batch.truth == 1 + finding for finding in range(kinds.shape[1])], 1)
        return _outline(fluid, kinds, (batch.truth > 0).float(), allowed, batch)
    return _region_mil(fluid, kinds, batch)


def _whole_case(arm: Arm, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    """Every patch takes its whole case's label: the semantic target, or just which findings it has."""
    image = F.pad(F.pad(batch.image, (0, 0, MARGIN, MARGIN)), (MARGIN, MARGIN, 0, 0), "replicate")
    logits = network(image, batch.location, _STEP)
    target = (batch.bits.flatten(1) if arm == "semantic" else batch.bits.any(2)).float()[..., None, None]
    retina = (batch.regions[:, None, ::_STEP, ::_STEP] >= 0).float()
    return {"cross_entropy": _mean_loss(logits, target.expand_as(logits), retina)}


def _region_mil(fluid: Tensor, kinds: Tensor, batch: Batch) -> dict[str, Tensor]:
    """A described region holds fluid somewhere, and no other region holds any.

    The peaks teach where fluid is, but not how far it reaches. For that the network is its own teacher: within a
    described region, a pixel's target is its present probability, made bolder if it is darker than its layer usually
    is, and otherwise shyer. In every other region the target is 0.
    """
    peaks = _peaks(fluid, batch)

    named = batch.bags.any(0)  # (B, findings, regions)
    bags = peaks.masked_fill(~batch.bags.any(2), _ABSENT).flatten(1).amax(1)
    clear = ~named.any(1) & (peaks > _ABSENT)
    slots = batch.regions.long().flatten(1) + 1  # the first is for what lies in no region
    allowed = F.pad(named, (1, 0)).gather(2, slots[:, None].expand(-1, named.shape[1], -1)).view_as(kinds)
    push = _PUSH_DARK + batch.darkness.abs() * (
        torch.where(batch.darkness > 0, _PUSH_DARKER, _PUSH_BRIGHT) - _PUSH_DARK
    )
    target = allowed.any(1) * (fluid.detach().clamp(max=_SUREST_TEACHER) + push).sigmoid()
    return _outline(fluid, kinds, target, allowed, batch) | {
        "bags": _BAG_WEIGHT * _mean_loss(bags, torch.ones_like(bags), (bags > _ABSENT).float()),
        "clear": _CLEAR_WEIGHT * _mean_loss(peaks, torch.zeros_like(peaks), clear.float()),
    }


def _peaks(fluid: Tensor, batch: Batch) -> Tensor:
    """(B, regions): the highest mean logit of a small cell that is all retina, and not all bright."""

    def cells(plane: Tensor) -> Tensor:
        return plane.unflatten(2, (-1, _CELL[1])).unflatten(1, (-1, _CELL[0])).transpose(2, 3).flatten(3).flatten(1, 2)

    regions = cells(batch.regions)
    usable = (regions.amin(2) >= 0) & (cells(batch.darkness).amax(2) > _LEAST_DARK)
    middles = regions[:, None, :, regions.shape[2] // 2]
    inside = usable[:, None] & (middles == torch.arange(len(REGIONS), device=fluid.device)[:, None])
    return torch.where(inside, cells(fluid).mean(2)[:, None], _ABSENT).amax(2)


def _outline(fluid: Tensor, kinds: Tensor, target: Tensor, allowed: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Fluid is the target and whatever was drawn. The target's kind is one of those `allowed` there."""
    retina = ((batch.regions >= 0) | (batch.drawn > 0)).float()
    everything = torch.maximum(target, batch.drawn > 0) * retina
    # Neighbouring pixels are of one kind, so some of them will do.
    kinds, allowed, drawn, wet = (plane[..., ::3, ::3] for plane in (kinds, allowed, batch.drawn, everything > 0.5))
    allowed = allowed | batch.drawn_as[drawn.long()].movedim(3, 1)
    surprise = -kinds.log_softmax(1).masked_fill(~allowed, _ABSENT).logsumexp(1)
    return {
        "pixels": _mean_loss(fluid, everything, retina),
        "overlap": _DICE_WEIGHT * dice_loss(fluid.sigmoid() * retina, everything),
        "kinds": _KIND_WEIGHT * (surprise * wet).sum() / wet.sum().clamp(min=1),
    }


def _mean_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    weight = weight.expand_as(logits)
    return F.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum") / weight.sum().clamp(min=1)
