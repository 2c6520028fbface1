"""What HUM and the top-1/C selection count, in integers. Both compilers compile these functions."""

from typing import NamedTuple

from mlwgpu.kernels.layout import Array, float64, int64
from mlwgpu.kernels.rules import mix

MAX_HUM_CLASSES = 6
DISTANCE_ONE = 1 << 50
TIE = DISTANCE_ONE // 10**9
SHARE_BITS = 30


class Tuples(NamedTuple):
    """One sample from each class: every such tuple, or `n_tuples` random ones if `seed` is not negative."""

    distances: Array  # samples, in class order, by classes: from a sample's vector to each class's corner
    class_starts: Array
    orders: Array  # permutations by classes, the true one first
    n_tuples: int
    seed: int


def pick_tuple(tuples: Tuples, number: int, members: Array) -> None:
    n_classes, rest = len(tuples.class_starts) - 1, int64(number)
    for label in range(n_classes):
        size = tuples.class_starts[label + 1] - tuples.class_starts[label]
        if tuples.seed >= 0:
            rest = mix(tuples.seed, number * n_classes + label)
        members[label] = (tuples.class_starts[label] + rest % size) * n_classes
        rest //= size


def order_cost(tuples: Tuples, members: Array, order: int) -> int:
    n_classes, cost = len(tuples.class_starts) - 1, int64(0)
    for label in range(n_classes):
        cost += tuples.distances[members[label] + tuples.orders[order * n_classes + label]]
    return cost


def count_cheapest(tuples: Tuples, members: Array, n_orders: int) -> int:
    """How many permutations share the lowest cost, if the true one is among them; else 0."""
    true_cost, n_tied = order_cost(tuples, members, 0), int64(1)
    for order in range(1, n_orders):
        cost = order_cost(tuples, members, order)
        if cost < true_cost - TIE:
            return int64(0)
        n_tied += int64(cost <= true_cost + TIE)
    return n_tied


def weighted_share(value: float, alpha: float) -> int:
    return int64(float64(value) * alpha * float64(1 << SHARE_BITS))
