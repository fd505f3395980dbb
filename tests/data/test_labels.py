import io

import pandas as pd
import pytest

from retiscreen.data.labels import read_labels
from retiscreen.errors import RetiscreenError


def workbook():
    file = io.BytesIO()
    with pd.ExcelWriter(file) as writer:
        pd.DataFrame([["Notes"]]).to_excel(writer, sheet_name="cover", header=False, index=False)
        pd.DataFrame({"Image": ["007", "NA"], "Grade": [0, 3.0]}).to_excel(writer, startrow=2, index=False)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        b"image,level\n007,0\nNA,3\n",
        b"id_code,diagnosis\n007,0\nNA,3",
        b"Image name,Retinopathy grade,Risk of macular edema ,,,\n007,0,1,,,\nNA,3,2,,,\n",
        b"image_id,adjudicated_dr_grade,adjudicated_gradable\n007,0.0,1\nNA,3.0,1\n",
        b"\xef\xbb\xbfIMAGE;GRADE\r\n007;0,0\r\n\r\n;\r\nNA;3,0\r\n",
        b"Clinic export, spring\n\ngrade\timage\n0\t007\n3\tNA\n",
        b'sep=,\n"image", "grade"\n 007 , 0\nimage,grade\n"NA", 3\n',
        b"image,grade,diagnosis\r007,0,healthy\rNA,3,severe\r",
        pytest.param(workbook(), id="xlsx"),
    ],
)
def test_tables_as_people_save_them_read_alike(data):
    assert read_labels(data, "t")[["image", "grade"]].to_numpy().tolist() == [["007", "0"], ["NA", "3"]]


def test_optional_and_other_columns():
    table = read_labels(b"image,grade,Patient ID,Eye,Split,status\na,,P1,OS,Validation,x\n", "t")
    assert table.to_dict("records") == [
        {"image": "a", "grade": "", "patient": "P1", "eye": "left", "split": "val", "extra:status": "x"}
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"image,grade\na,0\n\nb,5\n", "row 4 has grade '5'"),
        (b"image,grade\na,1.5\n", "row 2 has grade '1.5'"),
        (b"image,grade,split\na,1,holdout\n", "row 2 has split 'holdout'"),
        (b"image,grade\na,1\nExported on Monday\n", "row 3 ends before the grade"),
        (b"image,grade\n,1\n", "row 2 names no image"),
        (b"image,grade\na,1,2\n", "row 2 has more cells"),
        (b'image,grade,note\na,1,"open\nb,2,x\n', "cannot be read"),
        (b"image,level,diagnosis\na,1,2\n", "'level' and 'diagnosis'"),
        (b"a,0\nb,1\n", "no header row"),
        (b"", "no header row"),
        (b"image,grade\n", "no rows"),
        ("image,grade\né,1\n".encode("cp1252"), "not UTF-8"),
        (b"PK\x03\x04 cut", "cannot be read"),
    ],
)
def test_faults_are_named(data, message):
    with pytest.raises(RetiscreenError, match=message):
        read_labels(data, "t")
