import io

import pydicom
import pytest

from retiscreen.data.patient_lookup import find_patients
from retiscreen.errors import RetiscreenError
from retiscreen.io.files import Files
from tests.packing import write
from tests.tables import text


def owners(locations, folder="", **options):
    found = find_patients(Files(folder), list(locations), **options).photographs
    return {location: f"{patient} {eye}".strip() for location, patient, eye in found.itertuples()}


def dicom(**tags):
    dataset = pydicom.Dataset()
    dataset.update({"SOPClassUID": pydicom.uid.OphthalmicPhotography8BitImageStorage, "SOPInstanceUID": "1.2"} | tags)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True, implicit_vr=True)
    return file.getvalue()


@pytest.mark.parametrize(
    "expected",
    [
        {},
        {"in/P07_OD.jpg": "P07 right", "in/p7-left_2.png": "P07 left", "in/c.jpg": "in/c.jpg"},
        {"s3://b/OD/12_OD.jpg": "12 right", "s3://b/OS/12_OS.jpg": "12 left"},
        {"north/12_OD.jpg": "north/12 right", "south/12_OS.jpg": "south/12 left", "south/13_OS.jpg": "13 left"},
        {"12/left.jpg": "12/left.jpg left", "12/OD/a.jpg": "12/OD/a.jpg right"},
    ],
)
def test_names_pair_the_eyes_within_a_folder_and_say_nothing_else(expected):
    assert owners(expected) == expected


@pytest.mark.parametrize(
    "expected",
    [
        {"in/12/left.jpg": "12 left", "in/12/OD/a.jpg": "12 right", "in/13_OS/a.jpg": "13 left", "a.jpg": "a.jpg"},
        {"12/march/a.jpg": "12/march", "13/march/a.jpg": "13/march"},
    ],
)
def test_folders_name_patients_when_asked(expected):
    assert owners(expected, source="folders") == expected


def test_dicom_tags_name_patients_when_asked(tmp_path):
    files = {
        "a.dcm": dicom(PatientID="0042", ImageLaterality="R"),
        "b.dcm": dicom(PatientID="42", Laterality="L", PatientBirthDate="19500101"),
        "c.dcm": dicom(PatientID="ANONYMOUS", ImageLaterality="L"),
        "d.dcm": dicom(PatientID="ANONYMOUS", ImageLaterality="R"),
        "7_OD.jpg": b"no tags",
    }
    write(files, tmp_path)
    assert list(owners(files, tmp_path).values()) == ["a.dcm", "b.dcm", "c.dcm", "d.dcm", "7 right"]
    expected = ["0042 right", "0042 left", "c.dcm left", "d.dcm right", "7 right", "gone.dcm"]
    assert list(owners([*files, "gone.dcm"], tmp_path, source="dicom").values()) == expected
    write({"a.dcm": dicom(PatientID="42", PatientBirthDate="19710101")}, tmp_path)
    with pytest.raises(RetiscreenError, match="different birth dates share a DICOM patient id, 42"):
        owners(files, tmp_path, source="dicom")


def test_a_table_comes_first_and_its_rows_with_no_photograph_are_returned(tmp_path, said):
    rows = [("b", "007", "OS"), ("../in/a.jpg", "7", "OD"), ("9_OD.JPG", "8", ""), ("lost.jpg", "07", "OS")]
    write({"visit/list.csv": text([("File name", "MRN", "Laterality"), *rows, rows[0]])}, tmp_path)
    expected = {"in/a.jpg": "7 right", "in/b.png": "7 left", "in/9_OD.jpg": "8 right", "in/8_OS.jpg": "in/8 left"}
    assert owners(expected, tmp_path, table="visit/list.csv") == expected
    assert said == ["visit/list.csv has no row for in/8_OS.jpg"]
    absent = find_patients(Files(tmp_path), list(expected), "visit/list.csv").absent
    assert absent.to_dict("records") == [{"image": "lost.jpg", "patient": "7", "eye": "left"}]


def test_a_row_may_hold_both_eyes(tmp_path):
    write({"list.csv": b"MRN,Left image,Right image\n5,a,b"}, tmp_path)
    assert owners(["a.jpg", "b.jpg"], tmp_path, table="list.csv") == {"a.jpg": "5 left", "b.jpg": "5 right"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,patient\nx/a,1\nx/a.jpg,2", "two patients or eyes for x/a.jpg"),
        ("image,patient\na,1", "could be any of"),
        ("image,patient\nx/a,1\ny/a,", "row 3 has no patient"),
        ("image,patient\nb.jpg,1", "names none of the photographs"),
        ("image,Akte\nx/a,1", "titles seen are 'image', 'Akte': title it `patient`"),
    ],
)
def test_doubt_of_a_photographs_patient_stops_the_job(tmp_path, table, message):
    write({"list.csv": table.encode(), "b.jpg": b"a namesake of an input"}, tmp_path)
    with pytest.raises(RetiscreenError, match=message):
        owners(["x/a.jpg", "y/a.jpg", "x/b.jpg"], tmp_path, table="list.csv")
