"""The best cut of one feature in a small node, whose sorted rows move to the left one by one."""

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.sorting import sort_rows
from mlwgpu.kernels.cpu.workspace import BLOCK, SLACK, Workspace, add_row, fill, may_cut_after
from mlwgpu.kernels.layout import BINS, GINI, SQUARED_ERROR, Data, Rule, code_at, float64, int64, uint64
from mlwgpu.kernels.rules import (
    class_score,
    cut_score,
    first_output,
    heavy_enough,
    integer_mean,
    n_addends,
    random_cut,
    target_score,
)

Cut = tuple[float, int]  # a score, and the last code on its left
Totals = tuple[int, int]  # a node's weight, and its Σ total² over the classes or its centred sum of one target


@step
def gini_totals(rule: Rule, work: Workspace, n_channels: int) -> Totals:
    weight = terms = int64(0)
    for channel in range(n_channels + first_output(rule), 2 * n_channels):
        weight, terms = weight + work.sums[uint64(channel)], terms + work.sums[uint64(channel)] ** 2
    return weight, terms


@step
def sweep_gini(data: Data, rule: Rule, work: Workspace, size: int, n_channels: int, totals: Totals, best: float) -> Cut:
    """A row changes only its own class's term, so a step costs the same for any number of classes."""
    weight, right_terms = totals
    left = left_terms = cut = int64(0)
    classes_at, bound = uint64((n_addends(rule) - 1) * BLOCK), max(best, 0.0) * SLACK
    for i in range(size - 1):
        at = classes_at + uint64(work.order[i] & 0xFFFF)
        channel, amount = uint64(work.channels[at]), work.amounts[at]
        growth = amount * (2 * work.sums[channel] + amount)
        work.sums[channel] += amount
        left, left_terms = left + amount, left_terms + growth
        right_terms += growth - 2 * amount * work.sums[uint64(n_channels) + channel]
        on_left, on_right = float64(left), float64(weight - left)
        promising = float64(left_terms) * on_right + float64(right_terms) * on_left > bound * on_left * on_right
        if promising and may_cut_after(rule, work, size, i) and heavy_enough(rule, left, weight - left):
            score = class_score(data, rule, left_terms, left, right_terms, weight - left)
            if score > best:
                best, bound, cut = score, score * SLACK, int64(work.order[i] >> 16)
    return best, cut


@step
def target_totals(work: Workspace, size: int, n_channels: int) -> Totals:
    """For one target: the node's weight and centred sum. Leaves each row's own two in `work.steps`."""
    weight, total = work.sums[2 * n_channels - 2], work.sums[2 * n_channels - 1]
    mean, weights_at = integer_mean(total, weight), uint64((n_channels - 2) * BLOCK)
    for i in range(size):
        mine = work.amounts[weights_at + uint64(i)]
        work.steps[2 * i], work.steps[2 * i + 1] = mine, work.amounts[weights_at + uint64(BLOCK + i)] - mean * mine
    return weight, total - mean * weight


@step
def node_totals(rule: Rule, work: Workspace, size: int, n_channels: int) -> Totals:
    if rule.criterion == GINI:
        return gini_totals(rule, work, n_channels)
    if rule.criterion == SQUARED_ERROR and rule.n_outputs == 1:
        return target_totals(work, size, n_channels)
    return int64(0), int64(0)


@step
def sweep_one_target(rule: Rule, work: Workspace, size: int, totals: Totals, best: float) -> Cut:
    weight, total = totals
    left = left_sum = cut = int64(0)
    for i in range(size - 1):
        at = uint64(2 * (work.order[i] & 0xFFFF))
        left, left_sum = left + work.steps[at], left_sum + work.steps[at + uint64(1)]
        score = target_score(left_sum, total, int64(0), left, weight - left)
        if score > best and may_cut_after(rule, work, size, i) and heavy_enough(rule, left, weight - left):
            best, cut = score, int64(work.order[i] >> 16)
    return best, cut


@step
def sweep_any(data: Data, rule: Rule, work: Workspace, size: int, n_channels: int, best: float) -> Cut:
    cut = int64(0)
    for i in range(size - 1):
        add_row(rule, work, int64(work.order[i] & 0xFFFF), int64(0))
        if may_cut_after(rule, work, size, i):
            score = cut_score(data, rule, work.sums, (int64(0), n_channels, int64(1)), n_channels)
            if score > best:
                best, cut = score, int64(work.order[i] >> 16)
    return best, cut


@step
def best_small_cut(
    data: Data,
    rule: Rule,
    work: Workspace,
    node: tuple[int, int],
    totals: Totals,
    feature: tuple[int, int],
    best: float,
) -> Cut:
    """The score and cut that beat `best`, if any do. `node` is its size and channels, and `feature` a tap and flip."""
    (size, n_channels), (tap, flip) = node, feature
    if not sort_rows(data, work, size, tap, flip):
        return best, int64(0)
    if rule.criterion == SQUARED_ERROR and rule.n_outputs == 1:
        return sweep_one_target(rule, work, size, totals, best)
    fill(work.sums, 0, n_channels, 0)
    if rule.criterion == GINI:
        return sweep_gini(data, rule, work, size, n_channels, totals, best)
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
