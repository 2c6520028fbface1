"""Cells of text to numbers: decimal marks, grouped digits and the spellings of "missing"."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlwgpu.io.options import ReadOptions

MISSING_LABELS = (
    *("", "NA", "N/A", "<NA>", "NaN", "null", "?", ".", "--", "'--", "#N/A", "missing", "unknown"),
    *("not available", "not applicable", "not reported", "not allowed to collect"),
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]", "[Unknown]"),
    *("[Discrepancy]", "[Pending]", "[Completed]"),
    *("#DIV/0!", "#NUM!", "#VALUE!", "#NULL!", "#REF!", "#NAME?"),
)
# "None" and "-" can be classes, but not numbers.
MISSING_NUMBERS = (
    *MISSING_LABELS,
    *("None", "-", "–", "—", "n.a.", "-NaN", "Inf", "+Inf", "-Inf", "Infinity", "-Infinity"),
)

_GROUP_SPACE = "[ '’\u00a0\u2009\u202f]"
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}(([{other}]|{_GROUP_SPACE})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, other in (".,", ",.")
}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()), re.ASCII)
_DRESSED_NUMBER = re.compile(r"[-+−<>=≤≥~($€£¥ ]*\d[\d.,]*(?:[eE][-+]?\d+)?(?: ?[-%$€£¥)*]| [^\W\d]{1,3})?")
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
_STARTS = np.isin(np.arange(256), list(b"0123456789+-.,"))
_ENDS = np.isin(np.arange(256), list(b"0123456789"))


def is_number(text: str) -> bool:
    return bool(_ANY_NUMBER.match(text))


def is_dressed_number(text: str) -> bool:
    """Whether `text` is a number with something on it, such as 12%, <0.1 or 5 mg."""
    return len(text) < 50 and bool(_DRESSED_NUMBER.fullmatch(text)) and not _DATE.fullmatch(text)


def folded(spellings: Iterable[str]) -> set[str]:
    return {spelling.strip().lower() for spelling in spellings}


class NumberParser:
    """Reads the cells of one file, block by block. The first block that shows the decimal mark settles it."""

    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source = source
        self.decimal = options.decimal
        self.decimal_if_unsure: str | None = None
        self._digits_are_grouped = options.decimal is not None
        self.missing: Counter[str] = Counter()
        self.zeros: Counter[str] = Counter()
        self._zero = folded(options.zero)
        self._missing = folded([*MISSING_NUMBERS, *options.missing]) - self._zero
        self._codes = [float(code) for code in options.missing if re.fullmatch(r"-?\d+(\.\d+)?", code.strip())]

    def parse(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The values, NaN where there is no number, and the positions of the cells that hold text."""
        values = np.full(len(cells), np.nan)
        plain = _starts_and_ends_like_a_number(cells)
        try:
            values[plain] = self._cast_plain(cells.filter(pa.array(plain)))
        except pa.ArrowInvalid:
            plain[:] = False
        rest = np.flatnonzero(~plain)
        text = rest[self._parse_rest(pc.utf8_trim_whitespace(cells.take(rest)), values, rest)] if len(rest) else rest
        self.blank_codes(values)
        return values, text

    def blank_codes(self, values: np.ndarray) -> None:
        """Make infinities, and numbers that the user declared to mean missing, NaN."""
        for code in (np.inf, -np.inf, *self._codes):
            if count := np.count_nonzero(found := values == code):
                self.missing[f"{code:g}"] += int(count)
                values[found] = np.nan

    def _cast_plain(self, cells: pa.Array) -> np.ndarray:
        """The quick way, which raises ArrowInvalid unless every cell is a number without grouped digits."""
        self._settle_decimal(cells)
        if self.decimal == ",":
            if _holds(cells, "."):
                raise pa.ArrowInvalid
            cells = pc.replace_substring(cells, ",", ".")
        return pc.cast(cells, pa.float64()).to_numpy()

    def _parse_rest(self, cells: pa.Array, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Fill in `values` at `positions`, working once on each distinct cell. Returns which cells are text."""
        encoded = cells.dictionary_encode()
        distinct, codes = encoded.dictionary, encoded.indices.to_numpy()
        numbers = self._cast_loose(pc.replace_substring(distinct, "−", "-"))
        lower = pc.utf8_lower(distinct)
        numbers[_among(lower, {"true"})] = 1
        numbers[_among(lower, {"false"} | self._zero)] = 0
        missing = _among(lower, self._missing)
        numbers[missing] = np.nan
        counts = np.bincount(codes)
        for tally, found in ((self.missing, missing), (self.zeros, _among(lower, self._zero))):
            tally.update({distinct[index].as_py(): int(counts[index]) for index in np.flatnonzero(found)})
        values[positions] = numbers[codes]
        return (np.isnan(numbers) & ~missing)[codes]

    def _cast_loose(self, cells: pa.Array) -> np.ndarray:
        self._settle_decimal(cells)
        mark = self.decimal or "."
        valid = _matching(cells, _NUMBER[mark])
        if "," in (mark, self.decimal_if_unsure) and not self._digits_are_grouped:
            self._check_grouping(cells.filter(pa.array(valid)), mark)
        bare = pc.replace_substring_regex(cells.filter(pa.array(valid)), rf"^\+|[^-+eE0-9{mark}]", "")
        numbers = np.full(len(cells), np.nan)
        numbers[valid] = pc.cast(pc.replace_substring(bare, ",", "."), pa.float64()).to_numpy()
        return numbers

    def _check_grouping(self, cells: pa.Array, mark: str) -> None:
        """Where both marks are in use, 7.125 may be either number, unless one like 1.234,5 shows grouped digits."""
        doubtful = cells.filter(pc.match_substring(cells, "," if mark == "." else "."))
        self._digits_are_grouped = bool(_matching(doubtful, "[.,].*[.,]").any())
        if len(doubtful) and not self._digits_are_grouped:
            raise ValueError(
                f"{self.source} has {mark!r} as its decimal mark, and also {doubtful[0].as_py()!r}. If that groups "
                f"thousands, say so with --decimal {mark!r}. Otherwise use one decimal mark throughout."
            )

    def _settle_decimal(self, cells: pa.Array) -> None:
        if self.decimal or not (_holds(cells, ".") or _holds(cells, ",")):
            return
        marked = cells.filter(pa.array(_matching(cells, "[.,]")))
        with_point, with_comma = (_matching(marked, _NUMBER[mark]) for mark in ".,")
        if with_point.sum() != with_comma.sum():
            self.decimal = "." if with_point.sum() > with_comma.sum() else ","
        elif len(either := marked.filter(pa.array(with_point))):
            self.decimal = self._decide_between(either)

    def _decide_between(self, cells: pa.Array) -> str:
        """For cells that all read both ways: 1.234 is taken at face value, but 1,234 needs more to go on."""
        commas = cells.filter(pc.match_substring(cells, ","))
        if not len(commas):
            return "."
        if self.decimal_if_unsure:
            return self.decimal_if_unsure
        raise ValueError(
            f"In {self.source}, the comma in {commas[0].as_py()!r} could be a decimal mark or could group thousands. "
            "Say which with --decimal ',' or --decimal '.'."
        )


def to_numbers(texts: pd.Series, options: ReadOptions | None = None, source: str = "labels") -> pd.Series:
    """A column of text as floats, NaN where missing. Other text is an error."""
    cells = pa.array(["" if pd.isna(text) else str(text) for text in texts], pa.large_string())
    values, text = NumberParser(source, options or ReadOptions()).parse(cells)
    if len(text):
        raise not_a_number(source, cells[text[0]].as_py(), str(texts.index[text[0]]), str(texts.name))
    return pd.Series(values, index=texts.index, name=texts.name)


def not_a_number(source: str, text: str, row: str, column: str) -> ValueError:
    advice = (
        "The file's other numbers use another decimal mark; use one throughout."
        if is_number(text)
        else "Correct it, or declare that it means a missing value with --missing, or 0 with --zero."
    )
    return ValueError(
        f"In {source}, {text[:60]!r} (row {row[:60]!r}, column {column[:60]!r}) is not a number. {advice}"
    )


def _bytes_of(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the bytes of an array of large strings, as views."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)
    return bounds, np.frombuffer(data or b"", np.uint8)


def _starts_and_ends_like_a_number(cells: pa.Array) -> np.ndarray:
    """Two bytes a cell set nearly all text and missing values aside, far sooner than a pattern would."""
    bounds, data = _bytes_of(cells)
    if not len(data):
        return np.zeros(len(cells), bool)
    first, last = data.take(bounds[:-1], mode="clip"), data.take(bounds[1:] - 1, mode="clip")
    return _STARTS[first] & _ENDS[last] & (bounds[1:] > bounds[:-1])


def _holds(cells: pa.Array, character: str) -> bool:
    bounds, data = _bytes_of(cells)
    return bool((data[bounds[0] : bounds[-1]] == ord(character)).any())


def _matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _among(cells: pa.Array, texts: set[str]) -> np.ndarray:
    return pc.is_in(cells, pa.array(sorted(texts), cells.type)).to_numpy(zero_copy_only=False)
