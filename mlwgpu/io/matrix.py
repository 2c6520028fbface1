"""A grid's cells as numbers, a block at a time, so that speed and memory do not depend on the table's shape."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlwgpu.io import limits
from mlwgpu.io.grid import Grid
from mlwgpu.io.numbers import NumberParser
from mlwgpu.io.records import SEPARATOR, Record, tidy_all

BLOCK_CHARACTERS = 2**20


@dataclass
class Matrix:
    """Numbers under names, laid out as in the file, and the cells that were not numbers."""

    corner: str
    rows: list[str] | None  # None if no column names them
    columns: list[str]
    values: np.ndarray
    text_at: np.ndarray = field(default_factory=lambda: np.empty((2, 0), np.intp))  # rows and columns of `texts`
    texts: pa.ChunkedArray = field(default_factory=lambda: pa.chunked_array([], pa.large_string()))
    # The cells, as written, of rows and columns that may be labels.
    written_rows: dict[int, list[str]] = field(default_factory=dict)
    written_columns: dict[int, list[str]] = field(default_factory=dict)
    samples_in: str | None = None
    annotations: pd.DataFrame | None = None


def read_matrix(grid: Grid, id_column: int | None, parser: NumberParser, is_label: Callable[[str], bool]) -> Matrix:
    width = len(grid.header)
    used = np.array([at for at in grid.used_columns or range(width) if at != id_column], np.intp)
    columns = [grid.header[at] for at in used]
    matrix = Matrix("" if id_column is None else grid.header[id_column], None, columns, np.empty((0, len(used))))
    matrix.samples_in, matrix.annotations = grid.samples_in, grid.annotations
    matrix.written_columns = {at: [] for at, name in enumerate(columns) if is_label(name)}
    rows: list[str] = []
    text_positions, texts, text_cells = [np.empty(0, np.intp)], [], 0
    for cells in _blocks(grid.body):
        starts = np.arange(0, len(cells), width)
        names = [""] * len(starts) if id_column is None else _written(cells, starts + id_column)
        for at, written in matrix.written_columns.items():
            written += _written(cells, starts + used[at])
        for at in (at for at, name in enumerate(names) if is_label(name)):
            matrix.written_rows[len(rows) + at] = _written(cells, starts[at] + used)
        cells = cells.take((starts[:, None] + used).ravel())
        values, text = parser.parse(cells)
        text_positions.append(text + len(rows) * len(used))
        texts.append(cells.take(text))
        rows += names
        text_cells += len(text)
        limits.check_text_cells(grid.source, text_cells)
        limits.check_shape(grid.source, len(rows), len(used))
        matrix.values = _append(matrix.values, values.reshape(len(starts), len(used)), len(rows), grid.source)
    matrix.rows = None if id_column is None else rows
    matrix.values.resize((len(rows), len(used)), refcheck=False)
    matrix.text_at = np.array(np.divmod(np.concatenate(text_positions), max(len(used), 1)))
    matrix.texts = pa.chunked_array(texts, pa.large_string())
    return matrix


def _blocks(records: Iterator[Record]) -> Iterator[pa.Array]:
    """The cells of about a megabyte of rows at a time, row after row."""
    lines: list[str] = []
    size = 0
    for _, line in records:
        lines.append(line)
        size += len(line) + 1
        if size >= BLOCK_CHARACTERS:
            yield _split(lines)
            lines, size = [], 0
    if lines:
        yield _split(lines)


def _split(lines: list[str]) -> pa.Array:
    return pc.split_pattern(pa.array(lines, pa.large_string()), SEPARATOR).flatten()


def _written(cells: pa.Array, positions: np.ndarray) -> list[str]:
    return tidy_all(cells.take(positions).to_pylist())


def _append(values: np.ndarray, block: np.ndarray, end: int, source: str) -> np.ndarray:
    """Put `block` in the rows before `end`. One array grows in place, since freed blocks would stay resident."""
    try:
        with np.errstate(over="raise"):
            values = values.astype(limits.float_type(end * block.shape[1]), copy=False)
            if end > len(values):
                values.resize((end + end // 8, block.shape[1]), refcheck=False)
            values[end - len(block) : end] = block
    except FloatingPointError:
        raise ValueError(f"{source} is read in single precision for its size, but has values past 3e38.") from None
    return values
