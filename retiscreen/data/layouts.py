"""How data sets name things. To take one more as it is published, add its titles and words here.

Titles and words are patterns, matched in lower case and without spacing.
"""

from retiscreen.io.patients import PATIENT_TITLES
from retiscreen.io.sheets import Words

TABLE_SUFFIXES = ((".csv", ".tsv", ".xlsx"), (".xls", ".ods", ".csv.zip"))
"""What a folder's one table may be. The second kind counts only where there is none of the first."""

_IMAGE = "(image|img|photo|fundus|file)(s|name|id|path|file|filename)?"
_GRADE = "(dr|retinopathy)?(grade|levels?)"
INTERNATIONAL_TITLE = ".*(icdr|internationalclinical).*|adjudicateddrgrade"  # BRSET, mBRSET, SUSTech-SYSU, Messidor-2
TITLES = {
    # DeepDRiD has both an id and a path, and its paths are not where its files lie.
    "image": ("image", "filename|file", "idcode|imagename|imageid", "imagepath", f"{_IMAGE}|fundusimages?|path"),
    "left_image": (f"left(eye)?{_IMAGE}",),
    "right_image": (f"right(eye)?{_IMAGE}",),
    "grade": (
        "grade",
        "level|diagnosis|retinopathygrade|adjudicateddrgrade|drgrade",
        "(dr|final)?icdr(grade|level)?|.*internationalclinical.*",
        f"{_GRADE}|(dr)?severity",
        "labels?|class",
    ),
    "left_grade": (f"left(eye)?{_GRADE}",),
    "right_grade": (f"right(eye)?{_GRADE}",),
    "referable": ("referable", "(is)?referr?able(dr)?|rdr|refer(ral)?"),
    "gradable": ("(is|adjudicated)?grade?able", "overallquality", "(final|image)?quality"),
    "patient": PATIENT_TITLES,
    "eye": ("eye", "laterality", "exameye|leftversusrighteyeleft0right1"),
    "split": ("split",),
}

NUMBERED_EYES: dict[str, Words] = {
    "exameye": {"left": "2", "right": "1"},  # BRSET
    "leftversusrighteyeleft0right1": {"left": "0", "right": "1"},  # SUSTech-SYSU
}
"""By the column's title."""

UNGRADABLE = "ungradable"
REFERABLE = "referable"
NOT_REFERABLE = "not referable"
_NO_GRADE = "(un|non|not)(grade?able|assessable|readable)"
_REFER = "refer(r?able)?(dr)?|rdr"
_PASS = f"(non|not|no)({_REFER})|nrdr"
_DR = "(dr|(diabetic)?retinopathy)"
_NPDR = f"(npdr|nonproliferative{_DR}?|{_DR})?"
NUMBERED = "(?:class|grade|level|stage|dr)?"
_GRADE_WORDS = (
    f"no(apparent)?{_DR}|normal|healthy",
    f"mild{_NPDR}",
    f"moderate{_NPDR}",
    f"severe{_NPDR}",
    f"pdr|(proliferative|proliferate|prolife|pro){_DR}?",
)
# Folders are kept in order by a digit, or by a letter as in RETFound's `anodr` to `eproliferativedr`.
_ICDR = {
    str(grade): f"{NUMBERED}{grade}|[{grade}{grade + 1}{'abcde'[grade]}]?({words})"
    for grade, words in enumerate(_GRADE_WORDS)
}
_ICDR["0"] += "|[01a]none"
_ICDR |= {UNGRADABLE: f"{NUMBERED}5|5?{_NO_GRADE}", REFERABLE: _REFER, NOT_REFERABLE: _PASS}
SCALES: dict[str, Words] = {
    "icdr": _ICDR,
    "referable": {
        REFERABLE: f"{NUMBERED}1|y|yes|true|positive|{_REFER}",
        NOT_REFERABLE: f"{NUMBERED}0|n|no|false|negative|{_PASS}",
        UNGRADABLE: _NO_GRADE,
    },
    # Messidor-1 counts lesions, from 0 to 3. No grade but 0 is one of the international scale's.
    "messidor": {NOT_REFERABLE: "0|1", REFERABLE: "2|3"},
}
FIVE_IS_LASER = "drgradeinternationalclinicaldrseverityscale"
"""The title under which 5 is an eye with laser scars and no grade, as in SUSTech-SYSU. In DDR it is ungradable."""
OTHER_SCALES = ".*(sdrg|scottish|etdrs|davis|americanacademy).*"
"""Titles of grades that cannot be turned into international ones."""
MESSIDOR_TITLE = "ophthalmologicdepartment"
MESSIDOR_NAME = r"\d{8}_\d+_\d{4}_PP"

QUALITY_WORDS: Words = {
    "True": "yes|y|true|grade?able|good|excellent|fair|usable|adequate",
    "False": f"no|n|false|{_NO_GRADE}|reject(ed)?|inadequate|insufficient|unusable",
}
GRADABLE_WORDS: Words = {"True": f"1|{QUALITY_WORDS['True']}", "False": f"0|{QUALITY_WORDS['False']}"}
QUALITY_TITLE = "(final|image)?quality"
"""Under it only words count, since sets number quality both ways."""

# A lesion folder's names are matched after any numbering, as in IDRiD's `5. Optic Disc`.
PHOTOGRAPH_FOLDER = "(original|fundus|ddb1fundus)?images?"
OPTIC_DISC = "optic_disc"
LESION_KINDS = {
    "microaneurysms": "ma|microaneurysms?",
    "haemorrhages": "he|ha?emorrhages?",
    "hard_exudates": "ex|hardexudates?",
    "soft_exudates": "se|softexudates?|cottonwoolspots?",
    OPTIC_DISC: "od|(optic)?dis[ck]s?|.*optic(dis[ck]|nerve).*|onh|dis[ck]masks?",
}
NOT_LESIONS = "(blood|retinal)?vessels?|(optic)?cups?|fovea|macula|(fov|(ddb1)?fundus)(masks?)?"
VOTE_SHARE = 0.75
"""Of full scale, from which a pixel of a vote map is a lesion. It is the level in DIARETDB1's own evaluation."""
