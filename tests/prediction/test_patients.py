import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from retiscreen.prediction.patients import decide_patients

KINDS = {
    "healthy": ("ok", "", 0.1, 0),
    "doubtful": ("ok", "", 0.4, 1),
    "ill": ("ok", "", 0.9, 2),
    "grave": ("ok", "", 0.8, 4),
    "poor and doubtful": ("ungradable", "blurred: take it again", 0.4, 1),
    "poor and ill": ("ungradable", "blurred: take it again", 0.7, 2),
    "dark": ("ungradable", "too dark: raise the flash", "", ""),
    "broken": ("unreadable", "cut short", "", ""),
}


def decided(photographs):
    rows = [(patient, eye, *KINDS[kind]) for patient, eye, kind in photographs]
    columns = ["patient", "eye", "status", "reason", "probability", "predicted_grade"]
    return decide_patients(pd.DataFrame(rows, columns=columns).assign(threshold=0.5)).set_index("patient")


def test_each_decision_has_its_reason_and_the_most_urgent_come_first():
    found = decided(
        [
            *[("well", "left", "healthy"), ("well", "left", "dark"), ("well", "right", "doubtful")],
            *[("one eye", "left", "healthy")],
            *[("unseen", "left", "healthy"), ("unseen", "right", "dark")],
            *[("ill", "left", "broken"), ("ill", "right", "ill")],
            *[("grave", "", "grave")],
            *[("both", "left", "poor and ill"), ("both", "right", "poor and ill")],
            *[("neither", "left", "dark"), ("neither", "right", "broken")],
        ]
    )
    assert list(found[["decision", "reason"]].itertuples(name=None)) == [
        ("grave", "refer", "signs of referable disease in a photograph"),
        ("ill", "refer", "signs of referable disease in the right eye"),
        ("both", "refer", "signs of referable disease in both eyes"),
        ("unseen", "retake", "the right eye was not seen (too dark)"),
        ("neither", "retake", "the left eye was not seen (too dark), and the right eye was not seen (cut short)"),
        ("well", "pass", "no sign of referable disease"),
        ("one eye", "pass", "no sign of referable disease in the left eye, the only one shown"),
    ]
    assert found.loc["ill", ["left_decision", "right_probability", "right_grade"]].tolist() == ["retake", 0.9, 2]


@given(st.lists(st.tuples(*map(st.sampled_from, ("abc", ["left", "right", ""], list(KINDS)))), max_size=12))
def test_no_patient_passes_with_an_eye_unseen(photographs):
    def by_hand(patient):
        own = [(eye, kind) for who, eye, kind in photographs if who == patient]
        if any(kind in ("ill", "grave", "poor and ill") for _, kind in own):
            return "refer"
        seen = {eye for eye, kind in own if eye and kind in ("healthy", "doubtful")}
        return "pass" if all(eye in seen or kind in ("healthy", "doubtful") for eye, kind in own) else "retake"

    assert decided(photographs)["decision"].to_dict() == {patient: by_hand(patient) for patient, _, _ in photographs}
