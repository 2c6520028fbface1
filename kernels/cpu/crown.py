"""The top of a tree, for a whole block of samples at once.

Near the root, many samples meet each split. It is then quicker to put the split to every sample, a vector at a time,
than to walk each one down. A sample's slot, one byte, says which node it has reached.
"""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.vectors import BYTE_LANES, SIGN, load_bytes, repeated_byte, store, where
from mlwgpu.kernels.layout import Array, Ballot, int8, int64, uint8, uint64, word_child, word_cut, word_flip, word_tap

MOST_SPLITS = 160  # a further level would cost more than a step of each walk
LEAST_SAMPLES = 24
COLUMNS_PER_TREE = 16  # beyond this, turning the block costs more than the crowns save


class Crown(NamedTuple):
    n_splits: int
    columns: Array  # the block's codes, by column and then sample
    slots: Array  # by place in the block
    nodes: Array  # by slot
    queue: Array  # slots whose nodes are yet to be tried


def make_crown(ballot: Ballot, n_samples: int, n_trees: int) -> Crown:
    """For blocks of `n_samples`. Where a crown would not pay it has no splits, and all stay at the root."""
    n_windows = len(ballot.window_starts)
    pays = n_windows == 1 and n_samples >= LEAST_SAMPLES and ballot.width <= COLUMNS_PER_TREE * n_trees
    n_places = -(-n_samples * n_windows // BYTE_LANES) * BYTE_LANES
    return Crown(
        n_splits=pays * min(MOST_SPLITS, n_samples),
        columns=np.empty(pays * ballot.width * n_places, np.int8),
        slots=np.zeros(n_places, np.uint8),
        nodes=np.empty(MOST_SPLITS + 1, np.int64),
        queue=np.empty(2 * MOST_SPLITS + 1, np.uint8),
    )


@step
def turn_block(crown: Crown, codes: Array, n_samples: int, width: int) -> None:
    for first in range(0, n_samples if crown.n_splits else 0, BYTE_LANES):
        for column in range(width):
            for sample in range(first, min(first + BYTE_LANES, n_samples)):
                crown.columns[uint64(column * len(crown.slots) + sample)] = codes[uint64(sample * width + column)]


@step
def apply_split(crown: Crown, word: int, slot: int, right_slot: int, n_samples: int) -> None:
    """Samples that go left keep their slot."""
    column, turn, cut = word_tap(word) * len(crown.slots), int8(word_flip(word) - SIGN), int8(word_cut(word) - SIGN)
    for first in range(0, n_samples, BYTE_LANES):
        slots = load_bytes(crown.slots, first)
        moves = (slots == slot) & (load_bytes(crown.columns, column + first) + turn > cut)
        store(crown.slots, first, where(moves, repeated_byte(uint8(right_slot)), slots))


@step
def descend_crown(crown: Crown, nodes: Array, n_samples: int) -> None:
    """Level by level."""
    for first in range(0, n_samples if crown.n_splits else 0, BYTE_LANES):
        store(crown.slots, first, repeated_byte(uint8(0)))
    crown.nodes[0] = crown.queue[0] = 0
    n_splits = n_tried = int64(0)
    while n_splits < crown.n_splits and n_tried <= 2 * n_splits:
        slot, n_tried = crown.queue[uint64(n_tried)], n_tried + 1
        word = nodes[uint64(crown.nodes[slot])]
        if word >= 0:
            n_splits += 1
            apply_split(crown, word, slot, n_splits, n_samples)
            crown.nodes[slot], crown.nodes[uint64(n_splits)] = word_child(word), word_child(word) + 1
            crown.queue[uint64(2 * n_splits - 1)], crown.queue[uint64(2 * n_splits)] = slot, n_splits
