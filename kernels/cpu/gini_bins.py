"""Gini cuts in a larger node: each bin is a candidate."""

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.gini_cuts import best_candidate, channel_rows
from mlwgpu.kernels.cpu.vectors import (
    LANES,
    last_lane,
    load,
    repeated,
    running_sums,
    store,
)
from mlwgpu.kernels.cpu.workspace import BLOCK, MOST_TAPS, PASS, PLANE, Found, Workspace, read_ahead
from mlwgpu.kernels.layout import (
    BINS,
    MISSING,
    Array,
    Data,
    Rule,
    int32,
    int64,
    row_cell,
    row_weight,
    uint64,
)
from mlwgpu.kernels.rules import NO_SCORE, tap_at

Pass = tuple[int, int, int, int, int]  # one for each of PASS taps; a tuple stays in registers


@step
def bin_vectors(data: Data, tap: int) -> int:
    return int64(data.top_codes[uint64(tap)]) // LANES + 1


@step
def clear_bins(data: Data, rule: Rule, work: Workspace, key: int, attempts: tuple[int, int], n_channels: int) -> None:
    """Also notes the attempts' taps, and repeats the last to fill up a pass."""
    for nth in range(attempts[1] - attempts[0]):
        tap = tap_at(rule, key, attempts[0] + nth)
        store(work.taps, nth, repeated(int32(tap)))
        for plane in range(nth * n_channels, (nth + 1) * n_channels):
            for place in range(bin_vectors(data, tap)):
                store(work.planes, plane * PLANE + place * LANES, repeated(int32(0)))


@step
def offsets(taps: Array, step: int) -> Pass:
    return (
        uint64(taps[0] * step),
        uint64(taps[1] * step),
        uint64(taps[2] * step),
        uint64(taps[3] * step),
        uint64(taps[4] * step),
    )


@step
def codes_at(codes: Array, cell: int, at: Pass) -> Pass:
    return codes[cell + at[0]], codes[cell + at[1]], codes[cell + at[2]], codes[cell + at[3]], codes[cell + at[4]]


@step
def add_rows(data: Data, rows: Array, counts: bool, taps: Array, n_taps: int, planes: Array, stride: int) -> None:
    """To the bins of up to PASS taps. A row's codes are all read before any bin is written, which is twice as fast."""
    at = offsets(taps, data.tap_step)
    for i in range(len(rows)):
        read_ahead(data, rows, i, int64(at[0]))
        cell, amount = uint64(row_cell(data, rows[i])), 1 if counts else row_weight(data, rows[i])
        codes = codes_at(data.codes, cell, at)
        planes[codes[0]] += amount
        if n_taps > 1:
            planes[uint64(stride) + codes[1]] += amount
        if n_taps > 2:
            planes[uint64(2 * stride) + codes[2]] += amount
        if n_taps > 3:
            planes[uint64(3 * stride) + codes[3]] += amount
        if n_taps > 4:
            planes[uint64(4 * stride) + codes[4]] += amount


@step
def fill_bins(data: Data, rule: Rule, work: Workspace, rows: Array, n_taps: int, n_channels: int) -> None:
    for channel in range(n_channels):
        first, last = channel_rows(rule, work, len(rows), channel)
        for start in range(first, last, BLOCK):
            block = rows[start : min(start + BLOCK, last)]
            for nth in range(0, n_taps, PASS):
                planes = work.planes[(nth * n_channels + channel) * PLANE :]
                counts = channel < rule.counts_rows
                add_rows(data, block, counts, work.taps[nth:], n_taps - nth, planes, n_channels * PLANE)


@step
def accumulate(planes: Array, shape: tuple[int, int]) -> None:
    """From the sums in each bin to those up to it. `shape` is the vectors of bins, and the channels."""
    for plane in range(0, shape[1] * PLANE, PLANE):
        before = repeated(int32(0))
        for place in range(shape[0]):
            sums = running_sums(load(planes, plane + place * LANES))
            store(planes, plane + place * LANES, before + sums)
            before += last_lane(sums)
        store(planes, plane + BINS, before)


@step
def move_missing_left(planes: Array, n_channels: int) -> bool:
    """False if no value is missing."""
    moved = False
    for plane in range(0, n_channels * PLANE, PLANE):
        missing = int32(planes[plane + MISSING] - planes[plane + MISSING - 1])
        for place in range(plane, plane + BINS * (missing > 0), LANES):
            store(planes, place, load(planes, place) + missing)
        moved |= missing > 0
    return moved


@step
def search_by_bins(
    data: Data, rule: Rule, work: Workspace, rows: Array, key: int, attempts: tuple[int, int], n_channels: int
) -> Found:
    best, winner, winning_cut = NO_SCORE, int64(0), int64(0)
    group = min(len(work.planes) // (n_channels * PLANE), MOST_TAPS)
    for first in range(attempts[0], attempts[1], group):
        n_taps = min(group, attempts[1] - first)
        clear_bins(data, rule, work, key, (first, first + n_taps), n_channels)
        fill_bins(data, rule, work, rows, n_taps, n_channels)
        for nth in range(n_taps):
            planes, shape = work.planes[nth * n_channels * PLANE :], (bin_vectors(data, work.taps[nth]), n_channels)
            accumulate(planes, shape)
            for flip in range(1 + rule.two_ways):
                if flip == 0 or move_missing_left(planes, n_channels):
                    score, cut = best_candidate(data, rule, work, planes, shape, work.bin_cuts[flip:], best)
                    if score > best:
                        best, winner, winning_cut = score, (first + nth << rule.two_ways) + flip, cut
    return best, winner, winning_cut
