"""Generated sets with the titles and folders of the public ones in docs/data.md, read with the options given there."""

import hashlib
from typing import NamedTuple

import pytest

from tests.packing import write
from tests.tables import listed, old_workbook, text


class Eye(NamedTuple):
    number: int
    person: int
    side: str
    grade: int


EYES = [Eye(number, number // 2 + 1, ("right", "left")[number % 2], number * 3 % 5) for number in range(40)]
GRADES = [eye.grade for eye in EYES]


def aptos(eye):
    name = hashlib.sha256(bytes([eye.number])).hexdigest()[:12]
    return f"train_images/{name}.png", {"id_code": name, "diagnosis": eye.grade}


def idrid(eye):
    name = f"IDRiD_{eye.number:03}"
    cells = {"Image name": name, "Retinopathy grade": eye.grade, "Risk of macular edema ": eye.number % 3, "": ""}
    return f"1. Original Images/a. Training Set/{name}.jpg", cells


def deepdrid(eye):
    name = f"{eye.person}_{eye.side[0]}1"
    cells = {"patient_id": eye.person, "image_id": name, "image_path": f"\\regular-fundus\\{eye.person}\\{name}.jpg"}
    cells |= {f"{side}_eye_DR_Level": eye.grade if side == eye.side else "" for side in ("left", "right")}
    return f"Images/{eye.person}/{name}.jpg", cells | {"patient_DR_Level": 4, "Overall quality": 1, "Clarity": 8}


def brset(eye):
    name = f"img{eye.number:05}"
    cells = {"image_id": name, "patient_id": eye.person, "patient_age": 60, "exam_eye": eye.number % 2 + 1}
    cells |= {"image_field": 1, "DR_SDRG": 1, "DR_ICDR": eye.grade, "diabetic_retinopathy": 1, "quality": "Adequate"}
    return f"fundus_photos/{name}.jpg", cells


def mbrset(eye):
    name = f"{eye.person}.{eye.number % 2 + 1}.jpg"
    cells = {"patient": eye.person, "file": name, "laterality": eye.side, "final_quality": "yes"}
    return f"images/{name}", cells | {"final_icdr": float(eye.grade), "final_edema": "no"}


def sustech(eye):
    name = f"{eye.number:04}.jpg"
    cells = {"Fundus_images": name, "left_versus_right_eye(left_0_right_1)": int(eye.side == "right")}
    cells["DR_grade(American_Academy_of_Ophthalmology)"] = 1
    cells["DR_grade(International_Clinical_DR_Severity_Scale)"] = eye.grade
    return f"originalImages/{name}", cells | {"DR_grade(Scottish_DR_grading_protocol)": 2}


def messidor_2(eye):
    name = f"20051020_{43000 + eye.number}_0100_PP.png"
    cells = {"image_id": name, "adjudicated_dr_grade": eye.grade, "adjudicated_dme": 0, "adjudicated_gradable": 1}
    return f"IMAGES/{name}", cells


@pytest.mark.parametrize(
    ("layout", "details", "patients", "has_eyes"),
    [
        (aptos, {}, 40, False),
        (idrid, {}, 40, False),
        (deepdrid, {}, 20, True),
        (brset, {}, 20, True),
        (mbrset, {}, 20, True),
        (sustech, {"patients": "unknown"}, 40, True),
        (messidor_2, {}, 40, False),
    ],
)
def test_each_photograph_gets_its_grade_patient_and_eye(tmp_path, layout, details, patients, has_eyes):
    paths, cells = zip(*map(layout, EYES), strict=True)
    write({"labels.csv": text([cells[0], *(row.values() for row in cells)])} | dict.fromkeys(paths, b""), tmp_path)
    rows = listed({"path": str(tmp_path / "labels.csv"), **details})
    assert rows["location"].tolist() == [str(tmp_path / path) for path in paths]
    assert rows["grade"].tolist() == GRADES
    assert rows["patient"].nunique() == patients
    assert rows["eye"].tolist() == [eye.side if has_eyes else "" for eye in EYES]


def test_ddr(tmp_path):
    names = [f"007-{eye.number:04}-{eye.grade}00.jpg" for eye in EYES]
    lines = text(zip([*names, "poor.jpg"], [*GRADES, 5], strict=True), " ")
    write({"valid.txt": lines} | {f"valid/{name}": b"" for name in [*names, "poor.jpg"]}, tmp_path)
    rows = listed({"path": str(tmp_path / "valid.txt"), "split": "val"})
    assert rows["grade"].dropna().tolist() == GRADES
    assert rows["image"][~rows["gradable"].fillna(True)].tolist() == ["poor.jpg"]
    assert set(rows["split"]) == {"val"}


def test_messidor_1(tmp_path):
    cells = [(f"20051019_3800{grade}_0100_PP.tif", "Service", grade, 0) for grade in range(4)]
    header = ("Image name", "Ophthalmologic department", "Retinopathy grade", "Risk of macular edema ")
    write({"Annotation_Base11.xls": old_workbook([header, *cells])} | {row[0]: b"" for row in cells}, tmp_path)
    rows = listed({"path": str(tmp_path), "scale": "messidor"})
    assert rows["referable"].tolist() == [False, False, True, True]
    assert rows["grade"].isna().all()
