"""What the gate can find in a picture, what the photographer is told, and what that makes of the picture's status."""

from enum import IntEnum
from typing import Any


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
    Verdict.WRONG_FIELD: "wrong field: bring the macula and the optic disc into view, and take it again",
    Verdict.FOREIGN: "not a fundus photograph like those that the model learned from: check the file and the camera",
}


def is_refused(verdict: Any, would_pass: Any) -> Any:
    """A poor picture is never passed. One that shows disease all the same is referred, not merely taken again.

    For numbers, arrays or tensors.
    """
    return (verdict == Verdict.FOREIGN.value) | ((verdict != Verdict.CLEAR.value) & would_pass)


def status_and_reason(verdict: int, referred: bool) -> tuple[str, str]:
    reason = REASONS[Verdict(verdict)]
    if is_refused(verdict, not referred):
        return "ungradable", reason
    return "ok", reason and f"{reason.partition(':')[0]}: referred for what can be seen"
