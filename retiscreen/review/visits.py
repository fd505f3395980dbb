"""Which of a patient's photographs can speak for an eye today.

A clear photograph makes up for an unclear one of the same eye if it was scored in a later run that used none of the
patient's file names again. From the same run and folder, the camera must have dated both, or its name must be the
other's with a higher number: a folder may hold copies from several visits. It never does if its camera or its file
says that it is plainly the older.
"""

import posixpath

import pandas as pd

from retiscreen.prediction.patients import EYES, decide_patients, is_clear, is_referred

ABSENT = "absent"
"""The status of a photograph that the table lists, and that did not come."""
MISSING = "a listed photograph is missing"
_LONGEST_VISIT = pd.Timedelta(days=90)  # with its retakes
_SAME_SITTING = pd.Timedelta(days=1)
_EARLIER = "its last photograph is from an earlier visit"
_REUSED = "a file name was used again, perhaps for another person, so give the retake a new one"
_UNDATED = "its clear photograph may be from an earlier visit, since no date or number shows that it is the retake"
_NUMBERED = r"(?s)^(?P<series>.*?)[ _.(-]*(?P<number>(?<!\d)\d{1,5})?\)?$"  # six digits may be a date, day first


def with_absent(photographs: pd.DataFrame, absent: pd.DataFrame) -> pd.DataFrame:
    """All cells that do not apply are empty text. `absent` has `image`, `patient`, `eye`, and perhaps a `reason`."""
    absent = absent.assign(status=ABSENT, reason=absent.get("reason", MISSING))
    return pd.concat([photographs.astype(object), absent.astype(object)], ignore_index=True).fillna("")


def is_earlier(photographs: pd.DataFrame) -> pd.Series:
    """Whether each is from before its patient's latest visit. One with no `scored` is older than any that has it."""
    times = pd.to_datetime(photographs["scored"].replace("", "1970-01-01"), format="ISO8601", utc=True)
    age = times.groupby(photographs["patient"]).transform("max") - times
    return (age > _LONGEST_VISIT) & (photographs["status"] != ABSENT)


def decide_over_visits(photographs: pd.DataFrame) -> pd.DataFrame:
    """`decide_patients`, for rows in the order of scoring with the further columns of a `Worklist`.

    An earlier visit never passes an eye. Its referral stands, since nothing here knows whether anyone acted on it.
    """
    earlier = photographs["is_earlier"]
    referred = is_referred(photographs)
    rows = photographs.assign(
        status=photographs["status"].mask(earlier & ~referred, "earlier"),
        reason=photographs["reason"].mask(earlier, _EARLIER),
    )
    clear = is_clear(photographs)
    # A camera whose numbering starts again gives a new person the names, and so the id, of an earlier one.
    in_doubt = rows["is_reused"].groupby([rows["patient"], rows["run"]], dropna=False).transform("any")
    not_older = ~_is_newer_than_the_clear(rows, clear, "taken") & ~_is_newer_than_the_clear(rows, clear, "modified")
    retaken_beside = _is_retaken_beside(rows, clear)
    made_up_for = not_older & (retaken_beside | _is_retaken_later(rows, clear))
    doubtfully = made_up_for & ~retaken_beside & ~_is_retaken_later(rows, clear & ~in_doubt)
    undated = not_older & ~made_up_for & ~earlier & clear.groupby(_sitting(rows), dropna=False).transform("any")
    rows["is_outstanding"] = (rows["status"] == ABSENT) | (~earlier & ~made_up_for) | doubtfully
    rows["reason"] = rows["reason"].mask(doubtfully, _REUSED).mask(undated, _UNDATED)
    patients = decide_patients(rows[~earlier | referred | rows["eye"].isin(EYES)])

    only_then = (patients["decision"] == "refer") & ~patients["patient"].isin(rows["patient"][referred & ~earlier])
    counts = (rows["status"] != ABSENT).groupby(rows["patient"]).sum()
    return patients.assign(
        reason=patients["reason"].mask(only_then, patients["reason"] + " at an earlier visit"),
        photographs=patients["patient"].map(counts),
    )


def _is_retaken_later(rows: pd.DataFrame, retakes: pd.Series) -> pd.Series:
    return rows["run"].where(retakes).groupby([rows["patient"], rows["eye"]]).transform("max") > rows["run"]


def _is_retaken_beside(rows: pd.DataFrame, clear: pd.Series) -> pd.Series:
    """True of a clear photograph too."""
    sitting = _sitting(rows)
    is_dated = rows["taken"] != ""
    by_date = is_dated & (clear & is_dated).groupby(sitting, dropna=False).transform("any")
    stems = rows["image"].map(lambda image: posixpath.splitext(image)[0].casefold())
    names = stems.astype(object).str.extract(_NUMBERED)
    numbers = names["number"].astype(float).fillna(0)
    by_name = numbers.where(clear).groupby([*sitting, names["series"]], dropna=False).transform("max") > numbers
    return clear | by_date | by_name


def _sitting(rows: pd.DataFrame) -> list[pd.Series]:
    """What an eye's photographs share if they came together."""
    return [rows["patient"], rows["eye"], rows["run"], rows["image"].map(posixpath.dirname)]


def _is_newer_than_the_clear(rows: pd.DataFrame, clear: pd.Series, column: str) -> pd.Series:
    times = pd.to_datetime(rows[column], format="ISO8601", utc=True, errors="coerce")
    return times - times.where(clear).groupby([rows["patient"], rows["eye"]]).transform("max") > _SAME_SITTING
