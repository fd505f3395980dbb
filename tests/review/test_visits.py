import pandas as pd
import pytest

from retiscreen.review.worklist import Worklist

KINDS = {
    "clear": ("ok", "", 0.1),
    "ill": ("ok", "", 0.9),
    "poor": ("ok", "blurred: referred for what can be seen", 0.4),
    "dark": ("ungradable", "too dark: raise the flash", ""),
    "absent": ("absent", "a listed photograph is missing", ""),
}


def decided(history):
    """Each photograph is `DAY EYE KIND [PATH]`."""
    rows = []
    for day, eye, kind, *path in map(str.split, history.split(", ")):
        scored = (
            "" if kind == "absent" else (pd.Timestamp("2026-01-01", tz="UTC") + pd.Timedelta(f"{day}D")).isoformat()
        )
        rows.append(
            ("".join(path) or "a.jpg", eye.strip("?"), *KINDS[kind], scored, "" if kind == "absent" else int(day))
        )
    table = pd.DataFrame(
        rows, columns=["image", "eye", "status", "reason", "probability", "scored", "run"], dtype=object
    )
    return Worklist(table.assign(patient="p", predicted_grade="", modified="", taken="", threshold=0.5)).patients.iloc[
        0
    ]


@pytest.mark.parametrize(
    ("history", "decision", "reason"),
    [
        ("0 left dark, 0 right clear, 40 left clear", "pass", ""),
        ("0 left dark 12_left.png, 0 left clear 12_Left_2.jpg, 0 right clear", "pass", ""),
        ("0 left dark IMG_0099.jpg, 0 left clear IMG_0100.jpg", "pass", ""),
        ("0 left dark 1_l(2).jpg, 0 left clear 1_l(10).jpg", "pass", ""),
        ("0 left clear 12_left.jpg, 0 left dark 12_left_2.jpg", "retake", "may be from an earlier visit"),
        ("0 left clear old_2.jpg, 0 left dark new_1.jpg", "retake", "may be from an earlier visit"),
        ("0 left clear l_301125.jpg, 0 left dark l_010326.jpg", "retake", "may be from an earlier visit"),
        ("0 left clear, 0 right clear, 365 left clear, 365 right clear", "pass", ""),
        ("0 ? dark, 365 ? clear", "pass", ""),
        ("0 left clear, 0 right clear, 365 left dark, 365 right clear", "retake", "left eye was not seen (too dark)"),
        ("0 left clear, 0 right clear, 365 right clear", "retake", "left eye was not seen (its last photograph is"),
        ("0 left clear, 0 right clear, 2 left poor", "retake", "left eye was not seen (blurred)"),
        ("0 left clear 2025/a2.jpg, 0 left dark 2026/a1.jpg", "retake", "left eye was not seen (too dark)"),
        ("0 ? dark, 1 ? clear", "retake", "a photograph was not seen"),
        ("0 left clear, 0 right clear, 0 left absent", "retake", "left eye was not seen (a listed photograph is"),
        ("0 left absent", "retake", "left eye was not seen"),
        ("0 left ill, 3 left clear, 3 right clear", "refer", "in the left eye"),
        ("0 ? ill, 365 left clear, 365 right clear", "refer", "at an earlier visit"),
    ],
)
def test_a_patients_history(history, decision, reason):
    found = decided(history)
    assert (found["decision"], found["photographs"]) == (decision, len(history.split(",")) - history.count("absent"))
    assert reason in found["reason"]


def test_an_eye_that_was_not_seen_this_time_has_no_probability_from_last_time():
    found = decided("0 left clear, 0 right clear, 365 right clear")
    assert (pd.isna(found["left_probability"]), found["right_probability"]) == (True, 0.1)
    assert found["scored"].startswith("2027-01-01")
