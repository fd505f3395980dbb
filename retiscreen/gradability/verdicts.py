"""What the gate can find in a picture, what the photographer is told, and what that makes of the picture's status."""

from enum import IntEnum
from typing import Any, NamedTuple


class Verdict(IntEnum):
    """The numbers are those of the ONNX graph's `verdict`."""

    CLEAR = 0
    BLURRED = 1
    DARK = 2
    WASHED_OUT = 3
    PART_HIDDEN = 4
    WRONG_FIELD = 5
    FOREIGN = 6


DEFECTS = (Verdict.BLURRED, Verdict.DARK, Verdict.WASHED_OUT, Verdict.PART_HIDDEN, Verdict.WRONG_FIELD)
"""Of a retina that cannot be seen well enough."""
REASONS = {
    Verdict.CLEAR: "",
    Verdict.BLURRED: "blurred: focus on the vessels, and take it again",
    Verdict.DARK: "too dark: raise the flash or let the pupil widen, and take it again",
    Verdict.WASHED_OUT: "washed out: clean the lens and lower the flash, and take it again",
    Verdict.PART_HIDDEN: "part hidden: lift the lid, centre on the pupil or dilate it, and take it again",
    Verdict.WRONG_FIELD: "wrong field or glare: centre on the pupil, bring the disc into clear view, and take it again",
    Verdict.FOREIGN: "not a fundus photograph like those that the model learned from: check the file and the camera",
}


class Ruling(NamedTuple):
    status: str
    reason: str
    has_finding: bool
    """Whether the model's answer is given out. It is never that of a refused picture that would pass."""


def is_refused(verdict: Any, is_doubtful: Any) -> Any:
    """`is_doubtful` is true unless disease is plain. For numbers, arrays or tensors."""
    return (verdict == Verdict.FOREIGN.value) | ((verdict != Verdict.CLEAR.value) & is_doubtful)


def ruling(verdict: int, probability: float, threshold: float, plain_from: float) -> Ruling:
    """A poor picture is never passed, and never loses its referral. It is graded only if disease in it is plain."""
    reason = REASONS[Verdict(verdict)]
    if verdict == Verdict.CLEAR:
        return Ruling("ok", reason, True)
    if not is_refused(verdict, probability < plain_from):
        return Ruling("ok", f"{reason.partition(':')[0]}: referred, since disease is plain", True)
    if verdict != Verdict.FOREIGN and probability >= threshold:
        return Ruling("ungradable", f"{reason}. It may show disease, so it is referred as well", True)
    return Ruling("ungradable", reason, False)
