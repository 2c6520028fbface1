"""Where a column's bin edges lie, and which bin a value is in. Both compilers compile these functions."""

import math

from mlwgpu.kernels.layout import BINS, MISSING, Array, float32, float64, int64, uint64

SPARE_PAIRS, WIDE_GAP = 8, 8  # of edges, for gaps this many times the mean
GAP_BITS = 21
COUNTED, DISTINCT = 1 << GAP_BITS, 2 << GAP_BITS  # flags above a gap's mass
VALUE_MASS = 1 << 32
SAW_MISSING, SAW_INFINITE = 0, 1  # the flags that encoding raises


def count_usable(values: Array) -> int:
    """Of sorted values, NaN last: how many are finite, or 0 if they span no range."""
    low, high = int64(0), int64(len(values))
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < math.inf else (low, middle)
    return low if low > 1 and -math.inf < values[0] < values[low - 1] else int64(0)


def gap_share(values: Array, n: int, i: int) -> float:
    return (float64(values[uint64(i + 1)]) - float64(values[uint64(i)])) / (float64(values[n - 1]) - float64(values[0]))


def describe_gap(values: Array, n: int, i: int) -> int:
    """The root of the gap above value `i`, which draws edges into long tails and between clusters, and two flags.

    A repeated value is COUNTED for at most one bin's worth, so that a column of zeros keeps its bins for the rest.
    """
    crowd = n // MISSING + 1
    counted = i < crowd or values[uint64(i - crowd)] != values[uint64(i)]
    mass = int64(math.sqrt(float32(gap_share(values, n, i))) * float32(COUNTED >> 1))
    return mass | COUNTED * int64(counted) | DISTINCT * int64(values[uint64(i)] != values[uint64(i + 1)])


def spare_edges(values: Array, n: int, i: int, n_gaps: int, n_pairs: int) -> int:
    """A gap far wider than the rest gets more edges, so that midway in bins is near midway in values there."""
    share = gap_share(values, n, i)
    return 2 * int64(share * float64(n_pairs)) if share * float64(n_gaps) > WIDE_GAP else int64(0)


def fill_gap(edges: Array, first: int, count: int, low: float, high: float) -> None:
    """Evenly spaced edges. The products are exact, so fusing one with the sum changes nothing."""
    edge = low
    for nth in range(1, count + 1):
        even = float32((float64(low) * float64(count + 1 - nth) + float64(high) * float64(nth)) / float64(count + 1))
        edge = edges[first + nth - 1] = even if even < high else edge


def place_edges(values: Array, n: int, gaps: Array, edges: Array) -> None:
    """Few values get a bin each. Otherwise three quarters of the edges follow the values, and a quarter the gaps."""
    n_gaps = n_counted = gap_total = n_spare = n_edges = mass = int64(0)
    for i in range(n - 1):
        gap = int64(gaps[uint64(i)])
        n_gaps, n_counted = n_gaps + int64(gap >= DISTINCT), n_counted + int64(gap & COUNTED > 0)
        gap_total += gap & COUNTED - 1
        if gap & COUNTED - 1 > COUNTED >> 3:  # a narrower gap gets none
            n_spare += spare_edges(values, n, i, int64(BINS), int64(SPARE_PAIRS))
    room = min(len(edges), MISSING) - 1 - n_gaps
    n_pairs = min(room >> 1, SPARE_PAIRS) if room >= 0 else int64(SPARE_PAIRS)
    gap_worth = n_counted * VALUE_MASS // max(3 * gap_total, 1)
    bin_mass = (n_counted * VALUE_MASS + gap_total * gap_worth) // (MISSING - n_spare) + 1
    for i in range(n - 1):
        gap = int64(gaps[uint64(i)])
        mass += (gap & COUNTED) * (VALUE_MASS // COUNTED) + (gap & COUNTED - 1) * gap_worth
        if gap >= DISTINCT and (room >= 0 or mass >= bin_mass):
            count = 1 + (spare_edges(values, n, i, n_gaps, n_pairs) if gap & COUNTED - 1 > COUNTED >> 3 else 0)
            fill_gap(edges, n_edges, count, values[uint64(i)], values[uint64(i + 1)])
            n_edges, mass = n_edges + count, min(mass - bin_mass, bin_mass - 1)
    for i in range(n_edges, len(edges)):
        edges[i] = math.inf


def bin_of(value: float, edges: Array, first: int, n_edges: int) -> int:
    """How many edges lie below the value. `n_edges` is a power of two, and the last edge is infinite."""
    at, step = uint64(first), uint64(n_edges >> 1)
    while step > 0:
        at += step * uint64(edges[at + step - uint64(1)] < value)
        step >>= uint64(1)
    return int64(at) - first if value == value else int64(MISSING)
