"""Reasons to refuse a model. All are judged on validation images, so the test images decide nothing."""

from retiscreen.evaluation.figures import Split
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.prediction.description import Description
from retiscreen.reporting.figures import Classification
from retiscreen.reporting.phrases import HEADLINES, number, value, with_interval

_JUDGED = ("auroc", "sensitivity", "specificity")


def below_floors(validation: Split, model: Description, settings: PromoteSettings) -> list[str]:
    """Sensitivity leaves the gate out and specificity counts its refusals too, so refusing flatters neither."""
    floors = {name: getattr(settings, f"min_{name}") for name in _JUDGED}
    reasons = [
        f"{HEADLINES[name]} is {value(validation, name)}, under the floor of {number(name, floor)}"
        for name, floor in floors.items()
        if (validation.get(name) or 0) < floor
    ]
    if (validation.specificity or 0) >= settings.min_specificity > (validation.as_screened.specificity or 0):
        reasons.append(
            f"Specificity as screened, with {value(validation, 'refused')} of the photographs refused, is "
            f"{value(validation.as_screened, 'specificity')}, under the floor of {settings.min_specificity:.1%}"
        )
    if settings.min_auroc > 0.5 and validation.intervals["auroc"][0] <= 0.5:
        reasons.append(f"AUROC of {with_interval(validation, 'auroc')} cannot be told from chance")
    if model.lineage.collapse and not settings.allow_collapsed:
        reasons.append(f"When training ended, {model.lineage.collapse}")
    return reasons


def behind(gaps: Classification, settings: PromoteSettings) -> list[str]:
    """`gaps` are the model's figures minus the champion's, on the same images.

    AUROC may not be lower at all. The others count where the whole interval is lower: the model's operating point was
    fitted to these very images, and the champion's lies a little to either side of it by chance.
    """
    if gaps.auroc is None or gaps.sensitivity is None:
        advice = "Add validation images, or set promote.tolerance to 1 to do without the comparison"
        unseen = f"The validation images that the champion was not trained on lack a class. {advice}"
        return [unseen] if settings.tolerance < 1 else []
    clearly = {name: gaps.intervals[name][1] < -settings.tolerance for name in ("sensitivity", "specificity")}
    worse = {
        "auroc": gaps.auroc < -settings.tolerance,
        "sensitivity": clearly["sensitivity"],
        "specificity": clearly["specificity"] and gaps.sensitivity <= 0,
    }
    return [f"{HEADLINES[name]} minus the champion's is {with_interval(gaps, name)}" for name in worse if worse[name]]


def behind_as_screened(gaps: Classification, settings: PromoteSettings) -> list[str]:
    """Likewise with refusals counted as referrals: more healthy eyes called back, for no gain in sensitivity."""
    if gaps.specificity is None or gaps.sensitivity is None:
        return []
    if gaps.intervals["specificity"][1] >= -settings.tolerance or gaps.sensitivity > 0:
        return []
    return [f"Specificity as screened, minus the champion's, is {with_interval(gaps, 'specificity')}"]
