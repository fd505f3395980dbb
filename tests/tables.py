"""Writing tables as people and spreadsheets do."""

import csv
import io

from openpyxl import Workbook

from retiscreen.data.inventory import list_images
from retiscreen.data.settings import DownloadSettings
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from tests.packing import write


def text(rows, separator=",", encoding="utf-8", **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, **dialect).writerows(rows)
    return file.getvalue().encode(encoding)


def workbook(sheets, hidden=(), merged=()):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.active = len(sheets) - 1
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def table_with_files(folder, rows, name="labels.csv"):
    """The first column names the images, whose files are empty."""
    write({name: text(rows)} | {row[0]: b"" for row in rows[1:]}, folder)
    return str(folder / name)


def listed(*sources):
    sources = [source if isinstance(source, dict) else str(source) for source in sources]
    return list_images(Files(), DownloadSettings(labels=sources), Memo())
