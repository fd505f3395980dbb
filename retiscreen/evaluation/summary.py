"""From a split's scores to its figures: as the paper counts them, as a screening programme would, and by subgroup."""

from dataclasses import replace

import numpy as np
import pandas as pd

from retiscreen.data.grades import is_healthy, is_referable
from retiscreen.evaluation.calibration import MARKED_SHARE, fellow_logits
from retiscreen.io.sheets import EXTRA
from retiscreen.prediction.description import Decisions
from retiscreen.reporting.metrics import Cases, difference, figures
from retiscreen.reporting.phrases import Figures

FLOORS = {"sensitivity": 0.85, "specificity": 0.825}
"""What the IDx-DR trial had to clear."""
MAX_SUBGROUPS = 20


def with_decisions(scores: pd.DataFrame, decisions: Decisions) -> pd.DataFrame:
    """Add `probability` and `referred`, alone and from both eyes. An image with no partner keeps its own."""
    probability = pd.Series(decisions.calibration.probability(scores["logit"].fillna(0)), scores.index).where(
        scores["logit"].notna()
    )
    scores = scores.assign(probability=probability, referred=probability >= decisions.default.threshold)
    if (blend := decisions.both_eyes) is None:
        return scores
    fellow = fellow_logits(scores)
    paired = fellow.notna() & scores["logit"].notna()
    both = blend.probability(scores["logit"].fillna(0), fellow.fillna(0))
    return scores.assign(
        probability_both_eyes=probability.mask(paired, both),
        referred_both_eyes=scores["referred"].mask(paired, both >= blend.threshold),
    )


def summarise(scores: pd.DataFrame, decisions: Decisions, resamples: int) -> Figures:
    """The top level covers every graded image that decodes, at the default operating point."""
    graded = scores[scores["status"] != "excluded"]
    decoded = graded.dropna(subset="logit")
    cases = _cases(decoded)
    # No one is sent home on a photograph that could not be graded.
    gradable = graded["status"] == "ok"
    screened = graded.assign(
        probability=graded["probability"].where(gradable, 1), referred=graded["referred"] | ~gradable
    )
    patients = screened.groupby("patient", as_index=False)[["referable", "probability", "referred"]].max()

    def at(threshold: float) -> Figures:
        return figures(replace(cases, referred=cases.probability >= threshold), resamples)

    summary = figures(cases, resamples)
    summary["not_scored"] = len(scores) - len(decoded)
    summary["at_half"] = at(0.5)
    summary["high_specificity"] = at(decisions.high_specificity.threshold)
    summary["as_screened"] = figures(_cases(screened), resamples)
    summary["by_patient"] = figures(_cases(patients), resamples)
    if decisions.both_eyes:
        summary["both_eyes"] = figures(_cases(decoded, "_both_eyes"), resamples)
    bounds = summary["as_screened"].get("intervals", {})
    summary["clears_floors"] = all(name in bounds and bounds[name][0] > floor for name, floor in FLOORS.items())
    healthy = graded["marked"][gradable & is_healthy(graded)]
    if len(healthy):
        summary["grade_0"] = {"marked_eyes": float((healthy > MARKED_SHARE).mean()), "mean_area": float(healthy.mean())}
    columns = ["grade", "eye", "table", *(column for column in decoded if str(column).startswith(EXTRA))]
    summary["subgroups"] = [
        {"column": str(column).removeprefix(EXTRA), "value": value, **figures(_cases(rows), resamples)}
        for column in columns
        for value, rows in _subgroups(decoded, str(column))
    ]
    return summary


def compare(ours: pd.DataFrame, theirs: pd.DataFrame, resamples: int) -> Figures:
    """Two models' scores of the same rows, each at its own operating point."""
    both = ours["probability"].notna() & theirs["probability"].notna()
    return difference(_cases(ours[both]), _cases(theirs[both]), resamples)


def _cases(rows: pd.DataFrame, suffix: str = "") -> Cases:
    return Cases(
        is_referable(rows).to_numpy(),
        rows[f"probability{suffix}"].to_numpy(float),
        rows[f"referred{suffix}"].to_numpy(bool),
        pd.factorize(rows["patient"])[0],
    )


def _subgroups(rows: pd.DataFrame, column: str) -> list[tuple[str, pd.DataFrame]]:
    """By value, or by quartile for a number such as age. A column of free text gives none."""
    values = rows[column]
    if values.nunique() > MAX_SUBGROUPS:
        numbers = pd.to_numeric(values, errors="coerce").replace([np.inf, -np.inf], np.nan)
        if numbers.notna().sum() < 0.9 * (values != "").sum():
            return []
        by_quartile = numbers.groupby(pd.qcut(numbers, 4, duplicates="drop"), observed=True)
        return [(f"{group.min():g} to {group.max():g}", rows.loc[group.index]) for _, group in by_quartile]
    groups = [(str(value) or "not given", group) for value, group in rows.groupby(values)]
    return groups if len(groups) > 1 else []
