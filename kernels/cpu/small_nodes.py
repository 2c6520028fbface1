"""The best cut of one feature in a small node, whose sorted rows move to the left one by one."""

from typing import NamedTuple

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.sorting import sort_rows
from mlwgpu.kernels.cpu.vectors import stay_rolled
from mlwgpu.kernels.cpu.workspace import SLACK, Workspace, add_row
from mlwgpu.kernels.layout import GINI, SQUARED_ERROR, Data, Rule, float64, int64, uint64
from mlwgpu.kernels.rules import (
    class_score,
    cut_score,
    first_output,
    heavy_enough,
    integer_mean,
    n_addends,
    target_score,
)

Cut = tuple[float, int]  # a score, and the last code on its left


class Sweep(NamedTuple):
    """Where a sweep starts. Rows that were not unpacked are on the left already."""

    size: int  # of the unpacked rows
    n_others: int
    n_channels: int
    weight: int  # of the node,
    left: int  # and of its left side
    left_terms: int  # Σ weight² over the classes, or the centred sum of one target
    right_terms: int


@step
def start_left(work: Workspace, n_channels: int) -> None:
    for channel in range(n_channels):
        at = uint64(n_channels + channel)
        work.sums[uint64(channel)] = work.sums[at] - work.sums[at + uint64(n_channels)]


@step
def start_sweep(rule: Rule, work: Workspace, size: int, n_others: int, n_channels: int) -> Sweep:
    """For one target, also leaves each row's weight and centred sum in `work.steps`."""
    node, unpacked = work.sums[n_channels:], work.sums[2 * n_channels :]
    weight = left = left_terms = right_terms = int64(0)
    if rule.criterion == GINI:
        for channel in range(first_output(rule), n_channels):
            total, on_right = node[uint64(channel)], unpacked[uint64(channel)]
            weight, left = weight + total, left + total - on_right
            left_terms, right_terms = left_terms + (total - on_right) ** 2, right_terms + on_right**2
    elif rule.criterion == SQUARED_ERROR and rule.n_outputs == 1:
        at = n_channels - 2
        weight, mean = node[at], integer_mean(node[at + 1], node[at])
        left, right_terms = weight - unpacked[at], unpacked[at + 1] - mean * unpacked[at]
        left_terms = node[at + 1] - mean * weight - right_terms
        weights, sums = work.amounts[at * work.stride :], work.amounts[(at + 1) * work.stride :]
        for i in range(size):
            work.steps[2 * i], work.steps[2 * i + 1] = weights[i], sums[i] - mean * weights[i]
    return Sweep(size, n_others, n_channels, weight, left, left_terms, right_terms)


@step
def may_cut_after(rule: Rule, work: Workspace, sweep: Sweep, i: int) -> bool:
    """The i-th sorted row."""
    differs = work.order[uint64(i)] >> 16 != work.order[uint64(i + 1)] >> 16
    return differs and min(sweep.n_others + i + 1, sweep.size - i - 1) >= rule.min_leaf


@step
def sweep_gini(data: Data, rule: Rule, work: Workspace, sweep: Sweep, best: float) -> Cut:
    """A row changes only its own class's term, so a step costs the same for any number of classes."""
    size, _, n_channels, weight, left, left_terms, right_terms = sweep
    classes_at, bound, cut = uint64((n_addends(rule) - 1) * work.stride), max(best, 0.0) * SLACK, int64(0)
    for i in range(size - 1):
        at = classes_at + uint64(work.order[i] & 0xFFFF)
        channel, amount = uint64(work.channels[at]), work.amounts[at]
        growth = amount * (2 * work.sums[channel] + amount)
        work.sums[channel] += amount
        left, left_terms = left + amount, left_terms + growth
        right_terms += growth - 2 * amount * work.sums[uint64(n_channels) + channel]
        on_left, on_right = float64(left), float64(weight - left)
        promising = float64(left_terms) * on_right + float64(right_terms) * on_left > bound * on_left * on_right
        if promising and may_cut_after(rule, work, sweep, i) and heavy_enough(rule, left, weight - left):
            score = class_score(data, rule, left_terms, left, right_terms, weight - left)
            if score > best:
                best, bound, cut = score, score * SLACK, int64(work.order[i] >> 16)
    return best, cut


@step
def sweep_one_target(rule: Rule, work: Workspace, sweep: Sweep, best: float) -> Cut:
    size, _, _, weight, left, left_sum, right_sum = sweep
    total, cut = left_sum + right_sum, int64(0)
    for i in range(size - 1):
        at = uint64(2 * (work.order[i] & 0xFFFF))
        left, left_sum = left + work.steps[at], left_sum + work.steps[at + uint64(1)]
        score = target_score(left_sum, total, int64(0), left, weight - left)
        if score > best and may_cut_after(rule, work, sweep, i) and heavy_enough(rule, left, weight - left):
            best, cut = score, int64(work.order[i] >> 16)
    return best, cut


@step
def sweep_any(data: Data, rule: Rule, work: Workspace, sweep: Sweep, best: float) -> Cut:
    cut = int64(0)
    for i in range(sweep.size - 1):
        add_row(rule, work, int64(work.order[i] & 0xFFFF), int64(0))
        if may_cut_after(rule, work, sweep, i):
            score = cut_score(data, rule, work.sums, (int64(0), sweep.n_channels, int64(1)), sweep.n_channels)
            if score > best:
                best, cut = score, int64(work.order[i] >> 16)
    return best, cut


@step
def best_small_cut(data: Data, rule: Rule, work: Workspace, sweep: Sweep, tap: int, flip: int, best: float) -> Cut:
    """The score and cut that beat `best`, if any do."""
    if not sort_rows(data, work, sweep.size, tap, flip):
        return best, int64(0)
    if rule.criterion == SQUARED_ERROR and rule.n_outputs == 1:
        return sweep_one_target(rule, work, sweep, best)
    start_left(work, sweep.n_channels)
    if rule.criterion == GINI:
        return sweep_gini(data, rule, work, sweep, best)
    return sweep_any(data, rule, work, sweep, best)


@step
def score_drawn_cut(data: Data, rule: Rule, work: Workspace, size: int, n_channels: int, cut: int) -> float:
    """The rows' codes are in `work.codes`."""
    start_left(work, n_channels)
    for nth in range(n_addends(rule)):
        channels, amounts = work.channels[nth * work.stride :], work.amounts[nth * work.stride :]
        if rule.criterion == SQUARED_ERROR:  # every row adds to the same channel
            total = int64(0)
            for i in range(size):
                total += amounts[i] & -int64(work.codes[i] <= cut)
            work.sums[nth] += total
        else:
            for i in range(size):
                stay_rolled()  # or it is compiled to a branch, which is a coin toss
                work.sums[channels[i]] += amounts[i] & (work.codes[i] - cut - 1) >> 8
    return cut_score(data, rule, work.sums, (int64(0), n_channels, int64(1)), n_channels)
