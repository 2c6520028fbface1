"""Binning. Tables are flat, row after row."""

import math

from mlwgpu.kernels.bin_rules import SAW_INFINITE, SAW_MISSING, bin_of, count_usable, describe_gap, place_edges
from mlwgpu.kernels.cuda.code.toolkit import cuda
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


def place_all_edges(columns: Array, n_values: int, gaps: Array, edges: Array, n_edges: int) -> None:
    """A block describes a column's gaps. Placing edges by them is a short loop for one thread."""
    column = int64(cuda.blockIdx.x)
    values, my_gaps = columns[column * n_values :][:n_values], gaps[column * n_values :]
    n = count_usable(values)
    for i in range(int64(cuda.threadIdx.x), n - 1, int64(cuda.blockDim.x)):
        my_gaps[i] = describe_gap(values, n, i)
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        place_edges(values, n, my_gaps, edges[column * n_edges :][:n_edges])


def encode(table: Array, width: int, edges: Array, n_edges: int, codes: Array, flags: Array) -> None:
    for i in range(thread_number(), len(table), thread_count()):
        value = table[uint64(i)]
        codes[uint64(i)] = bin_of(value, edges, int64(uint64(i) % uint64(width)) * n_edges, n_edges)
        if not abs(value) < math.inf:
            flags[SAW_INFINITE if value == value else SAW_MISSING] = 1
