"""From a split's scores to its figures: as the paper counts them, as a screening programme would, and by subgroup."""

from dataclasses import replace
from functools import partial

import pandas as pd

from retiscreen.data.grades import is_healthy, is_referable
from retiscreen.evaluation.calibration import fellow_logits
from retiscreen.evaluation.figures import Grading, HealthyEyes, Split, Subgroup
from retiscreen.evaluation.grading import grading
from retiscreen.evaluation.scores import GRADE_LOGITS, MARKED_SHARE
from retiscreen.evaluation.subgroups import groups_by, subgroup_columns
from retiscreen.gradability.verdicts import Verdict, ruling
from retiscreen.prediction.decisions import GRADE_COLUMNS, Decisions, OperatingPoint, median_grade
from retiscreen.prediction.patients import decide_patients
from retiscreen.reporting.figures import Classification
from retiscreen.reporting.metrics import Cases, difference, figures

FLOORS = {"sensitivity": 0.85, "specificity": 0.825}
"""What the IDx-DR trial had to clear."""
_SLACK = 0.05  # the validation figures are optimistic, and uncertain too


def with_decisions(scores: pd.DataFrame, decisions: Decisions) -> pd.DataFrame:
    """Add `probability` and `referred`, alone and from both eyes, and the grades. Unscored rows get NaN.

    `status`, `reason` and `has_finding` are as `predict` would rule.
    """
    scored = scores["logit"].notna()
    logit = scores["logit"].fillna(0)
    probability = pd.Series(decisions.calibration.probability(logit), scores.index).where(scored)
    scores = scores.assign(probability=probability, referred=probability >= decisions.default.threshold)
    if decisions.grades:
        by_grade = decisions.grades.probabilities(probability.to_numpy(), scores[GRADE_LOGITS].fillna(0).to_numpy())
        scores["predicted_grade"] = pd.Series(median_grade(by_grade), scores.index, "Int64").where(scored)
        scores[GRADE_COLUMNS] = by_grade
    if blend := decisions.both_eyes:
        fellow = fellow_logits(scores)
        paired = fellow.notna() & scored  # an image with no partner keeps its own
        both = blend.probability(logit, fellow.fillna(0))
        scores["probability_both_eyes"] = probability.mask(paired, both)
        scores["referred_both_eyes"] = scores["referred"].mask(paired, both >= blend.threshold)
    scores["has_finding"] = scored & (scores["status"] == "ok")
    faulted = scores[scores["has_finding"] & (scores["verdict"] != Verdict.CLEAR)]
    rule = partial(ruling, threshold=decisions.default.threshold, plain_from=decisions.plain_from)
    rulings = pd.DataFrame(map(rule, faulted["verdict"].astype(int), faulted["probability"]), faulted.index)
    scores.update(rulings)
    return scores


def as_screened(scores: pd.DataFrame) -> pd.DataFrame:
    """The graded rows as a programme counts them: no one is sent home on a photograph that could not be judged."""
    graded = scores[scores["status"] != "excluded"]
    judged = graded["status"] == "ok"
    return graded.assign(probability=graded["probability"].where(judged, 1), referred=graded["referred"] | ~judged)


def by_patient(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Patients as patients.csv decides them. One who is not passed counts as referred."""
    given_out = rows["probability"].where(rows["has_finding"])
    photographs = rows.assign(probability=given_out, threshold=threshold, predicted_grade=None)
    decided = decide_patients(photographs).set_index("patient")
    return pd.DataFrame(
        {
            "referable": rows.groupby("patient")["referable"].max(),
            "probability": decided["probability"].mask(decided["decision"] == "retake", 1),
            "referred": decided["decision"] != "pass",
        }
    ).reset_index()


def summarise(scores: pd.DataFrame, decisions: Decisions, resamples: int) -> Split:
    decoded = scores[scores["status"] != "excluded"].dropna(subset="logit")
    cases = cases_of(decoded)
    screened = as_screened(scores)
    patients = by_patient(scores.loc[screened.index], decisions.patient_threshold())
    overall = figures(cases, resamples)
    in_a_programme = figures(cases_of(screened), resamples)

    def at(threshold: float) -> Classification:
        return figures(replace(cases, referred=cases.probability >= threshold), resamples)

    optional = {
        "both_eyes": figures(cases_of(decoded, "_both_eyes"), resamples) if decisions.both_eyes else None,
        "grades": _grading(decoded, resamples) if decisions.grades else None,
        "grade_0": _healthy_eyes(decoded),
    }
    return Split(
        **overall.model_dump(exclude_unset=True),
        **{name: found for name, found in optional.items() if found},  # type: ignore[arg-type]
        not_scored=len(scores) - len(decoded),
        refused=(screened["status"] != "ok").mean() if len(screened) else None,
        at_half=at(0.5),
        high_specificity=at(decisions.high_specificity.threshold),
        as_screened=in_a_programme,
        by_patient=figures(cases_of(patients), resamples),
        clears_floors=all(in_a_programme.intervals.get(name, (0, 0))[0] > floor for name, floor in FLOORS.items()),
        threshold_fits=_fits(overall, decisions.default),
        subgroups=_subgroups(decoded, resamples),
    )


def compare(ours: pd.DataFrame, theirs: pd.DataFrame, resamples: int) -> Classification:
    """Two models' scores, each at its own operating point, on the rows that both have scored."""
    both = ours["probability"].dropna().index.intersection(theirs["probability"].dropna().index)
    return difference(cases_of(ours.loc[both]), cases_of(theirs.loc[both]), resamples)


def _fits(found: Classification, point: OperatingPoint) -> bool:
    fitted = {"sensitivity": point.val_sensitivity, "specificity": point.val_specificity}
    return all(found.intervals.get(name, (0, 1))[1] >= (figure or 0) - _SLACK for name, figure in fitted.items())


def cases_of(rows: pd.DataFrame, suffix: str = "") -> Cases:
    return Cases(
        is_referable(rows).to_numpy(),
        rows[f"probability{suffix}"].to_numpy(float),
        rows[f"referred{suffix}"].to_numpy(bool),
        pd.factorize(rows["patient"])[0],
    )


def _grading(rows: pd.DataFrame, resamples: int) -> Grading | None:
    graded = rows.dropna(subset="grade")
    if graded.empty:
        return None
    patient = pd.factorize(graded["patient"])[0]
    return grading(graded["grade"].to_numpy(int), graded[GRADE_COLUMNS].to_numpy(), patient, resamples)


def _healthy_eyes(rows: pd.DataFrame) -> HealthyEyes | None:
    marked = rows["marked"][(rows["status"] == "ok") & is_healthy(rows)]
    if marked.empty:
        return None
    return HealthyEyes(marked_eyes=(marked > MARKED_SHARE).mean(), mean_area=marked.mean())


def _subgroups(rows: pd.DataFrame, resamples: int) -> list[Subgroup]:
    return [
        Subgroup(
            column=title, value=value, **figures(cases_of(rows.loc[own]), resamples).model_dump(exclude_unset=True)
        )
        for title, column in subgroup_columns(rows).items()
        for value, own in groups_by(rows[column]).items()
    ]
