"""Which feature splits a node, and where."""

from mlwgpu.kernels.cpu.compile import detour, step, trunk
from mlwgpu.kernels.cpu.gini_bins import search_by_bins
from mlwgpu.kernels.cpu.gini_rows import is_light, search_by_rows
from mlwgpu.kernels.cpu.large_nodes import accumulate, best_cut, drawn_cut, fill_histograms
from mlwgpu.kernels.cpu.small_nodes import best_small_cut, score_drawn_cut, start_sweep
from mlwgpu.kernels.cpu.vectors import stay_rolled
from mlwgpu.kernels.cpu.workspace import (
    BLOCK,
    RANKED,
    SORTED,
    Found,
    Workspace,
    add_rows,
    fill,
    is_unbeatable,
    name_channels,
    number_channels,
    read_ahead,
    unpack,
)
from mlwgpu.kernels.layout import BINS, GINI, Array, Data, Rule, code_at, int64, row_cell, uint64
from mlwgpu.kernels.rules import NO_SCORE, random_cut, tap_at, trial_flip, trial_tap

BY_ROWS, BY_BINS, SMALL, LARGE = range(4)


@step
def next_varying(data: Data, rule: Rule, rows: Array, key: int, first_attempt: int) -> int:
    """The next attempt whose feature is not constant in the node; `n_features` if there is none."""
    for attempt in range(first_attempt, rule.n_features):
        offset = tap_at(rule, key, attempt) * data.tap_step
        first = code_at(data, row_cell(data, rows[0]) + offset, int64(0))
        for row in rows:
            if code_at(data, row_cell(data, row) + offset, int64(0)) != first:
                return attempt
    return rule.n_features


@step
def search_small(
    data: Data, rule: Rule, work: Workspace, rows: Array, key: int, trials: tuple[int, int], node: tuple[int, int]
) -> Found:
    """`node` is its channels, and how many other rows it has. Those have the code 0, and have been marked."""
    size, (n_channels, n_others), best, winner, winning_cut = len(rows), node, NO_SCORE, int64(0), int64(0)
    if n_others == 0:
        name_channels(data, rule, work, rows, n_channels)
    unpack(data, rule, work, rows)
    fill(work.sums, 2 * n_channels, n_channels, 0)
    add_rows(rule, work, size, 2 * n_channels)
    for channel in range(n_channels, 2 * n_channels if n_others == 0 else 0):
        work.sums[uint64(channel)] = work.sums[uint64(channel + n_channels)]
    fill(work.keys, 0, RANKED, 0x7FFF)
    sweep = start_sweep(rule, work, size, n_others, n_channels)
    for trial in range(trials[0], trials[1]):
        tap, flip = trial_tap(rule, key, trial), trial_flip(rule, key, trial)
        if trial & rule.two_ways and gather_codes(data, work, rows, tap, flip)[0] > 0:
            continue  # no value is missing, so this is the last trial again
        if rule.random_cuts:
            low, high = gather_codes(data, work, rows, tap, flip)
            cut = random_cut(key, trial, low, high)
            score = score_drawn_cut(data, rule, work, size, n_channels, cut) if low < high else NO_SCORE
        else:
            score, cut = best_small_cut(data, rule, work, sweep, tap, flip, best)
        if score > best:
            best, winner, winning_cut = score, trial, cut
            if is_unbeatable(rule, size, sweep.weight, best):
                break
    return best, winner, winning_cut


@detour
def search_large(
    data: Data, rule: Rule, work: Workspace, rows: Array, key: int, trials: tuple[int, int], n_channels: int
) -> Found:
    best, winner, winning_cut = NO_SCORE, int64(0), int64(0)
    name_channels(data, rule, work, rows, n_channels)
    group = len(work.histograms) // (n_channels * BINS)
    for first in range(trials[0], trials[1], group):
        stop = min(first + group, trials[1])
        fill_histograms(data, rule, work, rows, key, (first, stop), n_channels)
        for trial in range(first, stop):
            histogram = work.histograms[(trial - first) * n_channels * BINS :]
            top = int64(data.top_codes[trial_tap(rule, key, trial)])
            accumulate(histogram, n_channels, top)
            if rule.random_cuts:
                score, cut = drawn_cut(data, rule, histogram, n_channels, top, key, trial)
            else:
                score, cut = best_cut(data, rule, work, histogram, n_channels, top, best)
            if score > best:
                best, winner, winning_cut = score, trial, cut
    return best, winner, winning_cut


@step
def gather_codes(data: Data, work: Workspace, rows: Array, tap: int, flip: int) -> tuple[int, int]:
    """Leaves the rows' codes in `work.codes`, and returns the lowest and the highest."""
    low, high, offset = int64(BINS), int64(0), tap * data.tap_step
    for i in range(len(rows)):
        stay_rolled()
        if len(rows) > BLOCK:  # a smaller node's parent has left it in cache
            read_ahead(data, rows, i, offset)
        code = code_at(data, row_cell(data, rows[i]) + offset, flip)
        work.codes[i], low, high = code, min(low, code), max(high, code)
    return low, high


@step
def quickest_method(rule: Rule, work: Workspace, size: int, n_channels: int) -> int:
    """All find the same cut. The costs are roughly the cycles that one feature takes."""
    if rule.random_cuts:
        return SMALL if size <= BLOCK else LARGE
    if rule.criterion != GINI:
        return SMALL if size <= min(BLOCK, work.mean_bins * (n_channels + 2) // 7 + 8) else LARGE
    by_bins = (work.mean_bins + 30) * n_channels + work.mean_bins
    by_rows = size * (size + 8 * n_channels) // 32 if is_light(rule, work, size, n_channels) else by_bins
    if size <= SORTED and 16 * size < min(by_rows, by_bins):
        return SMALL
    return BY_ROWS if by_rows < by_bins else BY_BINS


@trunk
def scored_split(data: Data, rule: Rule, work: Workspace, rows: Array, key: int) -> tuple[int, int, int]:
    """The (tap, flip, cut) that is best of the first tries, or else the first possible; the cut is -1 if none is."""
    n_channels = number_channels(data, rule, work, rows)
    method = quickest_method(rule, work, len(rows), n_channels)
    attempt, stop = int64(0), rule.n_tries
    while attempt < rule.n_features:
        trials = (attempt << rule.two_ways, stop << rule.two_ways)
        if method == BY_ROWS:
            score, trial, cut = search_by_rows(data, rule, work, rows, key, (attempt, stop), n_channels)
        elif method == BY_BINS:
            score, trial, cut = search_by_bins(data, rule, work, rows, key, (attempt, stop), n_channels)
        elif method == SMALL:
            score, trial, cut = search_small(data, rule, work, rows, key, trials, (n_channels, int64(0)))
        else:
            score, trial, cut = search_large(data, rule, work, rows, key, trials, n_channels)
        if score > NO_SCORE:
            tap, flip = trial_tap(rule, key, trial), trial_flip(rule, key, trial)
            gather_codes(data, work, rows, tap, flip)
            return tap, flip, cut
        attempt = next_varying(data, rule, rows, key, stop)
        stop = attempt + 1
    return int64(0), int64(0), int64(-1)


@step
def blind_split(data: Data, rule: Rule, work: Workspace, rows: Array, key: int) -> tuple[int, int, int]:
    attempt = int64(0)
    while attempt < rule.n_features:
        tap, flip = tap_at(rule, key, attempt), trial_flip(rule, key, attempt)
        low, high = gather_codes(data, work, rows, tap, flip)
        if low < high:
            return tap, flip, random_cut(key, attempt, low, high)
        attempt = next_varying(data, rule, rows, key, attempt + 1)
    return int64(0), int64(0), int64(-1)
