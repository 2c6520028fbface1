"""HUM and the top-1/C selection on the GPU."""

import cupy

from mlwgpu.kernels.cuda.launch import WARP, Kernel, blocks_for, resident_warps
from mlwgpu.kernels.layout import Array
from mlwgpu.kernels.weight_rules import Tuples

WARPS = 4


def _blocks(n_warps: int) -> int:
    return blocks_for(min(n_warps, resident_warps()), WARPS)


def hum_wins(tuples: Tuples, n_orders: int, n_threads: int) -> Array:
    wins = cupy.zeros(n_orders + 1, cupy.int64)
    Kernel("weighing.count_wins")(_blocks(blocks_for(tuples.n_tuples, WARP)), WARPS * WARP, tuples, n_orders, wins)
    return cupy.asnumpy(wins)


def top_sum(vectors: Array, alphas: Array, n_top: int, n_threads: int) -> int:
    total, kernel = cupy.zeros(1, cupy.int64), Kernel("weighing.sum_top_shares")
    kernel(_blocks(len(vectors)), WARPS * WARP, vectors, alphas, vectors.shape[2], n_top, total)
    return int(total[0])
