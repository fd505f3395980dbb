"""Reasons to refuse a model. All are judged on validation, so the test set decides nothing."""

from typing import Self

from retiscreen.promotion.settings import GateSettings
from retiscreen.reporting.figures import Classification, Figure, Figures
from retiscreen.reporting.phrases import HEADLINES, number, value, with_interval

_JUDGED = ("auroc", "sensitivity", "specificity")
_TITLES = {name: HEADLINES[name] for name in _JUDGED} | {"dice": "Dice"}


class Gaps(Figures):
    """A model's figures minus the champion's, on the same cases and under the same resamples of their patients."""

    auroc: Figure = None
    sensitivity: Figure = None
    specificity: Figure = None
    dice: Figure = None
    """Where there are outlines to measure it on."""

    @classmethod
    def of(cls, *parts: Figures) -> Self:
        figures = {name: figure for part in parts for name, figure in part if name in _TITLES}
        intervals = {name: ends for part in parts for name, ends in part.intervals.items() if name in _TITLES}
        return cls(**figures, intervals=intervals)

    def phrases(self) -> dict[str, str]:
        """Each that is known, by its title."""
        return {title: with_interval(self, name) for name, title in _TITLES.items() if self.get(name) is not None}


def below_floor(validation: Figures, name: str, floor: float) -> list[str]:
    if (validation.get(name) or 0) >= floor:
        return []
    return [f"{_TITLES[name]} is {value(validation, name)}, under the floor of {number(name, floor)}"]


def below_floors(validation: Classification, settings: GateSettings) -> list[str]:
    reasons = [reason for name in _JUDGED for reason in below_floor(validation, name, getattr(settings, f"min_{name}"))]
    if settings.min_auroc > 0.5 and validation.auroc is not None and validation.intervals["auroc"][0] <= 0.5:
        reasons.append(f"AUROC of {with_interval(validation, 'auroc')} cannot be told from chance")
    return reasons


def behind(gaps: Gaps, settings: GateSettings) -> list[str]:
    """AUROC may not be lower at all. The others count where the whole interval is lower: the model's operating point
    was fitted to these very cases, and the champion's lies a little to either side of it by chance.
    """
    if gaps.auroc is None or gaps.sensitivity is None:
        advice = "Add to them, or set `tolerance` to 1 to do without the comparison"
        unseen = f"The validation cases that the champion was not trained on lack a class. {advice}"
        return [unseen] if settings.tolerance < 1 else []
    clearly = {name for name, (_, high) in gaps.intervals.items() if high < -settings.tolerance}
    worse = {
        "auroc": gaps.auroc < -settings.tolerance,
        "sensitivity": "sensitivity" in clearly,
        "specificity": "specificity" in clearly and gaps.sensitivity <= 0,
        "dice": "dice" in clearly,
    }
    return [f"{_TITLES[name]} minus the champion's is {with_interval(gaps, name)}" for name in worse if worse[name]]
