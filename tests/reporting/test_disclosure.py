import logging

from retiscreen.errors import some_of
from retiscreen.reporting.disclosure import without_cells


def test_a_name_that_looks_like_a_count_is_withheld():
    record = logging.makeLogRecord({"msg": "%s images, such as %s", "args": ("1,200", some_of(["123"]))})
    assert without_cells(record) == "1,200 images, such as [withheld]"
