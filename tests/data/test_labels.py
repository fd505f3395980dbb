import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retiscreen.data.labels import read_labels
from retiscreen.data.settings import LabelSource
from retiscreen.errors import RetiscreenError
from tests.packing import zipped
from tests.tables import old_workbook, open_document, text, workbook

HEADER = ["image", "grade"]
CLEAN = [["007", "0"], ["NA", "3"]]


def read(data, *columns, **details):
    table = read_labels(data if isinstance(data, bytes) else data.encode(), LabelSource(path="t", **details))
    return table[list(columns or HEADER)].to_numpy().tolist()


@pytest.mark.parametrize(
    "data",
    [
        b"image,level\n007,0\nNA,3\n",
        b"id_code,diagnosis\n007,0\nNA,3",
        b"Image name,Retinopathy grade,Risk of macular edema ,,,\n007,0,1,,,\nNA,3,2,,,\n",
        b"image_id,adjudicated_dr_grade,adjudicated_gradable\n007,0.0,1\nNA,3.0,1\n",
        b"image_id,DR_SDRG,DR_ICDR\n007,1,0\nNA,2,3\n",
        b"file,final_icdr\n007,0\nNA,3\n",
        b"image_id,DR_Levels\n007,0\nNA,3\n",
        b"image,label\n007,None\nNA,3 - Severe NPDR\n",
        b"007 0\nNA 3\n",
        b"007,0\r\nNA,3\r\n\r\n",
        b"\xef\xbb\xbfIMAGE;GRADE\r\n007;0,0\r\n\r\n;\r\nNA;3,0\r\n",
        b"Clinic export, spring\n\ngrade\timage\n0\t007\n3\tNA\n",
        b'sep=,\n"image", "grade"\n 007 , 0\nimage,grade\n"NA", 3\n',
        b"image,grade,diagnosis\r007,0,healthy\rNA,3,severe\r",
        pytest.param(workbook({"cover": [["Notes"]], "data": [[], HEADER, ["007", 0], ["NA", 3.0]]}), id="cover"),
        pytest.param(workbook({"2023": [HEADER, CLEAN[0]], "2024": [HEADER[::-1], CLEAN[1][::-1]]}), id="years"),
        pytest.param(workbook({"draft": [HEADER, ["007", 4]], "final": [HEADER, *CLEAN]}, ["draft"]), id="hidden"),
        pytest.param(workbook({"a": [[*HEADER, "age"], ["007", 0, "#N/A"], ["NA", 3, "#DIV/0!"]]}), id="errors"),
        pytest.param(old_workbook([HEADER, ["007", 0], ["NA", 3]]), id="xls"),
        pytest.param(open_document([HEADER, *CLEAN]), id="ods"),
        pytest.param(text([["Clinique privée"], HEADER, *CLEAN], ";", "cp1252"), id="Windows-1252"),
        pytest.param(text([HEADER, *CLEAN], "\t", "utf-16"), id="UTF-16"),
        pytest.param(zipped({"__MACOSX/._t.csv": b"\0", "t.csv": text([HEADER, *CLEAN])}), id="zip"),
    ],
)
def test_tables_as_people_save_them_read_alike(data):
    assert read(data) == CLEAN


GRADE_WORDS = ["No DR", "Mild", "moderate NPDR", "SEVERE", "Proliferate_DR"]
WRITERS = [
    text,
    lambda rows: text(rows, ";", "cp1252"),
    lambda rows: text(rows, "\t", "utf-16"),
    lambda rows: text(rows, "|", "utf-8-sig", quoting=csv.QUOTE_ALL, lineterminator="\n"),
    lambda rows: text([["Export of Monday"], [], *rows, [""] * len(rows[0])]),
    old_workbook,
    lambda rows: workbook({"one": rows}),
    lambda rows: workbook({"one": rows[:2], "two": rows[:1] + rows[2:]}),
    lambda rows: zipped({"folder/labels.csv": text(rows)}),
    lambda rows: zipped({"labels.xlsx": workbook({"one": rows})}),
]
NAMES = st.text("abzéüß€019 ,;\"'_", max_size=8).map(lambda middle: f"x{middle}x")


@settings(max_examples=60)
@given(
    st.lists(st.tuples(NAMES, st.integers(0, 4), NAMES, st.sampled_from(["left", "right"])), min_size=1, max_size=5),
    st.tuples(
        st.sampled_from(["image", "File name", "id_code"]),
        st.sampled_from(["grade", "DR_ICDR", "Label"]),
        st.sampled_from(["patient", "Patient No.", "MRN", "Subject ID"]),
        st.sampled_from(["eye", "Laterality"]),
    ),
    st.sampled_from([int, float, GRADE_WORDS.__getitem__]),
    st.sampled_from([str.title, {"left": "OS", "right": "OD"}.get, lambda eye: eye[0]]),
    st.permutations(range(4)),
    st.sampled_from(WRITERS),
)
def test_a_table_written_in_any_form_reads_back_the_same(rows, titles, as_grade, as_eye, order, writer):
    written = [titles, *((image, as_grade(grade), patient, as_eye(eye)) for image, grade, patient, eye in rows)]
    data = writer([[row[position] for position in order] for row in written])
    assert read(data, "image", "grade", "patient", "eye", scale="icdr") == [list(map(str, row)) for row in rows]


def test_optional_and_other_columns():
    data = "image,grade,Patient ID,Eye,Split,status,MRN\na,none,P1,OS,Validation,x,9\n"
    columns = ("grade", "patient", "eye", "split", "extra:status", "extra:MRN")
    assert read(data, *columns) == [["", "P1", "left", "val", "x", "9"]]


def test_columns_can_be_named():
    data = "Foto,level,Befund\na,9,2\n"
    assert read(data, columns={"image": "foto", "grade": "Befund"}) == [["a", "2"]]


GRADED, REFER, PASS, UNGRADABLE = ["2", "", ""], ["", "True", ""], ["", "False", ""], ["", "", "False"]
GOOD, POOR = ["2", "", "True"], ["2", "", "False"]
SUSTECH = "DR_grade(International_Clinical_DR_Severity_Scale)"


@pytest.mark.parametrize(
    ("data", "details", "expected"),
    [
        ("image,grade\na,2\nb,5\nc,Ungradable", {}, [GRADED, UNGRADABLE, UNGRADABLE]),
        (f"Fundus_images,{SUSTECH}\na,2\nb,5", {}, [GRADED, ["", "", ""]]),
        ("image,referable\na,1\nb,No\nc,ungradable", {}, [REFER, PASS, UNGRADABLE]),
        ("image,class\na,Referable DR\nb,non-referable", {}, [REFER, PASS]),
        ("image,grade,referable\na,2,yes\nb,,no", {}, [GRADED, PASS]),
        ("image,diagnosis\na,1\nb,0", {"scale": "referable"}, [REFER, PASS]),
        ("image,diagnosis\na,1\nb,0", {"columns": {"referable": "diagnosis"}}, [REFER, PASS]),
        ("image,diagnosis\na,1\nb,0", {"scale": "icdr"}, [["1", "", ""], ["0", "", ""]]),
        ("image,DR_ICDR\na,1\nb,0", {}, [["1", "", ""], ["0", "", ""]]),
        ("image,grade\na,1\nb,2\nc,3", {"scale": "messidor"}, [PASS, REFER, REFER]),
        ("image,grade,adjudicated_gradable\na,2,1\nb,,0", {}, [GOOD, UNGRADABLE]),
        ("image,grade,quality\na,2,Adequate\nb,2,Inadequate", {}, [GOOD, POOR]),
        ("image,grade,Overall quality\na,2,1\nb,2,0", {}, [GOOD, POOR]),
        ("image,grade,Overall quality\na,2,1\nb,2,0", {"columns": {"gradable": ""}}, [GRADED, GRADED]),
        ("image,grade,quality\na,2,0\nb,2,1", {}, [GRADED, GRADED]),
    ],
)
def test_what_labels_mean(data, details, expected):
    assert read(data, "grade", "referable", "gradable", **details) == expected


@pytest.mark.parametrize(
    "data",
    [
        "image_id,image_path,left_eye_DR_Level,right_eye_DR_Level,patient_DR_Level\na,\\x\\a,0,,3\nb,\\x\\b,,3,3",
        "image,eye,left grade,right grade\na,L,0,3\nb,R,0,3",
        "Right image,Left image,Right grade,Left grade\nb,a,3,0",
        "image_id,exam_eye,DR_ICDR\na,2,0\nb,1,3",
        f"Fundus_images,left_versus_right_eye(left_0_right_1),{SUSTECH}\na,0,0\nb,1,3",
    ],
)
def test_each_eye_gets_its_own_grade(data):
    assert read(data, "image", "eye", "grade") == [["a", "left", "0"], ["b", "right", "3"]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"image,grade\na,0\n\nb,6\n", "row 4 has grade '6'"),
        (b"image,grade\na,1.5\n", "row 2 has grade '1.5'"),
        (b"image,grade\na,-1\n", "row 2 has grade '-1'"),
        (b"image,grade\na,mild?\n", "row 2 has grade 'mild"),
        (b"image,grade\na,R1\n", "row 2 has grade 'R1'"),
        (b"image,diagnosis\na,yes\n", "--scale referable"),
        (b"image,diagnosis\na,0\nb,1\n", "only 0 and 1.*--scale referable.*--scale icdr"),
        (b"image,grade\na,1\nb,5\n", "from 1 to 5"),
        (b"Image name,Ophthalmologic department,Retinopathy grade\na,x,0\nb,x,3\n", "--scale messidor"),
        (b"image,level\n20051019_38557_0100_PP.tif,3\n", "--scale messidor"),
        (b"image,DR_SDRG\na,2\n", "titles seen are 'image', 'DR_SDRG': add --column grade=TITLE"),
        (b"Foto;Befund\na;mild\n", "'Foto', 'Befund': add --column image=TITLE.*--column grade=TITLE"),
        (b"image,left grade,right grade\na,0,3\n", "row 2 has a grade for each eye, but no eye"),
        (b"image,grade,split\na,1,holdout\n", "row 2 has split 'holdout'"),
        (b"image,grade,MRN\na,2,1.23457E+11\n", "row 2 has a patient id that a spreadsheet rounded"),
        (b"image,grade\na,1\nExported on Monday\n", "row 3 ends before the grade"),
        (b"image,grade\n,1\n", "row 2 names no image"),
        (b"image,grade\na,1,2\n", "row 2 has more cells"),
        (b'image,grade,note\na,1,"open\nb,2,x\n', "cannot be read"),
        (b"image,level,diagnosis\na,1,2\n", "'level' and 'diagnosis'.*--column grade="),
        (b"", "no header row"),
        (b"image,grade\n", "no rows"),
        (b"PK\x03\x04 cut", "cannot be read"),
        (b"\xd0\xcf\x11\xe0 cut", "cannot be read"),
        pytest.param(zipped({"a.csv": b"", "b.csv": b""}), "one table .found a.csv, b.csv", id="two in a zip"),
        pytest.param(workbook({"a": [HEADER, *CLEAN], "b": []}, ["a"]), "hidden sheet", id="only hidden"),
        pytest.param(
            workbook({"2023": [HEADER, *CLEAN], "2024": [["image", "Result"], ["c", 2]]}),
            "sheet '2024' has no header row with 'grade'",
            id="a sheet with other titles",
        ),
    ],
)
def test_faults_are_named(data, message):
    with pytest.raises(RetiscreenError, match=message):
        read(data)


def test_another_scale_cannot_be_named_as_the_grade():
    with pytest.raises(RetiscreenError, match="not the international scale"):
        read("image,DR_SDRG\na,2\n", columns={"grade": "DR_SDRG"})
