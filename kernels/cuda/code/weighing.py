"""HUM and the top-1/C selection."""

from mlwgpu.kernels.cuda.code.toolkit import cuda
from mlwgpu.kernels.cuda.code.warp import from_lane, my_lane, running_sum, thread_count, thread_number
from mlwgpu.kernels.layout import Array, int32, int64, uint64
from mlwgpu.kernels.weight_rules import MAX_HUM_CLASSES, SHARE_BITS, Tuples, count_cheapest, pick_tuple, weighted_share


def count_wins(tuples: Tuples, n_orders: int, wins: Array) -> None:
    members, outright = cuda.local.array(MAX_HUM_CLASSES, int64), int64(0)
    for number in range(thread_number(), tuples.n_tuples, thread_count()):
        pick_tuple(tuples, number, members)
        n_cheapest = count_cheapest(tuples, members, n_orders)
        outright += int64(n_cheapest == 1)
        if n_cheapest > 1:
            cuda.atomic.add(wins, n_cheapest, int64(1))
    if outright > 0:
        cuda.atomic.add(wins, 1, outright)


def shares_from(vectors: Array, alphas: Array, length: int, sample: int, least: int) -> tuple[int, int]:
    """Of this lane's part of a sample's shares, how many reach `least`, and by how much in all."""
    n_reaching, excess = int32(0), int64(0)
    for forest in range(len(alphas)):
        first = (sample * len(alphas) + forest) * length
        for i in range(first + my_lane(), first + length, 32):
            over = weighted_share(vectors[uint64(i)], alphas[forest]) - least
            n_reaching, excess = int32(n_reaching + (over >= 0)), excess + max(over, 0)
    return n_reaching, excess


def sum_top_shares(vectors: Array, alphas: Array, length: int, n_top: int, total: Array) -> None:
    """A warp finds a sample's `n_top`-th largest share bit by bit."""
    mine = int64(0)
    for sample in range(thread_number() >> 5, len(vectors) // (len(alphas) * length), thread_count() >> 5):
        least = int64(0)
        for bit in range(SHARE_BITS, -1, -1):
            n_reaching = shares_from(vectors, alphas, length, sample, least | 1 << bit)[0]
            least |= int64(from_lane(running_sum(n_reaching, 0, int32), 31) >= n_top) << bit
        mine += shares_from(vectors, alphas, length, sample, least)[1] + (n_top * least if my_lane() == 0 else 0)
    if mine > 0:
        cuda.atomic.add(total, 0, mine)
