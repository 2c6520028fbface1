"""Walking windows down trees on the CPU. A block of them steps together, so that their cache misses overlap."""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import bare_kernel, step
from mlwgpu.kernels.cpu.crown import Crown, descend_crown, make_crown, turn_block
from mlwgpu.kernels.cpu.threads import run_spans, spans
from mlwgpu.kernels.cpu.vectors import BYTE_LANES, prefetch
from mlwgpu.kernels.layout import (
    ONE,
    Array,
    Ballot,
    Jury,
    Part,
    int64,
    leaf_index,
    next_node,
    uint64,
    word_child,
    word_tap,
)
from mlwgpu.kernels.rules import may_vote

BLOCK_BYTES = 1 << 21  # of codes, which stay in cache from one tree to the next
MOST_WINDOWS = 8192
MOST_CELLS = 1 << 30  # from a block's first sample to its last
WORK_PER_WALK = 20


class Walk(NamedTuple):
    """A block of windows on their way down one tree."""

    period: int  # trees this far apart vote on the same samples
    cells: Array  # by place in the block: where a window starts in the codes,
    seats: Array  # its number among all windows,
    reached: Array  # and its last node
    walking: Array  # those not yet at a leaf, each as its cell << 32 | its place,
    words: Array  # and the nodes that they are at
    crown: Crown


@step
def fill_block(ballot: Ballot, jury: Jury, tree: int, span: tuple[int, int], walk: Walk) -> tuple[int, int]:
    """With the first samples of `span` that the tree votes on. Returns how many windows, and the next sample."""
    (first, last), count, n_windows = span, int64(0), len(ballot.window_starts)
    sample, last = first, min(last, first + MOST_CELLS // ballot.width)
    while sample < last and count + n_windows <= len(walk.cells):
        for window in range(n_windows):
            walk.cells[uint64(count + window)] = (sample - first) * ballot.width + ballot.window_starts[window]
            walk.seats[uint64(count + window)] = sample * n_windows + window
        count, sample = count + n_windows * int64(may_vote(jury, tree, sample)), sample + 1
    turn_block(walk.crown, ballot.codes[first * ballot.width :], walk.cells[:count])
    return count, sample


@step
def arrive(nodes: Array, walk: Walk, n_walking: int, walker: int, node: int) -> int:
    """Notes a window at its next node, and returns how many walk on. There is no branch."""
    word = nodes[uint64(node)]
    walk.walking[n_walking], walk.words[n_walking], walk.reached[uint64(walker & 0xFFFFFFFF)] = walker, word, node
    prefetch(nodes, word_child(max(word, 0)))
    return n_walking + uint64(word >= 0)


@step
def walk_down(codes: Array, nodes: Array, walk: Walk, count: int) -> None:
    """Each pass takes every window one level down, and drops those that have arrived."""
    descend_crown(walk.crown, nodes, count)
    n_walking = uint64(0)
    for i in range(count):
        n_walking = arrive(nodes, walk, n_walking, walk.cells[i] << 32 | i, walk.crown.nodes[walk.crown.slots[i]])
    while n_walking > 0:
        count, n_walking = int64(n_walking), uint64(0)
        for i in range(count):
            walker, word = walk.walking[i], walk.words[i]
            node = next_node(word, codes[uint64((walker >> 32) + word_tap(word))])
            n_walking = arrive(nodes, walk, n_walking, walker, node)


@step
def add_leaves(ballot: Ballot, nodes: Array, values: Array, walk: Walk, count: int, votes: Array) -> None:
    n_outputs, n_mixed = ballot.n_outputs, uint64(0)
    for i in range(count):
        walk.reached[i] = leaf_index(nodes[uint64(walk.reached[i])])
    for i in range(count):  # whether a leaf is pure is a coin toss, so the others are set aside with no branch
        first, index = walk.seats[i] * n_outputs, walk.reached[i]
        votes[uint64(first + min(index, n_outputs - 1))] += ONE * int64(index < ballot.n_pure)
        walk.walking[n_mixed], walk.words[n_mixed] = first, (index - ballot.n_pure) * n_outputs
        n_mixed += uint64(index >= ballot.n_pure)
    for i in range(n_mixed):
        first, leaf = walk.walking[i], walk.words[i]
        for output in range(n_outputs):
            votes[uint64(first + output)] += values[uint64(leaf + output)]


@bare_kernel
def vote_span(ballot: Ballot, part: Part, jury: Jury, walk: Walk, span: tuple[int, int], votes: Array) -> None:
    n_trees = len(part.node_starts) - 1
    for first_tree in range(min(walk.period, n_trees)):
        sample = span[0]
        while sample < span[1]:
            codes = ballot.codes[sample * ballot.width :]
            count, sample = fill_block(ballot, jury, first_tree, (sample, span[1]), walk)
            for tree in range(first_tree, n_trees, walk.period):
                nodes = part.nodes[part.node_starts[tree] :]
                walk_down(codes, nodes, walk, count)
                add_leaves(ballot, nodes, part.values[part.value_starts[tree] * ballot.n_outputs :], walk, count, votes)


@bare_kernel
def apply_span(ballot: Ballot, part: Part, jury: Jury, walk: Walk, span: tuple[int, int], leaves: Array) -> None:
    n_trees, sample = len(part.node_starts) - 1, span[0]
    while sample < span[1]:
        codes = ballot.codes[sample * ballot.width :]
        count, sample = fill_block(ballot, jury, int64(0), (sample, span[1]), walk)
        for tree in range(n_trees):
            walk_down(codes, part.nodes[part.node_starts[tree] :], walk, count)
            for i in range(count):
                leaves[walk.seats[i] * n_trees + tree] = walk.reached[i]


def _walk_all(span_kernel: Array, ballot: Ballot, part: Part, jury: Jury, out: Array, n_threads: int) -> None:
    n_windows, n_trees = len(ballot.window_starts), len(part.node_starts) - 1
    period = (jury.bag.n_folds or n_trees) if len(jury.keys) else 1
    reach = ballot.width - int(ballot.window_starts[-1])
    most = max(1, min(max(BLOCK_BYTES // reach, BYTE_LANES), MOST_WINDOWS) // n_windows)

    def task(first: int, last: int) -> None:
        size = min(most, last - first) * n_windows
        cells, seats, reached, walking, words = np.empty((5, size), np.int64)
        walk = Walk(period, cells, seats, reached, walking, words, make_crown(size, reach, n_trees // period))
        span_kernel(ballot, part, jury, walk, (first, last), out)

    work_each = n_windows * n_trees * WORK_PER_WALK
    run_spans(task, spans(ballot.n_samples, work_each, n_threads, turns=1), n_threads)  # each reads all trees


def vote(ballot: Ballot, part: Part, jury: Jury, votes: Array, n_threads: int) -> None:
    """Adds the leaves' values to `votes`: samples by windows by outputs, flat."""
    _walk_all(vote_span, ballot, part, jury, votes, n_threads)


def apply(ballot: Ballot, part: Part, jury: Jury, leaves: Array, n_threads: int) -> None:
    """Writes the node that each sample reaches to `leaves`: samples by trees, flat."""
    _walk_all(apply_span, ballot, part, jury, leaves, n_threads)
