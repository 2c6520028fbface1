"""Binning on the GPU. Tables are C-contiguous float32, and `edges` has a row for each column."""

import cupy

from mlwgpu.kernels.cuda.launch import WARP, Kernel, blocks_for, resident_warps
from mlwgpu.kernels.layout import Array

THREADS = 256


def column_range(table: Array) -> Array:
    n_rows, width = table.shape
    lows, highs = cupy.empty((2, min(n_rows, blocks_for(8 * resident_warps(), width)), width), cupy.float32)
    Kernel("binning.stripe_ranges")(blocks_for(lows.size, THREADS), THREADS, table, lows, highs)
    return cupy.stack([lows.min(axis=0), highs.max(axis=0)])


def transposed(table: Array, n_threads: int) -> Array:
    return table.T.copy()


def find_edges(table: Array, edges: Array, n_threads: int) -> None:
    columns = transposed(table, n_threads)
    columns.sort(axis=1)
    n_values, gaps = columns.shape[1], cupy.empty(columns.size, cupy.int32)
    threads = WARP * min(blocks_for(n_values, 512), 32)
    Kernel("binning.place_all_edges")(len(columns), threads, columns, n_values, gaps, edges, edges.shape[1])


def encode(table: Array, edges: Array, codes: Array, flags: Array, n_threads: int) -> None:
    blocks = min(blocks_for(table.size, THREADS), resident_warps())
    Kernel("binning.encode")(blocks, THREADS, table, table.shape[1], edges, edges.shape[1], codes, flags)
