"""The crowded part of a tree, for a whole block of windows at once.

Where many windows meet a split, it is quicker to put it to every window, a vector at a time, than to walk each one
down. A window's slot, one byte, says which node it has reached.
"""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.vectors import BYTE_LANES, SIGN, count_true, load_bytes, repeated_byte, store, where
from mlwgpu.kernels.layout import Array, int8, int64, uint8, uint64, word_child, word_cut, word_flip, word_tap

SLOTS = 256
LEAST_WINDOWS = 24
TAPS_PER_TREE = 16  # beyond this, turning the block costs more than the crowns save
MOST_BYTES = 1 << 22


class Crown(NamedTuple):
    reach: int  # 0 if a crown would not pay: all windows then stay at the root
    columns: Array  # the block's codes, by tap and then window
    slots: Array  # by place in the block
    nodes: Array  # by slot,
    sizes: Array  # and about how many windows are there
    queue: Array  # slots whose nodes are yet to be tried


def make_crown(n_windows: int, reach: int, n_trees: int) -> Crown:
    """For blocks of `n_windows`, each of which goes down `n_trees`."""
    pays = n_windows >= LEAST_WINDOWS and reach <= min(TAPS_PER_TREE * n_trees, MOST_BYTES // n_windows)
    n_places = -(-n_windows // BYTE_LANES) * BYTE_LANES
    return Crown(
        reach=pays * reach,
        columns=np.empty(pays * reach * n_places, np.int8),
        slots=np.zeros(n_places, np.uint8),
        nodes=np.empty(SLOTS, np.int64),
        sizes=np.empty(SLOTS, np.int64),
        queue=np.empty(2 * SLOTS, np.uint8),
    )


@step
def turn_block(crown: Crown, codes: Array, cells: Array) -> None:
    for first in range(0, len(cells), BYTE_LANES):
        for tap in range(crown.reach):
            for i in range(first, min(first + BYTE_LANES, len(cells))):
                crown.columns[uint64(tap * len(crown.slots) + i)] = codes[uint64(cells[uint64(i)] + tap)]


@step
def apply_split(crown: Crown, word: int, slot: int, right_slot: int, n_windows: int) -> int:
    """Windows that go left keep their slot. Returns how many lanes went right."""
    column, turn, cut = word_tap(word) * len(crown.slots), int8(word_flip(word) - SIGN), int8(word_cut(word) - SIGN)
    n_right = int64(0)
    for first in range(0, n_windows, BYTE_LANES):
        slots = load_bytes(crown.slots, first)
        moves = (slots == slot) & (load_bytes(crown.columns, column + first) + turn > cut)
        store(crown.slots, first, where(moves, repeated_byte(uint8(right_slot)), slots))
        n_right += count_true(moves)
    return n_right


@step
def descend_crown(crown: Crown, nodes: Array, n_windows: int) -> None:
    """Level by level. A split costs about a step for each vector, so it must have more windows than that."""
    for first in range(0, n_windows if crown.reach else 0, BYTE_LANES):
        store(crown.slots, first, repeated_byte(uint8(0)))
    crown.nodes[0], crown.sizes[0], crown.queue[0] = 0, n_windows, 0
    right, n_tried, n_queued = int64(1), int64(0), int64(crown.reach > 0)
    while right < SLOTS and n_tried < n_queued:
        left, n_tried = int64(crown.queue[uint64(n_tried)]), n_tried + 1
        word = nodes[uint64(crown.nodes[uint64(left)])]
        if word >= 0:
            n_right = apply_split(crown, word, left, right, n_windows)
            for slot, side, size in ((left, 0, crown.sizes[uint64(left)] - n_right), (right, 1, n_right)):
                crown.nodes[uint64(slot)], crown.sizes[uint64(slot)] = word_child(word) + side, size
                crown.queue[uint64(n_queued)] = slot
                n_queued += int64(size > n_windows // BYTE_LANES + 1)
            right += 1
