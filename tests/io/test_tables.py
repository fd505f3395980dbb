import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from retiscreen.io.tables import parse_table, table_bytes


@given(st.lists(st.text('a ,"\r\n\u2028=0', max_size=6), min_size=1, max_size=5))
@example(["Icon\r", "a\r\nb"])
def test_any_name_is_one_cell_of_one_row(names):
    table = pd.DataFrame({"image": names, "status": "ok"})
    assert parse_table(table_bytes(table))["image"].tolist() == names
    assert table_bytes(table).endswith(b",ok\n")
