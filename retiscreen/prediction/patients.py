"""From all of a patient's photographs to one decision: refer, retake or pass."""

import numpy as np
import pandas as pd

EYES = ("left", "right")
_UNNAMED = "unknown"
_SCORED = ("ok", "ungradable")  # the second has a probability only if it is referred
COLUMNS = ["patient", "decision", "reason", "probability", "photographs"]
COLUMNS += [f"{eye}_{what}" for eye in EYES for what in ("decision", "probability", "grade")]
URGENCY = ("refer", "retake", "pass")


def decide_patients(photographs: pd.DataFrame) -> pd.DataFrame:
    """A row of `COLUMNS` for each patient, the most urgent first.

    `photographs` has `patient`, `eye`, `status`, `reason`, `probability`, `predicted_grade`, and the `threshold` for
    patients of the model that scored each. One that is listed and absent has any status but `ok`. An optional
    `is_outstanding` marks those that were not clear and that no other photograph of the eye makes up for.

    A patient is referred if any photograph reaches the threshold. Otherwise they pass only if each eye shown has a
    clear photograph. A photograph of an unknown eye may be the only one of its eye, so it must be clear itself.
    """
    rows = photographs.reset_index(drop=True)
    rows["is_outstanding"] = rows.get("is_outstanding", False)
    is_scored = rows["status"].isin(_SCORED)
    is_named = rows["eye"].isin(EYES)
    rows = rows.assign(
        eye=rows["eye"].where(is_named, _UNNAMED),
        alone=np.where(is_named, -1, rows.index),
        probability=pd.to_numeric(rows["probability"], errors="coerce").where(is_scored),
        grade=pd.to_numeric(rows["predicted_grade"], errors="coerce").where(is_scored),
        is_clear=is_clear(rows),
        is_referred=is_referred(rows),
        fault=rows["reason"].mask(rows["reason"] == ""),
    )
    eyes = rows.groupby(["patient", "eye", "alone"], as_index=False).agg(
        probability=("probability", "max"),
        grade=("grade", "max"),
        is_referred=("is_referred", "any"),
        is_clear=("is_clear", "any"),
        is_outstanding=("is_outstanding", "any"),
        fault=("fault", "last"),
        photographs=("status", "size"),
    )
    eyes["urgency"] = np.select([eyes["is_referred"], ~eyes["is_clear"] | eyes["is_outstanding"]], [0, 1], 2)
    eyes["decision"] = np.take(URGENCY, eyes["urgency"])
    eyes["reason"] = _reasons(eyes)
    eyes = eyes.sort_values(["urgency", "probability"], ascending=[True, False], kind="stable")

    by_patient = eyes.groupby("patient", sort=False)
    patients = by_patient[["decision", "reason", "urgency"]].first()
    alike = eyes[eyes["eye"].isin(EYES) & (eyes["urgency"] == by_patient["urgency"].transform("first"))]
    second = alike[alike["patient"].duplicated()].set_index("patient")
    patients.loc[second.index[second["decision"] == "refer"], "reason"] = "signs of referable disease in both eyes"
    also_unseen = second["reason"][second["decision"] == "retake"]
    patients.loc[also_unseen.index, "reason"] += ", and " + also_unseen
    patients["probability"] = by_patient["probability"].max()
    patients["photographs"] = by_patient["photographs"].sum()
    for eye in EYES:
        own = eyes[eyes["eye"] == eye].set_index("patient")[["decision", "probability", "grade"]]
        patients = patients.join(own.astype({"grade": "Int64"}).add_prefix(f"{eye}_"))
    passed = patients["decision"] == "pass"
    for eye, other in (EYES, EYES[::-1]):
        is_alone = passed & patients[f"{other}_decision"].isna() & ~patients.index.isin(rows["patient"][~is_named])
        patients.loc[is_alone, "reason"] = f"no sign of referable disease in the {eye} eye, the only one shown"
    patients["gravity"] = by_patient["grade"].max().where(patients["decision"] == "refer")
    order = patients.sort_values(["urgency", "gravity", "probability"], ascending=[True, False, False], kind="stable")
    return order.reset_index()[COLUMNS]


def is_clear(photographs: pd.DataFrame) -> pd.Series:
    """One that is `ok` and has a reason is a poor picture, graded only because disease in it is plain."""
    return (photographs["status"] == "ok") & (photographs["reason"] == "")


def is_referred(photographs: pd.DataFrame) -> pd.Series:
    probability = pd.to_numeric(photographs["probability"], errors="coerce")
    return photographs["status"].isin(_SCORED) & (probability >= photographs["threshold"])


def _reasons(eyes: pd.DataFrame) -> pd.Series:
    which = eyes["eye"].map({eye: f"the {eye} eye" for eye in EYES}).fillna("a photograph").astype(str)
    fault = eyes["fault"].fillna("").astype(str).str.split(r":| \(").str[0]  # without its advice or details
    unseen = which + " was not seen (" + fault + ")"
    reasons = pd.Series("no sign of referable disease", eyes.index)
    return reasons.mask(eyes["urgency"] == 0, "signs of referable disease in " + which).mask(
        eyes["urgency"] == 1, unseen
    )
