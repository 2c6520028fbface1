"""Drawing each tree's rows, and queueing its root."""

from mlwgpu.kernels.cuda.code.slots import enqueue, waiting_word
from mlwgpu.kernels.cuda.code.toolkit import cuda
from mlwgpu.kernels.cuda.code.warp import ballot, count, from_lane, lanes_before, my_lane, thread_number
from mlwgpu.kernels.cuda.nursery import DRAWS, Nursery
from mlwgpu.kernels.layout import Array, Bag, Data, int32, int64, uint32, uint64
from mlwgpu.kernels.rules import bag_weight, drawn_row, tree_key


def fill_keys(bag: Bag, seed: int, first_tree: int, keys: Array) -> None:
    nth = thread_number()
    if nth < len(keys):
        keys[nth] = tree_key(bag, seed, first_tree + nth)


def sample_of(bag: Bag, candidate: int) -> int:
    return int64(uint32(uint32(candidate) // uint32(bag.windows_drawn)))


def draw_rows(data: Data, bag: Bag, nursery: Nursery, sizes: Array) -> None:
    """A warp weighs a run of candidates for tree `blockIdx.y`, then claims room for those that are drawn."""
    tree, lane = int64(cuda.blockIdx.y), my_lane()
    key, first = nursery.keys[tree], (thread_number() - lane) * DRAWS + lane
    weights, n_drawn = cuda.local.array(DRAWS, int32), int32(0)
    for i in range(DRAWS):
        sample = sample_of(bag, first + 32 * i)
        weights[i] = bag_weight(bag, key, nursery.first_tree + tree, sample) if sample < bag.n_samples else 0
        n_drawn = int32(n_drawn + count(ballot(weights[i] > 0)))
    claimed = int32(cuda.atomic.add(sizes, tree, n_drawn)) if lane == 0 else int32(0)
    place = tree * nursery.capacity + int64(from_lane(claimed, 0))
    for i in range(DRAWS):
        drawn, sample = ballot(weights[i] > 0), sample_of(bag, first + 32 * i)
        if weights[i] > 0:
            row = drawn_row(data, bag, key, sample, first + 32 * i - sample * bag.windows_drawn, int64(weights[i]))
            nursery.rows[uint64(place + count(drawn & lanes_before(lane)))] = row
        place += count(drawn)


def queue_roots(nursery: Nursery, sizes: Array) -> None:
    tree = thread_number()
    if tree < len(sizes):
        enqueue(nursery, 2 * tree * nursery.capacity + 1, waiting_word(sizes[tree], int64(0), int64(0)))
