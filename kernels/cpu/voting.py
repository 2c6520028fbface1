"""Walking windows down trees on the CPU. A block of them steps together, so that their cache misses overlap."""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import bare_kernel, step
from mlwgpu.kernels.cpu.crown import Crown, descend_crown, make_crown, turn_block
from mlwgpu.kernels.cpu.threads import run_spans, spans
from mlwgpu.kernels.cpu.vectors import BYTE_LANES
from mlwgpu.kernels.layout import ONE, Array, Ballot, Jury, Part, int64, leaf_index, next_node, uint64, word_tap
from mlwgpu.kernels.rules import may_vote

BLOCK_BYTES = 1 << 18  # of codes, which share the second-level cache with one tree
MOST_WINDOWS = 8192
WORK_PER_WALK = 20


class Walk(NamedTuple):
    """A block of windows on their way down one tree."""

    voters: Array  # the windows that the tree votes on, each as its first cell << 32 | its place in the block
    walking: Array  # those not yet at a leaf,
    words: Array  # and the nodes that they are at
    reached: Array  # by place in the block: the last node
    crown: Crown


@step
def choose_voters(ballot: Ballot, jury: Jury, tree: int, first: int, last: int, voters: Array) -> int:
    count, n_windows = int64(0), len(ballot.window_starts)
    for sample in range(first, last):
        for window in range(n_windows):
            cell = (sample - first) * ballot.width + ballot.window_starts[window]
            voters[uint64(count + window)] = cell << 32 | (sample - first) * n_windows + window
        count += n_windows * int64(may_vote(jury, tree, sample))
    return count


@step
def walk_down(codes: Array, nodes: Array, walk: Walk, n_samples: int, count: int) -> None:
    """Each pass takes every window one level down and drops those that have arrived, with no branch."""
    descend_crown(walk.crown, nodes, n_samples)
    n_walking = uint64(0)
    for i in range(count):
        voter = walk.voters[i]
        node = walk.crown.nodes[walk.crown.slots[uint64(voter & 0xFFFFFFFF)]]
        word = nodes[uint64(node)]
        walk.walking[n_walking], walk.words[n_walking], walk.reached[uint64(voter & 0xFFFFFFFF)] = voter, word, node
        n_walking += uint64(word >= 0)
    while n_walking > 0:
        count, n_walking = int64(n_walking), uint64(0)
        for i in range(count):
            voter, word = walk.walking[i], walk.words[i]
            node = next_node(word, codes[uint64((voter >> 32) + word_tap(word))])
            word = nodes[uint64(node)]
            walk.walking[n_walking], walk.words[n_walking], walk.reached[uint64(voter & 0xFFFFFFFF)] = voter, word, node
            n_walking += uint64(word >= 0)


@step
def add_leaves(ballot: Ballot, nodes: Array, values: Array, walk: Walk, count: int, votes: Array) -> None:
    n_outputs = ballot.n_outputs
    for i in range(count):
        place = walk.voters[i] & 0xFFFFFFFF
        index = leaf_index(nodes[uint64(walk.reached[uint64(place)])])
        if index < ballot.n_pure:
            votes[uint64(place * n_outputs + index)] += ONE
        else:
            for output in range(n_outputs):
                votes[uint64(place * n_outputs + output)] += values[
                    uint64((index - ballot.n_pure) * n_outputs + output)
                ]


@bare_kernel
def vote_span(ballot: Ballot, part: Part, jury: Jury, walk: Walk, span: tuple[int, int], votes: Array) -> None:
    n_windows = len(ballot.window_starts)
    block = len(walk.voters) // n_windows
    for first in range(span[0], span[1], block):
        last, count, codes = min(first + block, span[1]), int64(0), ballot.codes[first * ballot.width :]
        turn_block(walk.crown, codes, last - first, ballot.width)
        for tree in range(len(part.node_starts) - 1):
            if tree == 0 or len(jury.keys) > 0:
                count = choose_voters(ballot, jury, tree, first, last, walk.voters)
            nodes, values = (
                part.nodes[part.node_starts[tree] :],
                part.values[part.value_starts[tree] * ballot.n_outputs :],
            )
            walk_down(codes, nodes, walk, last - first, count)
            add_leaves(ballot, nodes, values, walk, count, votes[first * n_windows * ballot.n_outputs :])


@bare_kernel
def apply_span(ballot: Ballot, part: Part, jury: Jury, walk: Walk, span: tuple[int, int], leaves: Array) -> None:
    n_trees = len(part.node_starts) - 1
    for first in range(span[0], span[1], len(walk.voters)):
        count = choose_voters(ballot, jury, int64(0), first, min(first + len(walk.voters), span[1]), walk.voters)
        codes = ballot.codes[first * ballot.width :]
        turn_block(walk.crown, codes, count, ballot.width)
        for tree in range(n_trees):
            walk_down(codes, part.nodes[part.node_starts[tree] :], walk, count, count)
            for i in range(count):
                leaves[(first + i) * n_trees + tree] = walk.reached[i]


def _walk_all(span_kernel: Array, ballot: Ballot, part: Part, jury: Jury, out: Array, n_threads: int) -> None:
    n_windows, n_trees = len(ballot.window_starts), len(part.node_starts) - 1
    most = max(1, min(max(BLOCK_BYTES // ballot.width // BYTE_LANES, 1) * BYTE_LANES, MOST_WINDOWS // n_windows))

    def task(first: int, last: int) -> None:
        block = min(most, last - first)
        voters, walking, words, reached = np.empty((4, block * n_windows), np.int64)
        walk = Walk(voters, walking, words, reached, make_crown(ballot, block, n_trees))
        span_kernel(ballot, part, jury, walk, (first, last), out)

    work_each = n_windows * n_trees * WORK_PER_WALK
    run_spans(task, spans(ballot.n_samples, work_each, n_threads, turns=1), n_threads)  # each reads all trees


def vote(ballot: Ballot, part: Part, jury: Jury, votes: Array, n_threads: int) -> None:
    """Adds the leaves' values to `votes`: samples by windows by outputs, flat."""
    _walk_all(vote_span, ballot, part, jury, votes, n_threads)


def apply(ballot: Ballot, part: Part, jury: Jury, leaves: Array, n_threads: int) -> None:
    """Writes the node that each sample reaches to `leaves`: samples by trees, flat."""
    _walk_all(apply_span, ballot, part, jury, leaves, n_threads)
