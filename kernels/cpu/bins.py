"""Binning on the CPU. Tables are C-contiguous float32, and `edges` has a row for each column."""

import numpy as np

from mlwgpu.kernels.bin_rules import SAW_INFINITE, SAW_MISSING, bin_of, count_usable, describe_gap, place_edges
from mlwgpu.kernels.cpu.compile import bare_kernel, step
from mlwgpu.kernels.cpu.threads import run_spans, spans
from mlwgpu.kernels.cpu.vectors import LANES, count_true, load
from mlwgpu.kernels.layout import BINS, MISSING, Array, uint64

TILE_ROWS = 128  # whose lines stay in cache from one column to the next


@bare_kernel
def widen_range(table: Array, lows: Array, highs: Array) -> None:
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            value = table[row, column]
            if value < lows[column] or value > highs[column]:  # soon rare
                lows[column], highs[column] = min(value, lows[column]), max(value, highs[column])


@bare_kernel
def place_all_edges(columns: Array, gaps: Array, edges: Array) -> None:
    for column in range(len(columns)):
        values = columns[column]
        n = count_usable(values)
        for i in range(n - 1):
            gaps[i] = describe_gap(values, n, i)
        place_edges(values, n, gaps, edges[column])


@step
def encode_strip(table: Array, edges: Array, codes: Array, column: int, coarse: Array) -> None:
    """As `bin_of`, in two vector comparisons: with the last edge of each run of LANES, then with one run."""
    for run in range(LANES):
        coarse[run] = edges[uint64(column * BINS + run * LANES + LANES - 1)]
    for row in range(len(table)):
        value = table[uint64(row), uint64(column)]
        first = count_true(load(coarse, 0) < value) * LANES
        code = first + count_true(load(edges, column * BINS + first) < value)
        codes[uint64(row), uint64(column)] = code if value == value else MISSING


@bare_kernel
def encode_rows(table: Array, edges: Array, codes: Array, flags: Array, coarse: Array) -> None:
    n_rows, width = table.shape
    n_edges = len(edges) // width
    for first in range(0, n_rows, TILE_ROWS):
        tile, coded, missing, infinite = (
            table[first : first + TILE_ROWS],
            codes[first : first + TILE_ROWS],
            False,
            False,
        )
        for row in range(len(tile)):
            for column in range(width):
                missing |= tile[row, column] != tile[row, column]
                infinite |= abs(tile[row, column]) == np.inf
        for flag, raised in ((SAW_MISSING, missing), (SAW_INFINITE, infinite)):
            if raised:
                flags[flag] = 1
        for column in range(width):
            if n_edges == BINS and len(tile) > 1:
                encode_strip(tile, edges, coded, column, coarse)
            else:
                for row in range(len(tile)):
                    coded[row, column] = bin_of(tile[row, column], edges, column * n_edges, n_edges)


def column_range(table: Array) -> Array:
    """The lowest and the highest of each column; infinite the wrong way round where all are missing."""
    extremes = np.repeat(np.array([[np.inf], [-np.inf]], np.float32), table.shape[1], axis=1)
    widen_range(table, *extremes)
    return extremes


def find_edges(columns: Array, edges: Array, n_threads: int) -> None:
    """`columns` has a row of values for each column, and is sorted in place."""

    def task(first: int, last: int) -> None:
        columns[first:last].sort(axis=1)
        place_all_edges(columns[first:last], np.empty(columns.shape[1], np.int32), edges[first:last])

    run_spans(task, spans(len(columns), 8 * columns.shape[1], n_threads), n_threads)


def encode(table: Array, edges: Array, codes: Array, flags: Array, n_threads: int) -> None:
    def task(first: int, last: int) -> None:
        encode_rows(table[first:last], edges.reshape(-1), codes[first:last], flags, np.empty(LANES, np.float32))

    run_spans(task, spans(len(table), 3 * table.shape[1], n_threads), n_threads)
