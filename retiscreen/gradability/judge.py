"""The one rule that gives a crop its verdict, in `predict`, in evaluation and in the ONNX graph."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from retiscreen.gradability.cues import Cues, measure
from retiscreen.gradability.record import Gate
from retiscreen.gradability.verdicts import Verdict

# Limits that need no fitting. They lie beyond nearly all photographs that graders accept.
_LEAST_CENTRE_SHOWN = 0.85
_LEAST_GREEN = 20.0
_LEAST_VESSEL_CONTRAST = 0.018


class Judgement(NamedTuple):
    verdict: Tensor
    """(B,) numbers of `Verdict`."""
    poor: Tensor
    """(B,) the probability of a defect. Without a fitted gate it is 0 or 1."""
    appearance: Tensor
    """(B, C): what a foreign picture is told by."""


class Judge(nn.Module):
    weight: Tensor
    bias: Tensor
    mean: Tensor
    scale: Tensor
    shrink: Tensor

    def __init__(self, gate: Gate | None) -> None:
        super().__init__()
        self.gate = gate
        for name, values in gate.arrays().items() if gate else ():
            self.register_buffer(name, torch.tensor(values))

    def forward(self, crops: Tensor, pooled: Tensor) -> Judgement:
        """`pooled` is the network's, for the same crops."""
        cues = measure(crops)
        appearance = torch.cat([pooled, cues.features], 1)
        verdict = _by_fixed_limits(cues)
        poor = (verdict != Verdict.CLEAR.value).float()
        if self.gate is None:
            return Judgement(verdict, poor, appearance)
        logits = cues.features @ self.weight.T + self.bias
        poor = torch.maximum(poor, 1 - logits.softmax(1)[:, 0])
        likeliest = logits[:, 1:].argmax(1) + 1
        is_hidden = verdict == Verdict.PART_HIDDEN.value  # no spoiled copy has lost part of its frame
        verdict = torch.where((poor >= self.gate.poor_from) & ~is_hidden, likeliest, verdict)
        # This way round, a distance that is not a number refuses the picture.
        is_typical = distance(appearance, self.mean, self.scale, self.shrink) < self.gate.foreign_from
        return Judgement(torch.where(is_typical, verdict, Verdict.FOREIGN.value), poor, appearance)


def distance(appearance: Any, mean: Any, scale: Any, shrink: Any) -> Any:
    """Mahalanobis's, from a `Typical`, as the root of a mean over the features. For arrays or tensors."""
    standard = (appearance - mean) / scale
    return (((standard**2).sum(1) - ((standard @ shrink.T) ** 2).sum(1)) / standard.shape[1]) ** 0.5


def _by_fixed_limits(cues: Cues) -> Tensor:
    verdict = torch.where(cues.vessel_contrast < _LEAST_VESSEL_CONTRAST, Verdict.WASHED_OUT.value, Verdict.CLEAR.value)
    verdict = torch.where(cues.green < _LEAST_GREEN, Verdict.DARK.value, verdict)
    return torch.where(cues.centre_shown < _LEAST_CENTRE_SHOWN, Verdict.PART_HIDDEN.value, verdict)
