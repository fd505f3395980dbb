"""The four ways to train the one network, and to read a finding from what it gives."""

import os
import torch
import torch.nn.functional as F
from torch import Tensor

from retiscreen.models.losses import outline
from retiscreen.oct.batches import STEP, Batch
from retiscreen.oct.network import MultiScaleCnn
from retiscreen.oct.reports import REGIONS
from retiscreen.oct.scan import MARGIN
from retiscreen.oct.semantic import BITS, decode
from retiscreen.oct.settings import Arm

P = dict(peak=8, dark=0.45, w=1.0, bag=0.1, bias=0.0, mode=0, neg=1.0)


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
        return {"outline": outline(logits, F.one_hot(batch.truth.long(), logits.shape[1] + 1).movedim(3, 1)[:, 1:] * retina, retina)}
    # Every patch takes its whole case's label: the semantic target, or just which findings it has.
    target = (batch.bits.flatten(1) if arm == "semantic" else batch.bits.any(2)).float()[..., None, None]
    return {"cross_entropy": _mean_loss(logits, target.expand_as(logits), retina)}


def _mean_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum") / (weight.sum() + 1)


def smoothed(image: Tensor) -> Tensor:
    """The brightness of each pixel that the network scores, with the speckle averaged out."""
    return F.avg_pool2d(image[..., MARGIN - 1 : 1 - MARGIN, MARGIN - 1 : 1 - MARGIN], 3, 1)


def _region_mil(logits: Tensor, batch: Batch, retina: Tensor) -> dict[str, Tensor]:
    in_region = F.one_hot(batch.regions.long() + 1, len(REGIONS) + 1).movedim(3, 1)[:, 1:].float()
    described = torch.einsum("bkr,brhw->bkhw", batch.bags.any(0).float(), in_region)
    dark = ((P["dark"] - smoothed(batch.image)[..., ::STEP, ::STEP]) / 0.04).sigmoid()
    cells = (logits[:, :, None] - 100 * (1 - in_region[:, None] * (dark[:, None] > .5))).flatten(3)
    peaks = cells.topk(int(P["peak"])).values.mean(3)
    best = peaks.masked_fill(~batch.bags, -100).flatten(1).amax(1)
    best = best[best > -50]
    target = described * dark
    if P["mode"] == 1:
        target = target * (logits.detach() + P["bias"]).sigmoid()
    if P["mode"] == 2:
        target = target * (2*(logits.detach() + P["bias"])).sigmoid()
    weight = retina * (1 + (P["neg"] - 1) * (1-described)*dark)
    return {"pixels": _mean_loss(logits, target, weight), "bags": P["bag"] * F.softplus(-best).sum() / max(1, len(best))}
