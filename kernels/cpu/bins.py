"""Binning on the CPU. Tables are C-contiguous float32, and `edges` has a row for each column."""

import numpy as np

from mlwgpu.kernels.bin_rules import SAW_INFINITE, SAW_MISSING, bin_of, count_usable, describe_gap, place_edges
from mlwgpu.kernels.cpu.compile import bare_kernel, step
from mlwgpu.kernels.cpu.threads import run_spans, spans
from mlwgpu.kernels.cpu.vectors import LANES, count_true, load
from mlwgpu.kernels.layout import BINS, MISSING, Array, float32, int64, uint64

TILE_ROWS = 128  # whose lines stay in cache from one column to the next
STRETCH = 64  # gaps that are described at a time
SPARSE = 16  # values, of which a sparse tile has at most one that is not 0


@bare_kernel
def widen_range(table: Array, lows: Array, highs: Array) -> None:
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            value = table[row, column]
            if value < lows[column] or value > highs[column]:  # soon rare
                lows[column], highs[column] = min(value, lows[column]), max(value, highs[column])


@bare_kernel
def place_all_edges(columns: Array, kept: Array, gaps: Array, edges: Array) -> None:
    """Far into a run of one value, gaps count for nothing. Most of a sparse column is left out in that way."""
    for column in range(len(columns)):
        values, n_kept = columns[column], int64(0)
        n = count_usable(values)
        for first in range(0, n - 1, STRETCH):
            count = min(STRETCH, n - 1 - first)
            if values[first] != values[first + count] or describe_gap(values, n, first) != 0:
                for i in range(count):
                    gaps[uint64(n_kept + i)] = describe_gap(values, n, first + i)
                for i in range(count + 1):
                    kept[uint64(n_kept + i)] = values[uint64(first + i)]
                n_kept += count
        place_edges(kept, n_kept + int64(n > 0), gaps, edges[column])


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


@step
def encode_sparse(table: Array, edges: Array, codes: Array, n_edges: int) -> None:
    """The first row holds the codes of 0 until its own turn, which is the last."""
    for column in range(table.shape[1]):
        codes[0, column] = bin_of(float32(0), edges, column * n_edges, n_edges)
    for row in range(len(table) - 1, -1, -1):
        values, coded = table[row], codes[row]
        for column in range(len(values)):
            coded[column] = codes[0, column]
        for column in range(len(values)):
            if values[column] != 0:
                coded[column] = bin_of(values[column], edges, column * n_edges, n_edges)


@step
def survey(table: Array, flags: Array) -> int:
    """Raises the flags, and counts the values that are not 0."""
    missing, infinite, count = False, False, int64(0)
    for row in range(len(table)):
        for column in range(table.shape[1]):
            value = table[row, column]
            missing, infinite, count = (
                missing | (value != value),
                infinite | (abs(value) == np.inf),
                count + (value != 0),
            )
    for flag, raised in ((SAW_MISSING, missing), (SAW_INFINITE, infinite)):
        if raised:
            flags[flag] = 1
    return count


@bare_kernel
def encode_rows(table: Array, edges: Array, codes: Array, flags: Array, coarse: Array) -> None:
    n_edges = len(edges) // table.shape[1]
    for first in range(0, len(table), TILE_ROWS):
        tile, coded = table[first : first + TILE_ROWS], codes[first : first + TILE_ROWS]
        if SPARSE * survey(tile, flags) < tile.size:
            encode_sparse(tile, edges, coded, n_edges)
            continue
        for column in range(table.shape[1]):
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


def transposed(table: Array, n_threads: int) -> Array:
    """A contiguous copy. NumPy needs it cut into strips that stay in cache."""
    copy = np.empty(table.shape[::-1], table.dtype)

    def task(first: int, last: int) -> None:
        for row in range(0, len(table), TILE_ROWS):
            copy[first:last, row : row + TILE_ROWS] = table[row : row + TILE_ROWS, first:last].T

    run_spans(task, spans(len(copy), len(table), n_threads, turns=1), n_threads)
    return copy


def find_edges(table: Array, edges: Array, n_threads: int) -> None:
    def task(first: int, last: int) -> None:
        columns = transposed(table[:, first:last], 1)
        columns.sort(axis=1)
        place_all_edges(columns, np.empty(len(table), np.float32), np.empty(len(table), np.int32), edges[first:last])

    run_spans(task, spans(len(edges), 8 * len(table), n_threads), n_threads)


def encode(table: Array, edges: Array, codes: Array, flags: Array, n_threads: int) -> None:
    def task(first: int, last: int) -> None:
        encode_rows(table[first:last], edges.reshape(-1), codes[first:last], flags, np.empty(LANES, np.float32))

    run_spans(task, spans(len(table), 3 * table.shape[1], n_threads), n_threads)
