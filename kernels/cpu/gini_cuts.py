"""The best Gini cut among candidates, of which a vector's lanes try one each.

A channel's plane holds its weight on the left of each candidate, and at BINS its total. Floats estimate every
candidate, and only those that come close to the best are scored exactly, so their rounding never matters.
"""

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.vectors import (
    LANES,
    Lanes,
    as_floats,
    highest_lane,
    lane_bits,
    load,
    lowest_bit,
    repeated,
    stay_rolled,
    store,
    where,
    widened,
)
from mlwgpu.kernels.cpu.workspace import PLANE, Workspace
from mlwgpu.kernels.layout import (
    BINS,
    Array,
    Data,
    Rule,
    float32,
    float64,
    int32,
    int64,
    uint64,
)
from mlwgpu.kernels.rules import cut_score

ROUNDING = 2.0**-22  # four times what one operation on float32 can lose


@step
def channel_rows(rule: Rule, work: Workspace, size: int, channel: int) -> tuple[int, int]:
    """Where the rows that add to a channel begin and end."""
    if channel < rule.counts_rows:
        return int64(0), size
    return work.class_starts[uint64(channel)], work.class_starts[uint64(channel + 1)]


@step
def estimate(rule: Rule, planes: Array, place: int, n_channels: int) -> tuple[Lanes, Lanes]:
    """The scores of the candidates from `place` on, 0 where a side would be too small; and their left weights."""
    left = right = repeated(int32(0))
    left_terms = right_terms = repeated(float32(0))
    for channel in range(rule.counts_rows, n_channels):
        stay_rolled()
        on_left = widened(load(planes, channel * PLANE + place))
        on_right = repeated(int32(planes[uint64(channel * PLANE + BINS)])) - on_left
        left, left_terms = left + on_left, left_terms + as_floats(on_left) * as_floats(on_left)
        right, right_terms = right + on_right, right_terms + as_floats(on_right) * as_floats(on_right)
    score = (left_terms * as_floats(right) + right_terms * as_floats(left)) / (as_floats(left) * as_floats(right))
    if rule.counts_rows:
        n_left = widened(load(planes, place))
        allowed = (n_left > rule.min_leaf - 1) & (n_left < int64(planes[BINS]) - rule.min_leaf + 1)
        score = where(allowed, score, repeated(float32(0)))
    return where(where(left < right, left, right) > rule.min_weight - 1, score, repeated(float32(0))), left


@step
def best_candidate(
    data: Data, rule: Rule, work: Workspace, planes: Array, shape: tuple[int, int], cuts: Array, best: float
) -> tuple[float, int]:
    """The score and cut that beat `best`, if any do. `shape` is the vectors of candidates, and the channels."""
    (n_vectors, n_channels), highest, cut, scored = shape, repeated(float32(0)), int64(-BINS), int32(0)
    for nth in range(n_vectors):
        rough, left = estimate(rule, planes, nth * LANES, n_channels)
        store(work.rough, nth * LANES, rough)
        store(work.lefts, nth * LANES, left)
        highest = where(rough > highest, rough, highest)
    top, slack = float64(highest_lane(highest)), 1 - (n_channels + 8) * ROUNDING
    for nth in range(n_vectors if top > best * slack else 0):
        close = lane_bits(load(work.rough, nth * LANES) > float32(top * slack))
        while close:
            place, close = nth * LANES + lowest_bit(close), close & (close - 1)
            if work.lefts[uint64(place)] != scored:  # or it parts the rows in the same way
                code, scored = int64(cuts[uint64(place)]), work.lefts[uint64(place)]
                score = cut_score(data, rule, planes, (place, int64(BINS), int64(PLANE)), n_channels)
                if score > best or (score == best and code < cut):
                    best, cut = score, code
    return best, cut
