"""Gini cuts in a node of few, light rows: each row's code is a candidate, and a plane's sums are bytes."""

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.gini_cuts import best_candidate, channel_rows
from mlwgpu.kernels.cpu.vectors import (
    BYTE_LANES,
    LANES,
    SIGN,
    lane_bits,
    load,
    load_bytes,
    repeated,
    repeated_byte,
    stay_rolled,
    store,
    where,
)
from mlwgpu.kernels.cpu.workspace import PLANE, Found, Workspace, is_unbeatable
from mlwgpu.kernels.layout import (
    BINS,
    Array,
    Data,
    Rule,
    code_at,
    int64,
    row_cell,
    row_weight,
    uint8,
    uint64,
)
from mlwgpu.kernels.rules import NO_SCORE, trial_flip, trial_tap

GROUP = 8  # codes read with no branch between them


@step
def is_light(rule: Rule, work: Workspace, size: int, n_channels: int) -> bool:
    """Whether every channel's total fits a byte. Leaves the totals in the planes."""
    work.byte_planes[BINS] = heaviest = size
    for channel in range(rule.counts_rows, n_channels):
        stay_rolled()
        total = work.class_sums[uint64(channel + 1)] - work.class_sums[uint64(channel)]
        work.byte_planes[uint64(channel * PLANE + BINS)], heaviest = total, max(heaviest, total)
    return heaviest < BINS


@step
def unpack_few(data: Data, work: Workspace, rows: Array) -> None:
    """Cells are filled up to a whole group, which `gather_candidates` reads."""
    store(work.cells, len(rows) & -LANES, repeated(uint64(row_cell(data, rows[0]))))
    for i in range(len(rows)):
        stay_rolled()
        work.cells[i], work.weights[i] = row_cell(data, rows[i]), row_weight(data, rows[i])


@step
def gather_candidates(data: Data, work: Workspace, size: int, tap: int, flip: int) -> bool:
    """The rows' codes, less SIGN. False if all are equal.

    Lanes past the rows keep older codes. Those are cuts too, but none beats the row's code just below it.
    """
    offset = uint64(tap * data.tap_step)
    for first in range(0, size, GROUP):
        stay_rolled()
        for i in range(GROUP):
            work.candidates[uint64(first + i)] = code_at(data, work.cells[uint64(first + i)] + offset, flip - SIGN)
    for first in range(0, size, LANES):
        stay_rolled()
        if lane_bits(load(work.candidates, first) != work.candidates[0]) & (1 << min(size - first, LANES)) - 1:
            return True
    return False


@step
def compare_all_rows(rule: Rule, work: Workspace, size: int, n_channels: int) -> None:
    """Every row with every other, which for few rows is quicker than a sort."""
    for place in range(0, size, BYTE_LANES):
        cuts, nothing = load_bytes(work.candidates, place), repeated_byte(uint8(0))
        for channel in range(n_channels):
            left, (first, last) = nothing, channel_rows(rule, work, size, channel)
            amounts = work.weights[BINS * (channel < rule.counts_rows) :]
            for i in range(first, last):
                stay_rolled()
                left += where(cuts < work.candidates[uint64(i)], nothing, repeated_byte(amounts[uint64(i)]))
            store(work.byte_planes, channel * PLANE + place, left)


@step
def search_by_rows(
    data: Data, rule: Rule, work: Workspace, rows: Array, key: int, attempts: tuple[int, int], n_channels: int
) -> Found:
    size, best, winner, winning_cut = len(rows), NO_SCORE, int64(0), int64(0)
    unpack_few(data, work, rows)
    weight, shape = work.class_sums[uint64(n_channels)], ((size + LANES - 1) // LANES, n_channels)
    for trial in range(attempts[0] << rule.two_ways, attempts[1] << rule.two_ways):
        if gather_candidates(data, work, size, trial_tap(rule, key, trial), trial_flip(rule, key, trial)):
            compare_all_rows(rule, work, size, n_channels)
            score, cut = best_candidate(data, rule, work, work.byte_planes, shape, work.candidates, best)
            if score > best:
                best, winner, winning_cut = score, trial, cut + SIGN
                if is_unbeatable(rule, size, weight, best):
                    break
    return best, winner, winning_cut
