"""For a sparse table: each column's samples whose code is not 0, so that a node need not read its zeros."""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import bare_kernel
from mlwgpu.kernels.layout import Array, Data, Job, uint64

MOST_SHARE, LEAST_TRIES = 0.1, 4
PROBES = np.arange(1, 1025) * (5**0.5 - 1) / 2 % 1  # evenly spread, and in step with no row or column


class Lists(NamedTuple):
    starts: Array  # by tap; empty if the table is not listed
    samples: Array
    least_rows: int  # of a node that is quicker searched by lists


def listed_share(job: Job, n_trees: int) -> float:
    """About how many codes are listed; 0 where lists would not pay. One tree at a time fits in memory without them."""
    rule, codes = job.rule, job.data.codes
    reads_whole_rows = len(codes) == job.bag.n_samples * rule.n_features and job.bag.sample_step == 1
    if not reads_whole_rows or rule.may_miss or rule.n_tries < LEAST_TRIES or n_trees == 1:
        return 0.0
    share = (np.count_nonzero(codes[(PROBES * len(codes)).astype(np.int64)]) + 1) / len(PROBES)
    return share if share < MOST_SHARE else 0.0


@bare_kernel
def deal_cells(data: Data, shape: tuple[int, int], ends: Array, samples: Array) -> None:
    """Appends each sample to its taps' lists, in the order of memory. With no room in `samples`, it only counts."""
    by_column = data.tap_step > 1
    n_lines, length = shape[::-1] if by_column else shape
    for line in range(n_lines):
        codes = data.codes[line * length :]
        for i in range(length):
            if codes[uint64(i)] != 0:
                sample, tap = (i, uint64(line)) if by_column else (line, uint64(i))
                if len(samples) > 0:
                    samples[uint64(ends[tap])] = sample
                ends[tap] += 1


def make_lists(job: Job, n_trees: int) -> Lists:
    samples, shape = np.empty(0, np.uint32), (job.bag.n_samples, job.rule.n_features)
    if not listed_share(job, n_trees):
        return Lists(np.empty(0, np.int64), samples, job.n_rows + 1)
    counts = np.zeros(shape[1] + 1, np.int64)
    deal_cells(job.data, shape, counts[1:], samples)
    lists = Lists(counts.cumsum(), np.empty(counts.sum(), np.uint32), int(counts.mean()) // 4 + 12)
    deal_cells(job.data, shape, lists.starts.copy(), lists.samples)
    return lists
