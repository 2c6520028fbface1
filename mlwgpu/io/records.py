"""Lines of delimited text to records."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from mlwgpu.io import limits
from mlwgpu.io.safe_csv import unescape
from mlwgpu.io.sources import Line

# A record is a line number and the row's cells joined by SEPARATOR. One string a row lets Arrow split whole blocks.
Record = tuple[int, str]
SEPARATOR = "\0"

_DELIMITERS = "\t;,| "  # in order of preference
_HEAD_ROWS, _HEAD_CHARACTERS, _FEWEST_HEAD_ROWS = 500, 2**22, 4
_MOST_LINES_IN_A_CELL = 1000
_QUOTED = re.compile(r'"[^"]*"')
_CONTENT = re.compile(r"[^\s\0]")


def peek(rows: Iterator[Record]) -> tuple[list[Record], Iterator[Record]]:
    """The first rows, as many as it takes to judge a table, and all the rows again."""
    head: list[Record] = []
    size = 0
    for row in rows:
        head.append(row)
        size += len(row[1])
        if len(head) >= _HEAD_ROWS or (size > _HEAD_CHARACTERS and len(head) >= _FEWEST_HEAD_ROWS):
            break
    return head, chain(head, rows)


def cells_of(record: Record) -> list[str]:
    return tidy_all(record[1].split(SEPARATOR))


def tidy_all(cells: list[str]) -> list[str]:
    """`tidy` for each, which for nearly all text is no more than stripping."""
    text = "".join(cells)
    return list(map(str.strip if text.isascii() and "'" not in text else tidy, cells))


def tidy(cell: str) -> str:
    """Without stray spaces, with each accent in one form, and with `write_csv`'s guard against formulas undone."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).strip("\ufeff\u200b")
    return unescape(cell.strip())


def has_content(text: str) -> bool:
    return _CONTENT.search(text) is not None


def choose_delimiter(head: list[Line]) -> str:
    """The delimiter that cuts the most lines into the same number of cells, or SEPARATOR for a single column."""
    lines = [_QUOTED.sub("q", line) for _, line in head if has_content(line)]
    lines = [line for line in lines if not line.startswith("#")] or lines

    def agreement(delimiter: str) -> int:
        counts = Counter(len(line.split()) - 1 if delimiter == " " else line.count(delimiter) for line in lines)
        uncut = counts.pop(0, 0)
        agreeing = max(counts.values(), default=0)
        # Spaces are everywhere, so they separate cells only if nearly every line agrees.
        convincing = agreeing + 1 >= 0.8 * len(lines) if delimiter == " " else counts.total() >= min(uncut, 2)
        return agreeing if convincing and 4 * counts.total() >= uncut else 0

    if not (used := [delimiter for delimiter in _DELIMITERS[:3] if agreement(delimiter)]):
        used = [delimiter for delimiter in _DELIMITERS[3:] if agreement(delimiter)]
    return max(used, key=agreement, default=SEPARATOR)


def split_lines(lines: Iterator[Line], delimiter: str, source: str) -> Iterator[Record]:
    """The records that hold anything."""
    for number, line in lines:
        if delimiter == " ":
            line = line.strip() if '"' in line else " ".join(line.split())
        try:
            joined = _split_quoted(line, lines, delimiter) if '"' in line else line.replace(delimiter, SEPARATOR)
        except csv.Error as error:
            raise ValueError(f"Line {number} of {source} has a quotation mark that is not closed ({error}).") from None
        if len(joined) > limits.MAX_COLUMNS:
            limits.check_shape(source, 1, joined.count(SEPARATOR) + 1)
        if has_content(joined):
            yield number, joined.removesuffix("\n")


def _split_quoted(line: str, later: Iterator[Line], delimiter: str) -> str:
    if delimiter == SEPARATOR:
        text = line.strip()
        return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text
    # Often only the id and a label are quoted, and the numbers after them need no parser.
    cut = line.find(delimiter, line.rfind('"'))
    if cut > 0 and delimiter.join(quoted := _QUOTED.findall(line, 0, cut)) == line[:cut]:
        rest = line[cut + 1 :].split() if delimiter == " " else [line[cut + 1 :].replace(delimiter, SEPARATOR)]
        return SEPARATOR.join([cell[1:-1] for cell in quoted] + rest)
    reader = csv.reader(_continued(line, later), delimiter=delimiter, skipinitialspace=True)
    cells = next(reader)
    if reader.line_num > 1 and _swallowed_rows(cells, delimiter):
        raise csv.Error("it would join whole rows into one cell")
    return SEPARATOR.join(cells)


def _continued(line: str, later: Iterable[Line]) -> Iterator[str]:
    """`line`, then the lines after it for as long as a quoted cell asks for more."""
    yield line
    for _, (_, following) in zip(range(_MOST_LINES_IN_A_CELL), later, strict=False):
        yield following
    raise csv.Error("the cell never ends")


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
    """Two stray quotation marks enclose a row's worth of delimiters for each line break between them."""
    return any("\n" in cell and cell.count(delimiter) == cell.count("\n") * (len(cells) - 1) > 1 for cell in cells)
