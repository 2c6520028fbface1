"""Excel workbooks."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from mlwgpu.io import limits
from mlwgpu.io.log import examples, unreadable_as
from mlwgpu.io.records import SEPARATOR, Record, has_content
from mlwgpu.io.sources import Source


def workbook_records(source: Source) -> Iterator[Record]:
    """The rows of the sheet that `source` names, or of the only sheet that holds a table."""
    with unreadable_as(source.name, "an xlsx workbook"):
        with zipfile.ZipFile(source.path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(source.name, unpacked, source.path.stat().st_size)
        with closing(_open(source, results=False)) as book, closing(_open(source, results=True)) as computed:
            title = _choose_sheet(source, book)
            yield from _records(source, book[title], computed[title])


def _open(source: Source, results: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        return openpyxl.load_workbook(source.path, read_only=True, data_only=results, keep_links=False)


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    return sheet.iter_rows(values_only=True)


def _choose_sheet(source: Source, book: Any) -> str:
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"] or book.worksheets
    titles = [sheet.title for sheet in sheets if _holds_a_table(sheet)] or [sheets[0].title]
    if source.part in book.sheetnames:
        return str(source.part)
    if source.part or len(titles) > 1:
        raise ValueError(
            f"{source.path.name} has the sheets {examples(book.sheetnames, 20)}. "
            f"Name one, as in '{source.path.name}#{titles[0]}'."
        )
    return titles[0]


def _holds_a_table(sheet: Any) -> bool:
    filled = (row for row in islice(_rows(sheet), 100) if len(row) - row.count(None) > 1)
    return len(list(islice(filled, 2))) == 2


def _records(source: Source, sheet: Any, computed: Any) -> Iterator[Record]:
    results = enumerate(_rows(computed), 1)
    size, characters = source.path.stat().st_size, 0
    for number, row in enumerate(_rows(sheet), 1):
        limits.check_shape(source.name, number, len(row))
        if any(_is_formula(cell) for cell in row):
            # A formula that was never computed has no stored result. It stays text, and so is not taken for missing.
            stored = next(values for at, values in results if at == number)
            row = tuple(cell if value is None else value for cell, value in zip(row, stored, strict=True))
        joined = SEPARATOR.join(map(_as_text, row))
        characters += len(joined)  # one stored text can fill any number of cells
        limits.check_unpacked(source.name, characters, size)
        if has_content(joined):
            yield number, joined


def _is_formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")


def _as_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell).replace(SEPARATOR, "")
