"""What promotion asks of a model for photographs, beyond `retiscreen.promotion.rules`."""

from retiscreen.evaluation.figures import Split
from retiscreen.evaluation.settings import PromoteSettings
from retiscreen.prediction.description import Description
from retiscreen.promotion import rules
from retiscreen.reporting.figures import Classification
from retiscreen.reporting.phrases import value, with_interval


def below_floors(validation: Split, model: Description, settings: PromoteSettings) -> list[str]:
    """Sensitivity leaves the gate out and specificity counts its refusals too, so refusing flatters neither."""
    reasons = rules.below_floors(validation, settings)
    if (validation.specificity or 0) >= settings.min_specificity > (validation.as_screened.specificity or 0):
        reasons.append(
            f"Specificity as screened, with {value(validation, 'refused')} of the photographs refused, is "
            f"{value(validation.as_screened, 'specificity')}, under the floor of {settings.min_specificity:.1%}"
        )
    if model.lineage.collapse and not settings.allow_collapsed:
        reasons.append(f"When training ended, {model.lineage.collapse}")
    return reasons


def behind_as_screened(gaps: Classification, settings: PromoteSettings) -> list[str]:
    """With refusals counted as referrals: more healthy eyes called back than the champion, for no more sensitivity."""
    if gaps.specificity is None or gaps.sensitivity is None:
        return []
    if gaps.intervals["specificity"][1] >= -settings.tolerance or gaps.sensitivity > 0:
        return []
    return [f"Specificity as screened, minus the champion's, is {with_interval(gaps, 'specificity')}"]
