"""Writing tables as people and spreadsheets do."""

import csv
import io
import struct

from openpyxl import Workbook

from retiscreen.data.inventory import list_images
from retiscreen.data.settings import DownloadSettings
from retiscreen.io.files import Files
from retiscreen.io.memo import Memo
from tests.packing import write, zipped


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


def old_workbook(rows):
    """Excel 97's format: BIFF8 records, as the one stream of a compound file with 512-byte sectors."""

    def record(kind, layout, *fields):
        body = struct.pack(f"<{layout}", *fields)
        return struct.pack("<2H", kind, len(body)) + body

    def cell(row, column, value):
        if not isinstance(value, str):
            return record(0x203, "3Hd", row, column, 0, value)
        return record(0x204, f"4HB{2 * len(value)}s", row, column, 0, len(value), 1, value.encode("utf-16-le"))

    def entry(name, kind, child, start, size):
        title = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sH2B3i36xiQ", title, len(title), kind, 1, -1, -1, child, start, size)

    end = record(0xA, "")
    book = record(0x809, "2H12x", 0x600, 0x5) + record(0x85, "I4B1s", 37, 0, 0, 1, 0, b"a") + end
    cells = (cell(row, column, value) for row, values in enumerate(rows) for column, value in enumerate(values))
    stream = b"".join([book, record(0x809, "2H12x", 0x600, 0x10), *cells, end]).ljust(4096, b"\0")
    signature = bytes.fromhex("d0cf11e0a1b11ae1")
    header = struct.pack("<8s16x5H6x10i", signature, 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0)
    chains = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, len(stream))
    return header.ljust(512, b"\xff") + chains.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream


def open_document(rows):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    table = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    content = f'<office:spreadsheet><table:table table:name="a">{table}</table:table></office:spreadsheet>'
    members = {"mimetype": b"application/vnd.oasis.opendocument.spreadsheet", "content.xml": content.encode()}
    return zipped(members | {"META-INF/manifest.xml": b"<manifest:manifest/>"})


def table_with_files(folder, rows, name="labels.csv"):
    """The first column names the images, whose files are empty."""
    write({name: text(rows)} | {row[0]: b"" for row in rows[1:]}, folder)
    return str(folder / name)


def listed(*sources):
    sources = [source if isinstance(source, dict) else str(source) for source in sources]
    return list_images(Files(), DownloadSettings(labels=sources), Memo())
