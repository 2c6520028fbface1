"""The best cut of a few features in a large node, from their histograms. Best Gini cuts are in `gini_bins`."""

import math

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.workspace import BLOCK, SLACK, Workspace, fill, unpack
from mlwgpu.kernels.layout import (
    BINS,
    SQUARED_ERROR,
    Array,
    Data,
    Rule,
    code_at,
    int64,
    uint64,
)
from mlwgpu.kernels.rules import (
    NO_SCORE,
    cut_score,
    first_output,
    integer_mean,
    n_addends,
    random_cut,
    target_score,
    trial_flip,
    trial_tap,
)


@step
def fill_histograms(
    data: Data, rule: Rule, work: Workspace, rows: Array, key: int, trials: tuple[int, int], n_channels: int
) -> None:
    """One pass over the rows serves all the trials from `trials[0]` up to `trials[1]`."""
    first, stop = trials
    for trial in range(first, stop):
        n_bins = int64(data.top_codes[trial_tap(rule, key, trial)]) + 1
        for channel in range(n_channels):
            fill(work.histograms, ((trial - first) * n_channels + channel) * BINS, n_bins, 0)
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        unpack(data, rule, work, block)
        for trial in range(first, stop):
            offset, flip = uint64(trial_tap(rule, key, trial) * data.tap_step), trial_flip(rule, key, trial)
            histogram = work.histograms[(trial - first) * n_channels * BINS :]
            if rule.criterion == SQUARED_ERROR and n_channels == 2:  # a weight and one target, in one pass
                sums, amounts = histogram[BINS:], work.amounts[work.stride :]
                for i in range(len(block)):
                    at = uint64(code_at(data, work.cells[i] + offset, flip))
                    histogram[at] += work.amounts[i]
                    sums[at] += amounts[i]
                continue
            for nth in range(n_addends(rule)):
                channels, amounts = work.channels[nth * work.stride :], work.amounts[nth * work.stride :]
                for i in range(len(block)):
                    code = code_at(data, work.cells[i] + offset, flip)
                    histogram[uint64(channels[i] * BINS + code)] += amounts[i]


@step
def accumulate(histogram: Array, n_channels: int, top: int) -> None:
    for channel in range(n_channels):
        bins, total = histogram[channel * BINS :], int64(0)
        for code in range(top + 1):
            total += bins[code]
            bins[code] = total


@step
def estimate_targets(rule: Rule, work: Workspace, histogram: Array, n_channels: int, top: int) -> None:
    fill(work.estimates, 0, top, 0)
    lefts = histogram[(first_output(rule) - 1) * BINS :]
    for channel in range(first_output(rule), n_channels):
        bins, weight = histogram[channel * BINS :], lefts[top]
        total = bins[top]
        mean = integer_mean(total, weight)
        for code in range(top):
            if 0 < lefts[code] < weight:
                work.estimates[code] += target_score(bins[code], total, mean, lefts[code], weight - lefts[code])


@step
def best_cut(
    data: Data, rule: Rule, work: Workspace, histogram: Array, n_channels: int, top: int, best: float
) -> tuple[float, int]:
    """The score and cut that beat `best`, if any do. Only bins whose estimate comes close are scored."""
    if rule.criterion != SQUARED_ERROR:
        for code in range(top):
            work.estimates[code] = math.inf
    else:
        estimate_targets(rule, work, histogram, n_channels, top)
    highest, cut = int64(0), int64(0)
    for code in range(top):  # such floats are in the order of their bits, and integers make vector code
        highest = max(highest, work.estimate_bits[code])
    work.estimate_bits[top] = highest
    all_allowed = rule.min_leaf == rule.min_weight == 1 and rule.criterion == SQUARED_ERROR
    bound = max(best, work.estimates[top] if all_allowed else best) * SLACK
    for code in range(top if work.estimates[top] >= bound else 0):
        if work.estimates[code] >= bound:
            score = cut_score(data, rule, histogram, (code, top, int64(BINS)), n_channels)
            if score > best:
                best, bound, cut = score, max(bound, score * SLACK), code
    return best, cut


@step
def drawn_cut(
    data: Data, rule: Rule, histogram: Array, n_channels: int, top: int, key: int, trial: int
) -> tuple[float, int]:
    low, high = top, int64(0)
    for channel in range(first_output(rule) or n_channels):  # those that only grow with each row
        bins = histogram[channel * BINS :]
        for code in range(top + 1):
            low = min(low, code if bins[code] > 0 else top)
            high = max(high, code + 1 if bins[code] < bins[top] else 0)
    if low >= high:
        return NO_SCORE, int64(0)
    cut = random_cut(key, trial, low, high)
    return cut_score(data, rule, histogram, (cut, top, int64(BINS)), n_channels), cut
