"""The four ways to train the one network, and to read a finding from what it gives."""

import torch
import torch.nn.functional as F
from torch import Tensor

from retiscreen.engine.losses import outline
from retiscreen.oct.batches import STEP, Batch
from retiscreen.oct.clinical_reports import REGIONS
from retiscreen.oct.network import MultiScaleCnn
from retiscreen.oct.semantic import BITS, decode
from retiscreen.oct.settings import Arm

_DARK_SOFTNESS = 0.03
_PEAK_PIXELS, _BAG_WEIGHT, _CLEAR_WEIGHT, _BOLDER = 2, 0.03, 0.03, 3.0
_ABSENT = -100.0  # the logit of a region with no dark pixel


def build(arm: Arm, findings: int) -> MultiScaleCnn:
    return MultiScaleCnn(findings * (BITS if arm == "semantic" else 1))


def probabilities(arm: Arm, logits: Tensor, regions: Tensor) -> Tensor:
    """(B, findings, h, w), and 0 outside the retina."""
    values = logits.sigmoid()
    return (decode(values.unflatten(1, (-1, BITS)), regions) if arm == "semantic" else values) * (regions >= 0)[:, None]


def objective(arm: Arm, network: MultiScaleCnn, *tensors: Tensor) -> dict[str, Tensor]:
    batch = Batch(*tensors)
    logits, retina = network(batch.image, batch.location, STEP), (batch.regions >= 0)[:, None].float()
    if arm == "region_mil":
        return _region_mil(logits, batch, retina)
    if arm == "supervised":
        return {
            "outline": outline(
                logits, F.one_hot(batch.truth.long(), logits.shape[1] + 1).movedim(3, 1)[:, 1:] * retina, retina
            )
        }
    # Every patch takes its whole case's label: the semantic target, or just which findings it has.
    target = (batch.bits.flatten(1) if arm == "semantic" else batch.bits.any(2)).float()[..., None, None]
    return {"cross_entropy": _mean_loss(logits, target.expand_as(logits), retina)}


def _mean_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    weight = weight.expand_as(logits)
    return F.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum") / weight.sum().clamp(min=1)


def _region_mil(logits: Tensor, batch: Batch, retina: Tensor) -> dict[str, Tensor]:
    """A described region holds its finding somewhere, and no other region holds any.

    The peaks teach where fluid is, but not how far it reaches. For that the network is its own teacher: within a
    described region, a dark pixel's target is its present probability made bolder. Every other pixel's is 0.
    """
    in_region = F.one_hot(batch.regions.long() + 1, len(REGIONS) + 1).movedim(3, 1)[:, 1:].float()
    dark = (batch.darkness[:, None] / _DARK_SOFTNESS).sigmoid()
    candidates = logits[:, :, None] + _ABSENT * (1 - in_region[:, None] * (dark[:, None] > 0.5))
    peaks = candidates.flatten(3).topk(_PEAK_PIXELS).values.mean(3)  # (B, findings, regions)
    bags, named = peaks.masked_fill(~batch.bags, _ABSENT).flatten(1).amax(1), batch.bags.any(0)
    described = torch.einsum("bkr,brhw->bkhw", named.float(), in_region)
    return {
        "bags": _BAG_WEIGHT * _mean_loss(bags, torch.ones_like(bags), (bags > _ABSENT / 2).float()),
        "clear": _CLEAR_WEIGHT * _mean_loss(peaks, torch.zeros_like(peaks), (~named & (peaks > _ABSENT / 2)).float()),
        "pixels": _mean_loss(logits, described * dark * (logits.detach() + _BOLDER).sigmoid(), retina),
    }
