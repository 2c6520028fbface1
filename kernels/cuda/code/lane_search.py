"""The search for splits when each lane holds one row, and each node a segment of the warp."""

from typing import Any, NamedTuple

from mlwgpu.kernels.cuda.code.toolkit import constructible, cuda
from mlwgpu.kernels.cuda.code.warp import (
    ALL,
    ballot,
    count,
    from_lane,
    lanes_before,
    my_lane,
    running_sum,
    segment_max,
    warp_max,
)
from mlwgpu.kernels.layout import (
    BINS,
    SQUARED_ERROR,
    Array,
    Job,
    code_at,
    float64,
    int32,
    int64,
    row_cell,
    row_label,
    row_weight,
    uint32,
)
from mlwgpu.kernels.rules import (
    FEW_CLASSES,
    NO_SCORE,
    class_score,
    class_term,
    heavy_enough,
    integer_mean,
    leaf_addend,
    random_cut,
    target_score,
    trial_flip,
    trial_tap,
)


@constructible
class Seat(NamedTuple):
    row: int
    first: int  # the lanes of my node, from first to last,
    last: int
    peers: int  # and as a mask
    key: int
    swap: Array  # a word for each thread of the block


def trade_places(swap: Array, value: int, lane: int, gives: bool) -> int:
    """Hands `value` to a lane, and returns what was handed to mine."""
    if gives:
        swap[uint32((cuda.threadIdx.x & ~31) + lane)] = value
    cuda.syncwarp()
    received = swap[uint32(cuda.threadIdx.x)]
    cuda.syncwarp()
    return received


def my_code(job: Job, seat: Seat, tap: int, flip: int) -> int:
    return int32(code_at(job.data, row_cell(job.data, seat.row) + tap * job.data.tap_step, flip))


def sort_node(seat: Seat, code: int) -> tuple[int, int]:
    """The code that is at my place once the node is sorted, and the lane that has it. Eight ballots rank a row."""
    lower, equal = uint32(0), seat.peers
    for i in range(8):
        is_set = code & (128 >> i) != 0
        unlike = uint32(ballot(is_set) ^ (uint32(ALL) if is_set else uint32(0)))
        lower = uint32(lower | equal & unlike) if is_set else lower
        equal = uint32(equal & ~unlike)
    rank = count(lower | equal & lanes_before(my_lane()))
    word = trade_places(seat.swap, int32(code << 5 | my_lane()), int32(seat.first + rank), True)
    return int32(word >> 5), int32(word & 31)


def number_classes(job: Job, seat: Seat) -> tuple[int, int]:
    """My class's number among those in my node, and the most classes that any node of the warp has."""
    label = int32(row_label(job.data, seat.row))
    if job.rule.n_outputs <= FEW_CLASSES:
        return label, int32(job.rule.n_outputs)
    kin = int64(uint32(cuda.match_any_sync(ALL, label))) & int64(seat.peers)
    before_kin = uint32((kin & -kin) - 1)
    leaders = uint32(ballot(before_kin == lanes_before(my_lane())) & seat.peers)
    return count(leaders & before_kin), warp_max(count(leaders))


def score_classes(job: Job, seat: Seat, source: int, classes: tuple[int, int], may_cut: bool) -> float:
    """Without weights, the sums of 32 rows fit in a byte, so that one running sum serves four classes."""
    data, rule = job.data, job.rule
    per_word, mask = (int32(1), uint32(ALL)) if rule.weighted else (int32(4), uint32(255))
    number, weight = from_lane(classes[0], source), from_lane(int32(row_weight(data, seat.row)), source)
    left = right = left_terms = right_terms = int64(0)
    for first in range(0, int64(classes[1]), int64(per_word)):
        mine = int32(int64(weight) << 8 * (number - first)) if first <= number < first + per_word else int32(0)
        lefts = running_sum(mine, seat.first, int32)
        rights = int32(from_lane(lefts, seat.last) - lefts)
        for byte in range(int64(per_word)):
            on_left = (int64(lefts) >> 8 * byte) & int64(mask)
            on_right = (int64(rights) >> 8 * byte) & int64(mask)
            left, left_terms = left + on_left, left_terms + class_term(data, rule, on_left)
            right, right_terms = right + on_right, right_terms + class_term(data, rule, on_right)
    may_cut &= heavy_enough(rule, left, right)
    return class_score(data, rule, left_terms, left, right_terms, right) if may_cut else float64(NO_SCORE)


def score_targets(job: Job, seat: Seat, source: int, may_cut: bool) -> float:
    row = from_lane(seat.row, source)
    left = running_sum(row_weight(job.data, row), seat.first, int32)
    weight, score = int64(from_lane(left, seat.last)), float64(0)
    may_cut &= heavy_enough(job.rule, int64(left), weight - left)
    for output in range(job.rule.n_outputs):
        left_sum = running_sum(leaf_addend(job.data, job.rule, row, output), seat.first, int64)
        total = from_lane(left_sum, seat.last)
        if may_cut:
            score += target_score(left_sum, total, integer_mean(total, weight), int64(left), weight - left)
    return score if may_cut else float64(NO_SCORE)


def draw_cut(seat: Seat, code: int, trial: int) -> int:
    low, high = -int64(segment_max(int32(-code), seat.first, seat.last)), segment_max(code, seat.first, seat.last)
    return random_cut(seat.key, trial, low, int64(high)) if low < high else int64(-1)


def score_my_cut(job: Job, seat: Seat, code: int, trial: int, classes: tuple[int, int]) -> tuple[float, int]:
    """Each lane stands for the cut behind its place in the sorted node."""
    rule, lane = job.rule, my_lane()
    sorted_code, source = sort_node(seat, code)
    cut, next_code = int64(sorted_code), from_lane(sorted_code, (lane + 1) & 31)
    may_cut = (sorted_code != next_code) & (min(lane - seat.first + 1, seat.last - lane) >= rule.min_leaf)
    if rule.random_cuts:
        cut = draw_cut(seat, code, trial)
        may_cut &= (sorted_code <= cut) & (cut < next_code)
    if rule.criterion == SQUARED_ERROR:
        return score_targets(job, seat, source, may_cut), cut
    return score_classes(job, seat, source, classes, may_cut), cut


def pick(flag: bool, value: Any, otherwise: Any) -> Any:
    """Written out in a loop, the same choice would keep its variables in local memory."""
    return value if flag else otherwise


def choose_splits(job: Job, seat: Seat, searching: bool) -> tuple[int, int]:
    """My node's (trial, cut), as `histograms.choose_split` finds it."""
    rule, best, order = job.rule, float64(NO_SCORE), int64(-1)
    classes = (int32(0), int32(0)) if rule.blind or rule.criterion == SQUARED_ERROR else number_classes(job, seat)
    for trial in range(rule.n_features << rule.two_ways):
        overtime = trial >= rule.n_tries << rule.two_ways
        if overtime and trial & rule.two_ways == 0:
            searching &= ballot(best > NO_SCORE) & seat.peers == 0
            if ballot(searching) == 0:
                break
        code = my_code(job, seat, trial_tap(rule, seat.key, trial), trial_flip(rule, seat.key, trial))
        if overtime and ballot(searching & (code != from_lane(code, seat.first))) == 0:
            continue
        if rule.blind:
            cut = draw_cut(seat, code, trial)
            score = float64(0) if cut >= 0 else float64(NO_SCORE)
        else:
            score, cut = score_my_cut(job, seat, code, trial, classes)
        improves = searching & (score > best)
        best, order = pick(improves, score, best), pick(improves, trial * BINS + cut, order)
    if rule.blind == 0:
        is_top = best == segment_max(best, seat.first, seat.last)
        order = -segment_max(-order if is_top else int64(-(1 << 62)), seat.first, seat.last)
    return max(order >> 8, 0), order & 255 if order >= 0 else int64(-1)
