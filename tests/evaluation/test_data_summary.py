import pandas as pd

from retiscreen.data.grades import with_typed_labels
from retiscreen.evaluation.data_summary import sources_of


def test_a_card_gives_no_group_of_under_ten_patients_and_the_report_gives_all():
    grades = ["0"] * 64 + ["2"] * 22 + ["4"] * 18
    rows = pd.DataFrame({"grade": grades, "patient": [number // 2 for number in range(104)]})
    (source,) = sources_of(with_typed_labels(rows).assign(table="north", split="train", status="ok"))
    assert source.exact() == ["north", "training", "104", "52", "40", "64", "0", "22", "0", "18"]
    few = "few or none"
    assert source.disclosable() == ["north", "training", "100", "50", "40", "60", few, "20", few, few]
