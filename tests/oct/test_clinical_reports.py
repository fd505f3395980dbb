import pytest

from retiscreen.errors import RetiscreenError
from retiscreen.oct.clinical_reports import read_reports, statements_on
from retiscreen.oct.settings import Vocabulary


def read(text):
    return read_reports(text.encode(), "reports.csv", Vocabulary())


@pytest.mark.parametrize(
    "text",
    [
        'volume,bscan,finding,where\nv1,3,cyst,"inner layers, near the fovea"',
        'volume,bscan,finding\nv1,3,"cyst; inner layers, near the fovea"',
        "Volume,B-scan No,Finding,Region\nv1,3,cyst,inner layers and near the fovea",
        "Clinic reads\n\nWhere;B-scan;Volume;Finding\nNear fovea and Inner-Layers;3,0;V1.tif;Intraretinal Fluid\n;;;",
    ],
)
def test_a_row_as_people_write_it(text):
    (statement,) = read(text)["v1"]
    assert (statement.bscan, statement.finding, statement.layers, statement.zones) == (3, 0, (0, 1), (0,))


def test_a_place_left_out_is_any_place():
    assert read("volume,finding\nv,SRF")["v"][0].regions.all()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("v,,drusen,", "row 3 has finding 'drusen'"),
        ("v,,no cyst,", "row 3 has finding 'no cyst'"),
        ("v,,,", "row 3 has finding ''"),
        ("v,,cyst,not near the fovea", "row 3 has place 'not near fovea'"),
        ("v,2-4,cyst,", "row 3 has a bscan that is not a number"),
        ("v,1,none,layer 1", "row 3 gives a place for 'none'"),
        ("v,,healthy,", "row 2 reports fluid where row 3 says"),
    ],
)
def test_a_fault_names_its_row(row, message):
    with pytest.raises(RetiscreenError, match=message):
        read(f"volume,bscan,finding,where\nv,5,cyst,\n{row}")


def test_a_bscan_that_no_row_speaks_of_is_unknown_and_not_healthy():
    reports = read("volume,bscan,finding\na,1,cyst\na,2,none\nb,,cyst\nb,2,none")
    findings = [[[s.finding for s in statements_on(bscan, reports[volume])] for bscan in (1, 2, 3)] for volume in "ab"]
    assert findings == [[[0], [None], []], [[0], [None], [0]]]


def test_accents_and_wide_letters_match_however_they_are_encoded():
    vocabulary = Vocabulary(findings={"cyst": ["\xe9d\xe8me"]})
    table = "volume,finding,where\nv,e\N{COMBINING ACUTE ACCENT}d\xe8me,layer \N{FULLWIDTH DIGIT TWO}"
    (statement,) = read_reports(table.encode(), "r.csv", vocabulary)["v"]
    assert (statement.finding, statement.layers) == (0, (1,))
