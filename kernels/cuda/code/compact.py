"""From the nursery's scattered slots to compact trees. A node's number follows from the leaves to its left."""

from mlwgpu.kernels.cuda.code.slots import first_place, first_row, tree_of, waiting_size
from mlwgpu.kernels.cuda.code.warp import count, thread_count, thread_number
from mlwgpu.kernels.cuda.nursery import Nursery
from mlwgpu.kernels.layout import (
    Array,
    Job,
    Part,
    int64,
    leaf_index,
    leaf_weight,
    leaf_word,
    row_weight,
    uint64,
    with_child,
    word_child,
)
from mlwgpu.kernels.rules import leaf_addend, leaf_value, n_pure_leaves

LOW = 0xFFFFFFFF


def count_both(marks: int) -> int:
    return int64(count((marks >> 32) & LOW)) << 32 | int64(count(marks & LOW))


def count_marks(marks: Array, counts: Array) -> None:
    i = thread_number()
    if i < len(counts):
        counts[i] = count_both(marks[i - 1]) if i > 0 else 0


def marks_before(nursery: Nursery, totals: Array, place: int) -> int:
    """Leaves that begin before `place` in the low half, and those of them with values in the high half."""
    mask = (int64(1) << (place & 31)) - 1
    return totals[uint64(place >> 5)] + count_both(nursery.marks[uint64(place >> 5)] & (mask << 32 | mask))


def compact_word(job: Job, nursery: Nursery, totals: Array, slot: int, root: int, leaf_rows: Array) -> int:
    word, before_tree = nursery.slots[uint64(slot)], totals[uint64(root >> 5)]
    if word >= 0:
        return with_child(word, 2 * ((marks_before(nursery, totals, root + word_child(word)) - before_tree) & LOW) - 1)
    waiting = leaf_index(word) - n_pure_leaves(job.rule)
    if waiting < 0:
        return word
    leaf = marks_before(nursery, totals, first_place(slot, waiting_size(waiting))) >> 32
    leaf_rows[uint64(leaf)] = first_row(nursery, slot, waiting) << 32 | waiting_size(waiting)
    return leaf_word(leaf_weight(word), n_pure_leaves(job.rule) + leaf - (before_tree >> 32))


def compact_nodes(job: Job, nursery: Nursery, totals: Array, part: Part, leaf_rows: Array) -> None:
    for place in range(thread_number(), nursery.n_places, thread_count()):
        if (nursery.marks[uint64(place >> 5)] >> (place & 31)) & 1:
            tree = tree_of(nursery, place)
            root, before = tree * nursery.capacity, marks_before(nursery, totals, place)
            right = 2 * (before & LOW) - tree  # each earlier tree has one node less than twice its leaves
            part.nodes[uint64(right)] = compact_word(job, nursery, totals, 2 * place + 1, root, leaf_rows)
            if place > root:
                part.nodes[uint64(right - 1)] = compact_word(job, nursery, totals, 2 * place, root, leaf_rows)
            else:
                part.node_starts[tree], part.value_starts[tree] = right, before >> 32
    if thread_number() == 0:
        part.node_starts[len(nursery.keys)], part.value_starts[len(nursery.keys)] = len(part.nodes), len(leaf_rows)


def fill_leaves(job: Job, nursery: Nursery, leaf_rows: Array, values: Array) -> None:
    """A thread for each output of each leaf."""
    for i in range(thread_number(), len(values), thread_count()):
        leaf = i // job.rule.n_outputs
        first, total, weight = leaf_rows[leaf] >> 32, int64(0), int64(0)
        for place in range(first, first + (leaf_rows[leaf] & LOW)):
            row = nursery.rows[uint64(place)]
            total += leaf_addend(job.data, job.rule, row, i - leaf * job.rule.n_outputs)
            weight += row_weight(job.data, row)
        values[i] = leaf_value(job.rule, total, weight)
