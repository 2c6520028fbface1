"""A grid's cells as numbers, a block at a time, so that speed and memory do not depend on the table's shape."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlwgpu.io import limits
from mlwgpu.io.grid import Grid
from mlwgpu.io.numbers import NumberParser
from mlwgpu.io.records import SEPARATOR, Record, tidy

BLOCK_CHARACTERS = 2**20


@dataclass
class Matrix:
    """Numbers under names, laid out as in the file, and the cells that were not numbers."""

    corner: str
    rows: list[str] | None  # None if no column names them
    columns: list[str]
    values: np.ndarray
    text_at: np.ndarray = field(default_factory=lambda: np.empty((2, 0), np.intp))  # rows and columns of `texts`
    texts: Sequence[pa.StringScalar] = ()
    # The cells, as written, of rows and columns that may be labels.
    written_rows: dict[int, list[str]] = field(default_factory=dict)
    written_columns: dict[int, list[str]] = field(default_factory=dict)
    samples_in: str | None = None
    annotations: pd.DataFrame | None = None


def read_matrix(grid: Grid, id_column: int | None, parser: NumberParser, is_label: Callable[[str], bool]) -> Matrix:
    width = len(grid.header)
    used = np.array([at for at in grid.used_columns or range(width) if at != id_column], np.intp)
    columns = [grid.header[at] for at in used]
    matrix = Matrix("" if id_column is None else grid.header[id_column], None, columns, np.empty((0, 0)))
    matrix.samples_in, matrix.annotations = grid.samples_in, grid.annotations
    matrix.written_columns = {at: [] for at, name in enumerate(columns) if is_label(name)}
    rows: list[str] = []
    blocks: list[np.ndarray] = []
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
        _append(blocks, values.reshape(len(starts), len(used)), len(rows), grid.source)
    matrix.rows = None if id_column is None else rows
    matrix.values = _stack(blocks, len(rows), len(used))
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
    return [tidy(cell) for cell in cells.take(positions).to_pylist()]


def _append(blocks: list[np.ndarray], block: np.ndarray, rows: int, source: str) -> None:
    """Add a block, narrowing the earlier ones too when the table turns out to be large."""
    dtype = limits.float_type(rows * block.shape[1])
    blocks.append(block)
    for at in range(len(blocks)) if blocks[0].dtype != dtype else [-1]:
        try:
            with np.errstate(over="raise"):
                blocks[at] = blocks[at].astype(dtype, copy=False)
        except FloatingPointError:
            raise ValueError(f"{source} is read in single precision for its size, but has values past 3e38.") from None


def _stack(blocks: list[np.ndarray], rows: int, columns: int) -> np.ndarray:
    """Join the blocks, freeing each as it is copied."""
    values = np.empty((rows, columns), limits.float_type(rows * columns))
    while blocks:
        block = blocks.pop()
        rows -= len(block)
        values[rows : rows + len(block)] = block
    return values
