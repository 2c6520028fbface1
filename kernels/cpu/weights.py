"""HUM and the top-1/C selection on the CPU."""

import numpy as np

from mlwgpu.kernels.cpu.compile import kernel
from mlwgpu.kernels.cpu.threads import run_spans, spans
from mlwgpu.kernels.layout import Array, int32, int64
from mlwgpu.kernels.weight_rules import SHARE_BITS, Tuples, count_cheapest, pick_tuple, weighted_share


@kernel
def count_wins(tuples: Tuples, n_orders: int, first: int, last: int) -> Array:
    members, wins = np.empty(len(tuples.class_starts) - 1, np.int64), np.zeros(n_orders + 1, np.int64)
    for number in range(first, last):
        pick_tuple(tuples, number, members)
        wins[count_cheapest(tuples, members, n_orders)] += 1
    return wins


@kernel
def sum_top_shares(vectors: Array, alphas: Array, n_top: int) -> int:
    """Finds each sample's `n_top`-th largest share bit by bit, as the GPU does."""
    n_samples, n_forests, length = vectors.shape
    shares, total = np.empty(n_forests * length, np.int32), int64(0)
    for sample in range(n_samples):
        for forest in range(n_forests):
            for i in range(length):
                shares[forest * length + i] = weighted_share(vectors[sample, forest, i], alphas[forest])
        least = int32(0)
        for bit in range(SHARE_BITS, -1, -1):
            trial, count = int32(least | 1 << bit), int32(0)
            for i in range(len(shares)):
                count = int32(count + (shares[i] >= trial))
            least = trial if count >= n_top else least
        total += n_top * least
        for i in range(len(shares)):
            total += max(shares[i] - least, 0)
    return total


def hum_wins(tuples: Tuples, n_orders: int, n_threads: int) -> Array:
    """Entry k counts the tuples whose true permutation is one of k cheapest."""
    pieces = spans(tuples.n_tuples, 3 * n_orders, n_threads)
    return np.sum(run_spans(lambda *span: count_wins(tuples, n_orders, *span), pieces, n_threads), axis=0)


def top_sum(vectors: Array, alphas: Array, n_top: int, n_threads: int) -> int:
    """Over all samples, the sum of each one's `n_top` largest α-weighted shares. `vectors` is samples by forests."""
    pieces = spans(len(vectors), 8 * vectors[0].size, n_threads)
    return sum(run_spans(lambda first, last: sum_top_shares(vectors[first:last], alphas, n_top), pieces, n_threads))
