"""A node's life in the nursery: queued by its size, then made a split or a leaf."""

from mlwgpu.kernels.cuda.code.toolkit import cuda
from mlwgpu.kernels.cuda.nursery import LANE_CLASS, Nursery
from mlwgpu.kernels.layout import SQUARED_ERROR, Job, int32, int64, leaf_word, row_label, uint32, uint64, with_child
from mlwgpu.kernels.rules import n_pure_leaves, node_key


def waiting_word(size: int, depth: int, half: int) -> int:
    return int64(depth) << 32 | int64(size) << 1 | int64(half)


def waiting_size(word: int) -> int:
    return (word & 0xFFFFFFFF) >> 1


def waiting_depth(word: int) -> int:
    return word >> 32


def first_place(slot: int, size: int) -> int:
    return (int64(slot) >> 1) - (int64(0) if slot & 1 else int64(size))


def first_row(nursery: Nursery, slot: int, word: int) -> int:
    return (word & 1) * nursery.n_places + first_place(slot, waiting_size(word))


def tree_of(nursery: Nursery, place: int) -> int:
    return int64(uint32(uint32(place) // uint32(nursery.capacity)))


def key_of(nursery: Nursery, slot: int, size: int) -> int:
    place = first_place(slot, size)
    tree = tree_of(nursery, place)
    return node_key(nursery.keys[uint64(tree)], place - tree * nursery.capacity, size)


def size_class(size: int) -> int:
    return max(int64(LANE_CLASS), 32 - int64(cuda.clz(uint32(size - 1))))


def queue_start(nursery: Nursery, level: int) -> int:
    """Nodes of one class never overlap, so their least size bounds their number."""
    places = nursery.n_places
    return int64(0) if level == LANE_CLASS else places + (places >> (LANE_CLASS - 1)) - (places >> (level - 2))


def enqueue(nursery: Nursery, slot: int, word: int) -> None:
    level = size_class(waiting_size(word))
    nursery.slots[uint64(slot)] = word
    nursery.queues[uint64(queue_start(nursery, level) + cuda.atomic.add(nursery.queue_sizes, level, 1))] = int32(slot)


def write_split(nursery: Nursery, slot: int, word: int, middle: int) -> None:
    nursery.slots[uint64(slot)] = with_child(word, middle - tree_of(nursery, middle) * nursery.capacity)


def needs_values(job: Job, mixed: bool) -> bool:
    return mixed or job.rule.criterion == SQUARED_ERROR


def write_leaf(job: Job, nursery: Nursery, slot: int, waiting: int, row: int, weight: int, mixed: bool) -> None:
    """A leaf that needs values keeps its size and half in place of an index, until the trees are compacted."""
    place, keeps = first_place(slot, waiting_size(waiting)), needs_values(job, mixed)
    index = n_pure_leaves(job.rule) + (waiting & 0xFFFFFFFF) if keeps else row_label(job.data, row)
    nursery.slots[uint64(slot)] = leaf_word(int64(weight), index)
    cuda.atomic.or_(nursery.marks, place >> 5, (int64(keeps) << 32 | 1) << (place & 31))
