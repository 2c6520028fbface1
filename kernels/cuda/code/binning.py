"""Binning. Tables are flat, row after row."""

import math

from mlwgpu.kernels.bin_rules import SAW_INFINITE, SAW_MISSING, bin_of, place_edges
from mlwgpu.kernels.cuda.code.warp import thread_count, thread_number
from mlwgpu.kernels.layout import Array, float32, int64, uint64


def stripe_ranges(table: Array, lows: Array, highs: Array) -> None:
    """There is a whole number of stripes for each column, so that a thread stays in its own."""
    stripe = thread_number()
    if stripe < len(lows):
        low, high = float32(math.inf), float32(-math.inf)
        for i in range(stripe, len(table), len(lows)):
            value = table[uint64(i)]
            low, high = value if value < low else low, value if value > high else high
        lows[stripe], highs[stripe] = low, high


def place_all_edges(columns: Array, n_values: int, edges: Array, n_edges: int) -> None:
    column = thread_number()
    if column * n_edges < len(edges):
        place_edges(columns[column * n_values : (column + 1) * n_values], edges[column * n_edges :][:n_edges])


def encode(table: Array, width: int, edges: Array, n_edges: int, codes: Array, flags: Array) -> None:
    for i in range(thread_number(), len(table), thread_count()):
        value = table[uint64(i)]
        codes[uint64(i)] = bin_of(value, edges, int64(uint64(i) % uint64(width)) * n_edges, n_edges)
        if not abs(value) < math.inf:
            flags[SAW_INFINITE if value == value else SAW_MISSING] = 1
