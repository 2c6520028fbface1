"""The scratch memory in which a batch of trees grows."""

from typing import NamedTuple

from mlwgpu.kernels.layout import Array

LANE_CLASS = 5  # a node of size class k has at most 2**k rows; this least class fits in one warp's lanes
UNROLL = 4  # rows that a thread loads before it uses the first
DRAWS = 8  # rows that a thread may draw
MOST_TRIALS = 32  # that share one pass over a node's rows


class Desk(NamedTuple):
    """A block's small arrays in shared memory."""

    offsets: Array  # of each trial's feature
    cells: Array  # a number for each warp,
    scores: Array  # and a score


class Nursery(NamedTuple):
    """A place counts rows across the batch: tree t owns those from `t * capacity`.

    No two splits share a middle, so a split's children take the slots 2 * middle and 2 * middle + 1, with no need to
    allocate them. A root is the right child of its tree's first place.
    """

    keys: Array
    first_tree: int
    capacity: int
    n_places: int
    rows: Array  # two halves: a split moves a node's rows from one to the other
    slots: Array  # a node's word; until it has one, its size, depth and half
    marks: Array  # for 32 places each: low bits where a leaf begins, high bits if that leaf needs values
    queues: Array  # slots that wait, by size class
    queue_sizes: Array
