"""xlsx workbooks: their sheets as rows of text, and tables written as sheets."""

import datetime
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from respvirus.io.errors import InputError

MAX_UNPACKED_MB = 500
SHEET_ROWS = 2**20  # the most that a sheet has


def open_sheets(path: Path, data: bytes) -> dict[str, Any]:
    """By title. A sheet is read only as far as its rows are asked for."""
    import openpyxl

    with _reading(path):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    if unpacked > MAX_UNPACKED_MB * 10**6:
        raise InputError(f"{path} unpacks to over {MAX_UNPACKED_MB} MB. Save the table's sheet as CSV.")
    with _reading(path):
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        return {sheet.title: sheet for sheet in book.worksheets}


def sheet_rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    with _reading(path):
        sheet.reset_dimensions()  # Some programs record a wrong size.
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > SHEET_ROWS:  # a damaged number, which would be reached through blank rows
                raise IndexError(number)
            row = list(values)
            while row and row[-1] is None:  # cells that have only a style
                row.pop()
            yield list(map(_cell_text, row))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception:  # A damaged workbook raises errors of every kind.
        raise InputError(f"{path} is not a readable xlsx workbook. Save it again as xlsx or CSV.") from None


def _cell_text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value).replace("\r", "")


def write_workbook(parts: Iterable[Mapping[str, pd.DataFrame]], path: Path) -> None:
    """Write tables as sheets, in which labels stay text. Each part holds more rows, by the sheet's name.

    A table too long for one sheet goes on in the next, named like "weekly 2".
    """
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheets, written = {}, dict[str, int]()
    for name, table in (named for tables in parts for named in tables.items()):
        for row in zip(*(_cell_values(column) for _, column in table.items()), strict=True):
            full, rows = divmod(written.get(name, 0), SHEET_ROWS - 1)
            if not rows:
                sheet = sheets[name] = book.create_sheet(f"{name} {full + 1}" if full else name)
                sheet.freeze_panes = "A2"
                sheet.sheet_format.defaultColWidth = 14  # A date in a narrow column shows as ####.
                sheet.append([_cell(sheet, str(title)) for title in table.columns])
            sheets[name].append([_cell(sheets[name], value) for value in row])
            written[name] = written.get(name, 0) + 1
    book.save(path)


def _cell_values(column: pd.Series) -> list[Any]:
    values = column.dt.date if column.dtype.kind == "M" else column
    return values.astype(object).where(column.notna(), None).tolist()


def _cell(sheet: Any, value: Any) -> Any:
    """openpyxl would take a text like =A1 for a formula, and refuse one with a control character."""
    if not isinstance(value, str) or (value.isprintable() and not value.startswith(("=", "#"))):
        return value
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
    cell.data_type = "s"
    return cell
