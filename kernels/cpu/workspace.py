"""One thread's scratch memory, and a node's rows unpacked into it."""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.lists import Lists
from mlwgpu.kernels.cpu.vectors import BYTE_LANES, LANES, prefetch, stay_rolled
from mlwgpu.kernels.layout import (
    BINS,
    GINI,
    SQUARED_ERROR,
    Array,
    Data,
    Job,
    Rule,
    int64,
    row_cell,
    row_label,
    row_weight,
    uint64,
)
from mlwgpu.kernels.rules import addend, first_output, most_channels, n_addends

BLOCK = 1024  # rows unpacked at a time; their codes stay in cache from one feature to the next
SORTED = 8200  # the most rows that are unpacked to be sorted
RANKED = 4 * LANES  # rows that are sorted by comparing each with all
PLANE = BINS + BYTE_LANES  # of one channel: its sum on the left of each candidate cut, then its total
PASS = 5  # taps whose bins one pass over a block fills
MOST_TAPS = 3 * PASS  # whose planes for one class stay in cache
CACHE_LINE = 64
CHANNEL_BYTES = (4 * PASS + 1) * PLANE + 8 * BINS  # its planes and its histogram
ADDEND_BYTES = 12  # for each unpacked row
CACHED_CODES, ROWS_AHEAD = 1 << 20, 24  # a larger table is asked for so many rows before it is read
FRAME = 5  # words of the stack for one open split
HISTOGRAM_CELLS = 1 << 15
SLACK = 1 - 1e-9  # an estimate within this of the best is scored exactly, so its rounding never matters

Found = tuple[float, int, int]  # score, trial, cut


class Workspace(NamedTuple):
    rows: Array  # two halves: a split moves a node's rows from one to the other
    codes: Array  # of a node's rows, at one tap
    stack: Array
    cells: Array  # a block of rows unpacked: where each starts in the codes,
    channels: Array  # the channels it adds to (addends by `stride`),
    amounts: Array  # and what it adds
    stride: int
    class_channels: Array
    class_starts: Array  # by channel: the rows before a class,
    class_sums: Array  # and their weight
    sums: Array  # the channels of a left side, those of the node, and those of the unpacked rows
    histograms: Array  # except for best Gini cuts: trials by channels by bins
    estimates: Array
    estimate_bits: Array  # the same memory
    keys: Array
    counts: Array
    count_words: Array  # the same memory, four counts at a time
    order: Array  # a small node's rows by rising code, as code << 16 | place in the block
    steps: Array  # for one target: each row's weight and centred sum
    planes: Array  # for best Gini cuts: taps by channels by PLANE
    rough: Array  # the estimate of each candidate cut,
    lefts: Array  # and the weight on its left
    byte_planes: Array  # of a node of few rows: channels by PLANE,
    candidates: Array  # the rows' codes,
    weights: Array  # and their weights, followed by BINS ones
    taps: Array  # of a larger node: those whose bins are being filled,
    bin_cuts: Array  # and each bin's code
    lists: Lists  # of a sparse table,
    marks: Array  # by sample: its row if it is in the node, or 0,
    picked: Array  # and the node's rows that are on one list
    mean_bins: int


def _aligned(size: int, dtype: type) -> Array:
    """A vector that straddles two cache lines takes twice as long to store."""
    array: Array = np.empty(size + CACHE_LINE, dtype)
    return array[-array.ctypes.data % CACHE_LINE // array.itemsize :][:size]


def make_workspace(job: Job, lists: Lists) -> Workspace:
    n_rows, rule = job.n_rows, job.rule
    n_channels, counts = int(most_channels(rule)), np.zeros(BINS, np.uint16)
    estimates, stride = np.empty(BINS), min(n_rows, SORTED)
    n_marks = job.bag.n_samples if len(lists.starts) else 0
    return Workspace(
        rows=np.empty(2 * n_rows, np.int64),
        codes=np.empty(n_rows, np.uint8),
        stack=np.empty(FRAME * (min(n_rows, rule.max_depth) + 1), np.int64),
        cells=np.empty(SORTED, np.uint64),
        channels=np.empty(n_addends(rule) * stride, np.uint32),
        amounts=np.empty(n_addends(rule) * stride, np.int64),
        stride=stride,
        class_channels=np.arange(first_output(rule), n_channels, dtype=np.int32),
        class_starts=np.empty(n_channels + 1, np.int64),
        class_sums=np.empty(n_channels + 1, np.int64),
        sums=np.empty(3 * n_channels, np.int64),
        histograms=np.empty(max(HISTOGRAM_CELLS, n_channels * BINS), np.int64),
        estimates=estimates,
        estimate_bits=estimates.view(np.int64),
        keys=np.empty(RANKED, np.int16),
        counts=counts,
        count_words=counts.view(np.uint64),
        order=np.empty(SORTED, np.uint32),
        steps=np.empty(2 * SORTED, np.int64),
        planes=_aligned(max(HISTOGRAM_CELLS, PASS * n_channels * PLANE), np.int32),
        rough=_aligned(BINS, np.float32),
        lefts=_aligned(BINS, np.int32),
        byte_planes=_aligned(n_channels * PLANE, np.uint8),
        candidates=_aligned(PLANE, np.int8),
        weights=np.ones(2 * BINS, np.uint8),
        taps=np.empty(MOST_TAPS + LANES, np.int32),
        bin_cuts=np.arange(BINS + 1, dtype=np.int32),
        lists=lists,
        marks=np.zeros(n_marks, np.int64),
        picked=np.empty(n_marks + 1, np.int64),
        mean_bins=int(job.data.top_codes[:4096].mean()) + 1,
    )


@step
def fill(array: Array, first: int, count: int, value: int) -> None:
    for i in range(count):
        array[uint64(first + i)] = value


@step
def read_ahead(data: Data, rows: Array, i: int, offset: int) -> None:
    if len(data.codes) > CACHED_CODES:
        prefetch(data.codes, row_cell(data, rows[uint64(min(i + ROWS_AHEAD, len(rows) - 1))]) + offset)


@step
def number_channels(data: Data, rule: Rule, work: Workspace, rows: Array) -> int:
    """Gives each class in the node a channel, and returns how many channels there are. A class's rows are together."""
    if rule.criterion == SQUARED_ERROR:
        return most_channels(rule)
    channel, previous, weight = uint64(first_output(rule)), int64(-1), int64(0)
    work.class_starts[channel] = work.class_sums[channel] = 0
    for i in range(len(rows)):
        stay_rolled()
        label = row_label(data, rows[i])
        channel, previous, weight = channel + uint64(label != previous), label, weight + row_weight(data, rows[i])
        work.class_starts[channel], work.class_sums[channel] = i + 1, weight
    return int64(channel)


@step
def name_channels(data: Data, rule: Rule, work: Workspace, rows: Array, n_channels: int) -> None:
    """Lets `unpack` find each row's channel."""
    for channel in range(first_output(rule), 0 if rule.criterion == SQUARED_ERROR else n_channels):
        work.class_channels[row_label(data, rows[work.class_starts[channel]])] = channel


@step
def unpack(data: Data, rule: Rule, work: Workspace, rows: Array) -> None:
    for i in range(len(rows)):
        work.cells[i] = row_cell(data, rows[i])
    for nth in range(n_addends(rule)):
        for i in range(len(rows)):
            at = uint64(nth * work.stride + i)
            work.channels[at], work.amounts[at] = addend(data, rule, rows[i], nth, work.class_channels)


@step
def is_unbeatable(rule: Rule, size: int, weight: int, score: float) -> bool:
    """Two rows can be parted in one way only, and two pure sides cannot be bettered."""
    return size == 2 or (rule.criterion == GINI and score > weight - 0.5)


@step
def add_row(rule: Rule, work: Workspace, i: int, sums_at: int) -> None:
    for nth in range(n_addends(rule)):
        at = uint64(nth * work.stride + i)
        work.sums[uint64(sums_at + work.channels[at])] += work.amounts[at]


@step
def add_rows(rule: Rule, work: Workspace, size: int, sums_at: int) -> None:
    for i in range(size):
        add_row(rule, work, i, sums_at)
