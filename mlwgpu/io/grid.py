"""A header and equally wide rows, found among the titles, comments and stray cells of a file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import pandas as pd

from mlwgpu.io import limits
from mlwgpu.io.log import examples
from mlwgpu.io.names import HEADINGS, INDEX_HEADINGS, squash
from mlwgpu.io.numbers import is_number
from mlwgpu.io.records import SEPARATOR, Record, cells_of, has_content, peek, tidy_all

_JUDGED_COLUMNS = 200


@dataclass
class Grid:
    """A table as its file lays it out, before any cell is read as a number."""

    source: str
    header: list[str]
    body: Iterator[Record]
    samples_in: str | None = None  # where the format settles it
    decimal_if_unsure: str | None = None
    used_columns: list[int] | None = None  # where the format has columns besides the first that are not data
    annotations: pd.DataFrame | None = None  # what the format says about each sample, by id

    def head(self) -> list[list[str]]:
        """The first columns of the first rows, which stay in `body`."""
        head, self.body = peek(self.body)
        return [_first_cells(record) for record in head]


def find_grid(source: str, records: Iterator[Record], *, ragged: bool = False) -> Grid:
    """Skip to the header. With `ragged`, rows may leave out their last empty cells, as a spreadsheet's do."""
    head, records = peek(records)
    if not head:
        raise ValueError(f"{source} is empty.")
    if margin := _margin(head):
        head, records = peek((number, text.removeprefix(SEPARATOR * margin)) for number, text in records)
    width = _usual_width(head, ragged)
    start = _header_position(head, width)
    if start is None:
        raise ValueError(f"No header row was found in {source}. It starts with {examples(_first_cells(head[0]))}.")
    header = _complete_header(source, head[start], head[start + 1 :], width, ragged)
    body = _fitted(source, islice(records, start + 1, None), len(header), ragged)
    return Grid(source, header, body)


def text_frame(grid: Grid) -> pd.DataFrame:
    """Every cell as text, by the line of its row."""
    rows = {}
    for record in grid.body:
        rows[record[0]] = cells_of(record)
        limits.check_text_cells(grid.source, len(rows) * len(grid.header))
    if not rows:
        raise ValueError(f"{grid.source} has a header ({examples(grid.header)}) but no rows.")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=grid.header, dtype=object)


def _first_cells(record: Record) -> list[str]:
    return tidy_all(record[1].split(SEPARATOR, _JUDGED_COLUMNS)[:_JUDGED_COLUMNS])


def _margin(head: list[Record]) -> int:
    """The number of empty columns to the left of the table."""
    rows = [text for _, text in head if SEPARATOR in text.strip(SEPARATOR)]
    return min((len(text) - len(text.lstrip(SEPARATOR)) for text in rows), default=0)


def _used_width(record: Record) -> int:
    """The number of cells up to the last that holds anything."""
    return record[1].rstrip(SEPARATOR + " \t").count(SEPARATOR) + 1


def _usual_width(head: list[Record], ragged: bool) -> int:
    """How many columns hold anything, in the rows that have the commonest number of cells."""
    rows = [record for record in head if not record[1].startswith("#")] or head
    if ragged:
        return max(map(_used_width, rows))
    counts = Counter(text.count(SEPARATOR) for _, text in rows)
    usual = max(counts, key=lambda count: (count > 0, counts[count], count))
    return max(_used_width(record) for record in rows if record[1].count(SEPARATOR) == usual)


def _header_position(head: list[Record], width: int) -> int | None:
    rows = [_first_cells(record) for record in head]
    judged = min(width, _JUDGED_COLUMNS)
    for position, row in enumerate(rows):
        filled = sum(map(bool, row))
        comment = row[0].startswith("#") and (len(row[0]) > 1 or filled < judged)
        if not _starts_with_heading(row) and any(map(_is_plain_header, rows[position + 1 : position + 2])):
            continue
        if not comment and _used_width(head[position]) >= width and all(row[1:judged]):
            return position
        # Anything less than a full row of names is the header only if the data start right below it.
        if 2 * filled >= judged and _looks_like_data(rows[position + 1 : position + 50], after_comment=comment):
            return position
    return None


def _starts_with_heading(row: list[str]) -> bool:
    return bool(squash(row[0])) and squash(row[0]) in HEADINGS


def _is_plain_header(row: list[str]) -> bool:
    """Such as `id,TP53,EGFR`: whatever stands above it is a title, however wide."""
    return _starts_with_heading(row) and len(row) > 1 and all(cell and not is_number(cell) for cell in row[:20])


def _looks_like_data(rows: list[list[str]], after_comment: bool) -> bool:
    """Whether the first of `rows` holds numbers, or values that come again below, as a header would not."""
    if not rows or (after_comment and rows[0][0].startswith("#")):
        return False
    first, *later = rows
    if _starts_with_heading(first):
        return False
    below = {(column, cell) for row in later for column, cell in enumerate(row)}
    cells = [(column, cell) for column, cell in enumerate(first) if column and cell]
    return 3 * sum(is_number(cell) or (column, cell) in below for column, cell in cells) >= max(len(cells), 1)


def _complete_header(source: str, record: Record, below: list[Record], width: int, ragged: bool) -> list[str]:
    header = cells_of(record)
    if squash(header[0]) in HEADINGS:
        header[0] = header[0].lstrip("# ")
    wider_below = 2 * sum(_used_width(row) == width for row in below) > len(below)
    if wider_below and _used_width(record) == width - 1 and (ragged or len(header) < width) and header[0]:
        return ["", *_checked_short_header(source, header[: width - 1], below)]
    if _is_data(header, below):
        raise ValueError(
            f"{source} seems to have no header: line {record[0]} holds numbers ({examples(header)}). "
            "Add a row of column names."
        )
    if wider_below and len(header) < width and not ragged:
        raise ValueError(
            f"The header of {source} has {len(header)} cells ({examples(header)}), but the rows below have {width}. "
            "Name every column, and quote any cell that holds the separator, such as a number with a decimal comma."
        )
    width = max(width, _used_width(record))
    return header[:width] + [""] * (width - len(header))


def _checked_short_header(source: str, header: list[str], below: list[Record]) -> list[str]:
    """R writes no name above its row names. But if the ids do have a name, it is some other that is missing."""
    row = _first_cells(below[0])
    if squash(header[0]) in HEADINGS - INDEX_HEADINGS and any(map(is_number, row[1:2])):
        raise ValueError(
            f"The header of {source} has {len(header)} names ({examples(header)}), but line {below[0][0]} has "
            f"{len(header) + 1} cells. Name every column, and quote any cell that holds the separator."
        )
    return header


def _is_data(header: list[str], below: list[Record]) -> bool:
    """Numbers can be names under a heading such as `id`, or when they count up as positions and wavelengths do."""
    names = [name for name in header[1:_JUDGED_COLUMNS] if name]
    numbers = [name for name in names if is_number(name)]
    if squash(header[0]) in HEADINGS or not numbers or 2 * len(numbers) <= len(names):
        return False
    values = pd.to_numeric(pd.Series(numbers), errors="coerce").tolist()
    steps = [after - before for before, after in pairwise(values)]
    in_order = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    whole = all(number.isdigit() for number in numbers) and len(set(numbers)) == len(numbers)
    unlike_below = bool(below) and not all(cell.isdigit() for cell in _first_cells(below[0])[1:] if cell)
    return not ((in_order and len(values) >= 8) or (whole and (unlike_below or set(steps) == {1})))


def _fitted(source: str, records: Iterator[Record], width: int, ragged: bool) -> Iterator[Record]:
    for count, (number, text) in enumerate(records, 1):
        if count * width > limits.MAX_CELLS:
            limits.check_shape(source, count, width)
        found = text.count(SEPARATOR) + 1
        if text.startswith("#") and found != width and (found == 1 or text.startswith("# ")):
            continue
        if found > width and not has_content(text.split(SEPARATOR, width)[-1]):
            text = text.rsplit(SEPARATOR, found - width)[0]
        elif found < width and ragged:
            text += SEPARATOR * (width - found)
        elif found != width:
            raise ValueError(
                f"Line {number} of {source} has {found} cells ({examples(_first_cells((number, text)), 3)}), but the "
                f"header has {width}. Complete or remove the line, and quote any cell that holds the separator."
            )
        yield number, text
