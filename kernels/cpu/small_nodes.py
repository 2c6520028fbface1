"""The best cut of one feature in a small node: sort the rows, then move them to the left one by one."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.workspace import BLOCK, RANKED, Workspace, add_row, fill
from mlwgpu.kernels.layout import BINS, GINI, SQUARED_ERROR, Data, Rule, code_at, float64, int64, uint64
from mlwgpu.kernels.rules import (
    class_score,
    cut_score,
    first_output,
    integer_mean,
    n_addends,
    random_cut,
    target_score,
)

SLACK = 1 - 1e-9  # an estimate within this of the best is scored exactly, so its rounding never matters


@intrinsic
def count_below(typing_context: Any, keys: Any, key: Any) -> Any:
    """How many of the RANKED keys are less than `key`. Numba does not turn so short a loop into vector code."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(16), RANKED)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        loaded = builder.load(builder.bitcast(data, vector.as_pointer()), align=2)
        first = builder.insert_element(vector(None), args[1], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), RANKED)(None))
        lower = builder.bitcast(builder.icmp_signed("<", loaded, repeated), ir.IntType(RANKED))
        return builder.zext(builder.ctpop(lower), ir.IntType(64))

    return types.uint64(keys, types.int16), generate


@step
def sort_by_rank(data: Data, work: Workspace, size: int, tap: int, flip: int) -> None:
    offset = uint64(tap * data.tap_step)
    for i in range(size):
        work.keys[i] = code_at(data, work.cells[i] + offset, flip) * RANKED + i
    for i in range(size):
        work.order[count_below(work.keys, work.keys[i])] = (int64(work.keys[i]) // RANKED) << 16 | i


@step
def sort_by_counts(data: Data, work: Workspace, size: int, tap: int, flip: int) -> None:
    offset, n_words = uint64(tap * data.tap_step), int64(data.top_codes[tap]) // 4 + 1
    fill(work.count_words, 0, BINS // 4, 0)
    for i in range(size):
        code = code_at(data, work.cells[i] + offset, flip)
        work.codes[i] = code
        work.counts[uint64(code)] += 1
    before, every_count = uint64(0), uint64(0x0001_0001_0001_0001)
    for i in range(n_words):  # one product sums four counts
        running = work.count_words[i] * every_count
        work.count_words[i] = (running << uint64(16)) + before * every_count
        before += running >> uint64(48)
    for i in range(size):
        code = work.codes[i]
        work.order[work.counts[code]] = int64(code) << 16 | i
        work.counts[code] += 1


@step
def may_cut_after(rule: Rule, work: Workspace, size: int, i: int) -> bool:
    return work.order[i] >> 16 != work.order[i + 1] >> 16 and min(i + 1, size - i - 1) >= rule.min_leaf


@step
def sweep_gini(data: Data, rule: Rule, work: Workspace, size: int, n_channels: int, best: float) -> tuple[float, int]:
    """A row changes only its own class's term, so a step costs the same for any number of classes."""
    left = left_terms = weight = right_terms = cut = int64(0)
    for channel in range(first_output(rule), n_channels):
        total = work.sums[uint64(n_channels + channel)]
        work.sums[uint64(channel)] = 0
        weight, right_terms = weight + total, right_terms + total * total
    classes_at, bound = uint64((n_addends(rule) - 1) * BLOCK), max(best, 0.0) * SLACK
    for i in range(size - 1):
        at = classes_at + uint64(work.order[i] & 0xFFFF)
        channel, amount = uint64(work.channels[at]), work.amounts[at]
        before = work.sums[channel]
        work.sums[channel] = before + amount
        growth = amount * (2 * before + amount)
        left, left_terms = left + amount, left_terms + growth
        right_terms += growth - 2 * amount * work.sums[uint64(n_channels) + channel]
        on_left, on_right = float64(left), float64(weight - left)
        promising = float64(left_terms) * on_right + float64(right_terms) * on_left > bound * on_left * on_right
        if promising & (work.order[i] ^ work.order[i + 1] > 0xFFFF) and may_cut_after(rule, work, size, i):
            score = class_score(data, rule, left_terms, left, right_terms, weight - left)
            if score > best:
                best, bound, cut = score, score * SLACK, int64(work.order[i] >> 16)
    return best, cut


@step
def sweep_one_target(rule: Rule, work: Workspace, size: int, n_channels: int, best: float) -> tuple[float, int]:
    weight, total = work.sums[2 * n_channels - 2], work.sums[2 * n_channels - 1]
    mean, weights_at = integer_mean(total, weight), uint64((n_channels - 2) * BLOCK)
    left = left_sum = cut = int64(0)
    for i in range(size - 1):
        at = weights_at + uint64(work.order[i] & 0xFFFF)
        left, left_sum = left + work.amounts[at], left_sum + work.amounts[at + uint64(BLOCK)]
        score = target_score(left_sum, total, mean, left, weight - left)
        if (score > best) & (work.order[i] ^ work.order[i + 1] > 0xFFFF) and may_cut_after(rule, work, size, i):
            best, cut = score, int64(work.order[i] >> 16)
    return best, cut


@step
def sweep_any(data: Data, rule: Rule, work: Workspace, size: int, n_channels: int, best: float) -> tuple[float, int]:
    fill(work.sums, 0, n_channels, 0)
    cut = int64(0)
    for i in range(size - 1):
        add_row(rule, work, int64(work.order[i] & 0xFFFF), int64(0))
        if may_cut_after(rule, work, size, i):
            score = cut_score(data, rule, work.sums, (int64(0), n_channels, int64(1)), n_channels)
            if score > best:
                best, cut = score, int64(work.order[i] >> 16)
    return best, cut


@step
def sweep(data: Data, rule: Rule, work: Workspace, size: int, n_channels: int, best: float) -> tuple[float, int]:
    """The score and cut that beat `best`, if any do."""
    if work.order[0] >> 16 == work.order[size - 1] >> 16:
        return best, int64(0)
    if rule.criterion == GINI:
        return sweep_gini(data, rule, work, size, n_channels, best)
    if rule.criterion == SQUARED_ERROR and rule.n_outputs == 1:
        return sweep_one_target(rule, work, size, n_channels, best)
    return sweep_any(data, rule, work, size, n_channels, best)


@step
def draw_cut(data: Data, work: Workspace, size: int, key: int, trial: tuple[int, int, int]) -> int:
    """A random cut for a (number, tap, flip), or -1 if the feature is constant. Leaves the codes in `work.codes`."""
    number, tap, flip = trial
    low, high, offset = int64(BINS), int64(0), uint64(tap * data.tap_step)
    for i in range(size):
        code = code_at(data, work.cells[i] + offset, flip)
        work.codes[i], low, high = code, min(low, code), max(high, code)
    return random_cut(key, number, low, high) if low < high else int64(-1)


@step
def score_drawn_cut(data: Data, rule: Rule, work: Workspace, size: int, n_channels: int, cut: int) -> float:
    fill(work.sums, 0, n_channels, 0)
    for nth in range(n_addends(rule)):
        first = uint64(nth * BLOCK)
        if rule.criterion == SQUARED_ERROR:  # every row adds to the same channel
            total = int64(0)
            for i in range(size):
                total += work.amounts[first + uint64(i)] & -int64(work.codes[i] <= cut)
            work.sums[nth] = total
        else:
            for i in range(size):
                work.sums[work.channels[first + uint64(i)]] += work.amounts[first + uint64(i)] * (work.codes[i] <= cut)
    return cut_score(data, rule, work.sums, (int64(0), n_channels, int64(1)), n_channels)
