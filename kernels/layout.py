"""How jobs, rows and nodes lie in memory. Both compilers compile these functions."""

from typing import Any, NamedTuple

import numpy as np

Array = Any  # one-dimensional and contiguous, on the kernel's device
# Numba promotes mixed arithmetic in ways that a type checker does not follow.
int8: Any = np.int8
int32: Any = np.int32
int64: Any = np.int64
uint8: Any = np.uint8
uint32: Any = np.uint32
uint64: Any = np.uint64
float32: Any = np.float32
float64: Any = np.float64

BINS = 256
MISSING = BINS - 1  # the code of NaN
ONE = 1 << 15  # a leaf's class share 1.0, in fixed point
MAX_DRAWS = 7  # the most times that one tree draws one sample
MAX_WEIGHT = 1 << 28  # of all rows, each drawn once: a tree's sums then fit 31 bits and their squares 62
TAP_BITS = 25
CHILD_SHIFT = TAP_BITS + 9
GINI, ENTROPY, SQUARED_ERROR = 0, 1, 2


class Data(NamedTuple):
    """What a row leads to. Its code at a tap is `codes[position * position_step + tap * tap_step]`."""

    codes: Array
    position_step: int
    tap_step: int
    top_codes: Array  # the highest code that each tap can hold
    position_shift: int  # a row is position, label and weight, from its high bits to its low ones
    weight_bits: int
    targets: Array  # regression only: fixed point, samples by outputs
    logs: Array  # entropy only: log2 in fixed point


class Bag(NamedTuple):
    """Which rows a tree may draw. An empty `labels`, `weights`, `groups` or `folds` means that there are none."""

    n_samples: int
    labels: Array
    weights: Array
    groups: Array
    folds: Array
    n_folds: int
    draw_limits: Array  # a sample is drawn once for each of these that its random number reaches
    sample_step: int  # positions from one sample to the next
    window_starts: Array
    windows_drawn: int  # of each sample


class Rule(NamedTuple):
    """How a node is split. A GPU kernel is compiled for the values of the first five."""

    criterion: int
    random_cuts: int
    blind: int  # 1 if the first cut that is drawn is taken, so that no score is needed
    counts_rows: int  # 1 if leaves have a least size
    weighted: int  # 1 if a row can weigh more than MAX_DRAWS
    n_outputs: int  # classes, or targets
    n_tries: int
    may_miss: int  # 1 if any value is missing
    two_ways: int  # 1 if each try is made twice, with missing values going right and then left
    min_split: int
    min_leaf: int
    min_weight: int  # of a leaf
    max_depth: int
    n_features: int
    prime: int  # the least that is not below n_features
    run: int  # a window's features lie in runs of this many taps,
    gap: int  # this many taps apart


class Job(NamedTuple):
    """Everything that a forest's trees follow from."""

    data: Data
    bag: Bag
    rule: Rule
    seed: int

    @property
    def n_rows(self) -> int:
        """The most that a tree can hold."""
        return self.bag.n_samples * self.bag.windows_drawn

    @property
    def value_type(self) -> Any:
        return np.int64 if self.rule.criterion == SQUARED_ERROR else np.uint16


class Part(NamedTuple):
    """Consecutive trees. A node's children, and a leaf's row of `values`, are counted from its tree's start."""

    nodes: Array
    node_starts: Array
    values: Array  # leaves by outputs: uint16 shares of ONE, or int64 targets
    value_starts: Array


class Ballot(NamedTuple):
    """The windows that trees vote on. Their codes are always row-major."""

    codes: Array
    n_samples: int
    width: int
    window_starts: Array
    n_outputs: int
    n_pure: int  # leaf indices below this are classes, and have no row of values


class Jury(NamedTuple):
    """Which trees vote on a sample: all of them if `keys` is empty, else those that held it out."""

    keys: Array
    first_tree: int
    first_sample: int
    bag: Bag


def pack_row(data: Data, position: int, label: int, weight: int) -> int:
    return (int64(position) << data.position_shift) | (int64(label) << data.weight_bits) | int64(weight)


def row_position(data: Data, row: int) -> int:
    return int64(row) >> data.position_shift


def row_label(data: Data, row: int) -> int:
    return (int64(row) & ((1 << data.position_shift) - 1)) >> data.weight_bits


def row_weight(data: Data, row: int) -> int:
    return int64(row) & ((1 << data.weight_bits) - 1)


def row_cell(data: Data, row: int) -> int:
    return row_position(data, row) * data.position_step


def code_at(data: Data, cell: int, flip: int) -> int:
    """A flip turns the codes by one, so that a missing value comes first instead of last."""
    return (int64(data.codes[uint64(cell)]) + flip) & 255


def split_word(child: int, tap: int, flip: int, cut: int) -> int:
    """An inner node. Its left child is node `child`, and its right child the next."""
    return (child << CHILD_SHIFT) | (tap << 9) | (flip << 8) | cut


def word_child(word: int) -> int:
    return word >> CHILD_SHIFT


def word_tap(word: int) -> int:
    return (word >> 9) & ((1 << TAP_BITS) - 1)


def word_flip(word: int) -> int:
    return (word >> 8) & 1


def word_cut(word: int) -> int:
    return word & 255


def with_child(word: int, child: int) -> int:
    return (child << CHILD_SHIFT) | (word & ((1 << CHILD_SHIFT) - 1))


def next_node(word: int, code: int) -> int:
    return word_child(word) + int64(((int64(code) + word_flip(word)) & 255) > word_cut(word))


def leaf_word(weight: int, index: int) -> int:
    """A leaf is negative. Its weight lets importances and exports be worked out later, from the trees alone."""
    return ~((weight << 32) | index)


def leaf_weight(word: int) -> int:
    return ~word >> 32


def leaf_index(word: int) -> int:
    return ~word & 0xFFFFFFFF
