"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import re
from typing import Any

import pandas as pd

from mlwgpu.io.atomic import PathLike, atomic_path

# Apostrophes already in front count too, so that `unescape` can undo `escape` exactly.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(?:\.[0-9]+)?")


def escape(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return "'" + value
    return value


def unescape(text: str) -> str:
    """Undo `escape`."""
    return text[1:] if text.startswith("'") and escape(text[1:]) == text else text


def write_csv(frame: pd.DataFrame, path: PathLike, *, index: bool = True) -> None:
    """Write `frame` atomically, as UTF-8, compressed if the name asks for it. An unnamed index is headed `id`."""
    if index:
        frame = frame.reset_index(names=[name or "id" for name in frame.index.names], allow_duplicates=True)
    safe = frame.set_axis(range(frame.shape[1]), axis="columns")
    header = [escape(str(name)) for name in frame.columns]
    texts = header.copy()
    for position in safe.select_dtypes(exclude=["number", "bool"]):
        cells = list(map(escape, safe[position].tolist()))
        safe[position] = pd.Series(cells, safe.index, object)
        texts += cells
    # Spreadsheets in many countries split at semicolons, which would bare a formula in the middle of a cell.
    splittable = re.search(r"[;\t\r]", "".join(map(str, texts)))
    quoting = csv.QUOTE_NONNUMERIC if splittable else csv.QUOTE_MINIMAL
    with atomic_path(path) as draft:
        safe.to_csv(draft, header=header, index=False, quoting=quoting, lineterminator="\n", encoding="utf-8")
