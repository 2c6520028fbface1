"""One thread's scratch memory, and a node's rows unpacked into it."""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.layout import BINS, SQUARED_ERROR, Array, Data, Job, Rule, int64, row_cell, row_label, uint64
from mlwgpu.kernels.rules import FEW_CLASSES, addend, first_output, most_channels, n_addends

BLOCK = 1024  # rows unpacked at a time; their codes stay in cache from one feature to the next
RANKED = 64  # rows that two vector comparisons can rank
FRAME = 5  # words of the stack for one open split
HISTOGRAM_CELLS = 1 << 15
SLACK = 1 - 1e-9  # an estimate within this of the best is scored exactly, so its rounding never matters


class Workspace(NamedTuple):
    rows: Array  # two halves: a split moves a node's rows from one to the other
    codes: Array  # of a node's rows, at one tap
    stack: Array
    cells: Array  # a block of rows unpacked: where each starts in the codes,
    channels: Array  # the channels it adds to (addends by BLOCK),
    amounts: Array  # and what it adds
    class_channels: Array
    sums: Array  # the channels of a left side, then those of the node
    histograms: Array  # trials by channels by bins
    estimates: Array  # three rows of BINS
    estimate_bits: Array  # the same memory
    keys: Array
    counts: Array
    count_words: Array  # the same memory, four counts at a time
    order: Array  # a small node's rows by rising code, as code << 16 | place in the block
    steps: Array  # in a light node: what each row adds to the packed sums, and its channel;
    packed: Array  # the sums after each sorted row,
    bins: Array  # or after each bin, and then the whole node's;
    rough: Array  # and the estimate of that cut
    mean_bins: int


def make_workspace(job: Job) -> Workspace:
    n_rows, rule = job.n_rows, job.rule
    n_channels, counts = int(most_channels(rule)), np.zeros(BINS, np.uint16)
    estimates = np.empty(3 * BINS)
    return Workspace(
        rows=np.empty(2 * n_rows, np.int64),
        codes=np.empty(n_rows, np.uint8),
        stack=np.empty(FRAME * (min(n_rows, rule.max_depth) + 1), np.int64),
        cells=np.empty(BLOCK, np.uint64),
        channels=np.empty(n_addends(rule) * BLOCK, np.uint32),
        amounts=np.empty(n_addends(rule) * BLOCK, np.int64),
        class_channels=np.arange(first_output(rule), n_channels, dtype=np.int32),
        sums=np.empty(2 * n_channels, np.int64),
        histograms=np.empty(max(HISTOGRAM_CELLS, n_channels * BINS), np.int64),
        estimates=estimates,
        estimate_bits=estimates.view(np.int64),
        keys=np.empty(RANKED, np.int16),
        counts=counts,
        count_words=counts.view(np.uint64),
        order=np.empty(BLOCK, np.uint32),
        steps=np.empty(2 * BLOCK, np.int64),
        packed=np.empty(BLOCK, np.int64),
        bins=np.empty(BINS + 1, np.uint32),
        rough=np.empty(BLOCK, np.int32),
        mean_bins=int(job.data.top_codes[:4096].mean()) + 1,
    )


@step
def fill(array: Array, first: int, count: int, value: int) -> None:
    for i in range(count):
        array[uint64(first + i)] = value


@step
def number_channels(data: Data, rule: Rule, work: Workspace, rows: Array) -> int:
    """Gives each class in the node a channel, and returns how many channels there are."""
    if rule.criterion == SQUARED_ERROR or rule.n_outputs <= FEW_CLASSES:
        return most_channels(rule)
    fill(work.class_channels, 0, rule.n_outputs, -1)
    for row in rows:
        work.class_channels[uint64(row_label(data, row))] = 0
    n_channels = first_output(rule)
    for label in range(rule.n_outputs):
        present = int64(work.class_channels[label]) + 1
        work.class_channels[label] = n_channels
        n_channels += present
    return n_channels


@step
def unpack(data: Data, rule: Rule, work: Workspace, rows: Array) -> None:
    for i in range(len(rows)):
        work.cells[i] = row_cell(data, rows[i])
    for nth in range(n_addends(rule)):
        for i in range(len(rows)):
            at = uint64(nth * BLOCK + i)
            work.channels[at], work.amounts[at] = addend(data, rule, rows[i], nth, work.class_channels)


@step
def may_cut_after(rule: Rule, work: Workspace, size: int, i: int) -> bool:
    """The i-th sorted row."""
    return work.order[uint64(i)] >> 16 != work.order[uint64(i + 1)] >> 16 and min(i + 1, size - i - 1) >= rule.min_leaf


@step
def add_row(rule: Rule, work: Workspace, i: int, sums_at: int) -> None:
    for nth in range(n_addends(rule)):
        at = uint64(nth * BLOCK + i)
        work.sums[uint64(sums_at + work.channels[at])] += work.amounts[at]
