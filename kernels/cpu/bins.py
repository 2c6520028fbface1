"""Binning on the CPU. Tables are C-contiguous float32, and `edges` has a row for each column."""

import numpy as np

from mlwgpu.kernels.bin_rules import SAW_INFINITE, SAW_MISSING, bin_of, place_edges
from mlwgpu.kernels.cpu.compile import bare_kernel
from mlwgpu.kernels.cpu.threads import run_spans, spans
from mlwgpu.kernels.layout import BINS, Array, int64, uint64

TILE_ROWS, TILE_COLUMNS = 256, 16  # so that a tile's edges stay in the first-level cache


@bare_kernel
def widen_range(table: Array, lows: Array, highs: Array) -> None:
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            value = table[row, column]
            lows[column] = value if value < lows[column] else lows[column]
            highs[column] = value if value > highs[column] else highs[column]


@bare_kernel
def place_all_edges(columns: Array, edges: Array) -> None:
    for column in range(len(columns)):
        place_edges(columns[column], edges[column])


@bare_kernel
def encode_rows(table: Array, edges: Array, codes: Array, flags: Array) -> None:
    n_rows, width = table.shape
    n_edges, missing, infinite = len(edges) // width, False, False
    for first_row in range(0, n_rows, TILE_ROWS):
        for first_column in range(0, width, TILE_COLUMNS):
            for row in range(first_row, min(first_row + TILE_ROWS, n_rows)):
                for column in range(first_column, min(first_column + TILE_COLUMNS, width)):
                    value = table[uint64(row), uint64(column)]
                    if n_edges == BINS:  # a constant lets the search be unrolled
                        code = bin_of(value, edges, column * BINS, int64(BINS))
                    else:
                        code = bin_of(value, edges, column * n_edges, n_edges)
                    codes[uint64(row), uint64(column)] = code
                    missing, infinite = missing | (value != value), infinite | (abs(value) == np.inf)
    if missing:
        flags[SAW_MISSING] = 1
    if infinite:
        flags[SAW_INFINITE] = 1


def column_range(table: Array) -> Array:
    """The lowest and the highest of each column; infinite the wrong way round where all are missing."""
    extremes = np.repeat(np.array([[np.inf], [-np.inf]], np.float32), table.shape[1], axis=1)
    widen_range(table, *extremes)
    return extremes


def find_edges(columns: Array, edges: Array, n_threads: int) -> None:
    """`columns` has a row of values for each column, and is sorted in place."""

    def task(first: int, last: int) -> None:
        columns[first:last].sort(axis=1)
        place_all_edges(columns[first:last], edges[first:last])

    run_spans(task, spans(len(columns), 8 * columns.shape[1], n_threads), n_threads)


def encode(table: Array, edges: Array, codes: Array, flags: Array, n_threads: int) -> None:
    def task(first: int, last: int) -> None:
        encode_rows(table[first:last], edges.reshape(-1), codes[first:last], flags)

    run_spans(task, spans(len(table), 3 * table.shape[1], n_threads), n_threads)
