"""Where a column's bin edges lie, and which bin a value is in. Both compilers compile these functions."""

import math

from mlwgpu.kernels.layout import BINS, MISSING, Array, float32, float64, int64, uint64

SPARE_PAIRS, WIDE_GAP = 8, 8  # of edges, for gaps this many times the mean
UNIT = 1 << 12  # the mass of one value
SAW_MISSING, SAW_INFINITE = 0, 1  # the flags that encoding raises


def crowd_mass(values: Array, i: int, crowd: int) -> int:
    """A repeated value counts no more than `crowd` times: a column of mostly zeros keeps its bins for the rest."""
    return int64(UNIT) if i < crowd or values[i - crowd] != values[i] else int64(0)


def gap_mass(values: Array, i: int, per_span: float) -> int:
    """The root of the gap above value `i`. It draws edges into long tails and between clusters."""
    return int64(math.sqrt(float32((float64(values[i + 1]) - float64(values[i])) * per_span)) * float32(1 << 20))


def spare_edges(values: Array, i: int, per_span: float, n_gaps: int, n_pairs: int) -> int:
    """A gap far wider than the rest gets more edges, so that midway in bins is near midway in values there."""
    share = (float64(values[i + 1]) - float64(values[i])) * per_span
    return 2 * int64(share * float64(n_pairs)) if share * float64(n_gaps) > WIDE_GAP else int64(0)


def fill_gap(edges: Array, first: int, count: int, low: float, high: float) -> None:
    """Evenly spaced edges. The products are exact, so fusing one with the sum changes nothing."""
    edge = low
    for nth in range(1, count + 1):
        even = float32((float64(low) * float64(count + 1 - nth) + float64(high) * float64(nth)) / float64(count + 1))
        edge = edges[first + nth - 1] = even if even < high else edge


def place_edges(values: Array, edges: Array) -> None:
    """From sorted `values`, NaN last. Few values get a bin each; else a quarter of the edges follow the gaps."""
    n = int64(len(values))
    while n > 0 and not values[n - 1] < math.inf:
        n -= 1
    n_edges = int64(0)
    if n > 1 and -math.inf < values[0] < values[n - 1]:
        crowd, per_span = n // MISSING + 1, 1 / (float64(values[n - 1]) - float64(values[0]))
        n_gaps = crowds = gaps = n_spare = int64(0)
        for i in range(n - 1):
            n_gaps += int64(values[i] != values[i + 1])
            crowds += crowd_mass(values, i, crowd)
            gaps += gap_mass(values, i, per_span)
            n_spare += spare_edges(values, i, per_span, int64(BINS), int64(SPARE_PAIRS))
        room = min(len(edges), MISSING) - 1 - n_gaps
        n_pairs = min(room >> 1, SPARE_PAIRS) if room >= 0 else int64(SPARE_PAIRS)
        gap_share = (crowds << 20) // (3 * gaps)
        bin_mass = ((crowds << 20) + gaps * gap_share) // (MISSING - n_spare) + 1
        mass = int64(0)
        for i in range(n - 1):
            mass += (crowd_mass(values, i, crowd) << 20) + gap_mass(values, i, per_span) * gap_share
            if values[i] != values[i + 1] and (room >= 0 or mass >= bin_mass):
                count = 1 + spare_edges(values, i, per_span, n_gaps, n_pairs)
                fill_gap(edges, n_edges, count, values[i], values[i + 1])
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
