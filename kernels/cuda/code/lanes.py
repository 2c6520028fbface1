"""Finishing subtrees of at most 32 rows in registers. A warp holds several, and refills lanes as leaves free them."""

from typing import NamedTuple

from mlwgpu.kernels.cuda.code.lane_search import Seat, choose_splits, my_code, trade_places
from mlwgpu.kernels.cuda.code.slots import (
    first_place,
    first_row,
    key_of,
    needs_values,
    waiting_depth,
    waiting_size,
    waiting_word,
    write_leaf,
    write_split,
)
from mlwgpu.kernels.cuda.code.toolkit import constructible
from mlwgpu.kernels.cuda.code.warp import (
    ballot,
    count,
    from_lane,
    lanes_before,
    my_lane,
    running_sum,
    segment_max,
    thread_count,
    thread_number,
)
from mlwgpu.kernels.cuda.nursery import LANE_CLASS, Nursery
from mlwgpu.kernels.layout import BINS, MISSING, Array, Job, int32, int64, row_weight, uint32, uint64
from mlwgpu.kernels.rules import may_split, rows_differ, settle_split, trial_flip, trial_tap


@constructible
class Lane(NamedTuple):
    """An idle lane looks like a node of one row, which takes part in every step and changes nothing."""

    row: int
    slot: int
    waiting: int
    nth: int  # my row's place in its node


def idle_lane(row: int) -> Lane:
    return Lane(int64(row), int32(1), waiting_word(int64(1), int64(0), int64(0)), int32(0))


def segment_of(mine: Lane) -> tuple[int, int, int]:
    first, size = int32(my_lane() - mine.nth), waiting_size(mine.waiting)
    return first, int32(first + size - 1), uint32(((int64(1) << size) - 1) << int64(first))


def is_mixed(job: Job, mine: Lane) -> bool:
    first, _, peers = segment_of(mine)
    return ballot(rows_differ(job.data, job.rule, mine.row, from_lane(mine.row, first))) & peers != 0


def can_grow(job: Job, mine: Lane, mixed: bool) -> bool:
    return mixed & may_split(job.rule, waiting_size(mine.waiting), waiting_depth(mine.waiting))


def take_nodes(nursery: Nursery, mine: Lane, n_busy: int, next_node: int) -> tuple[Lane, int, int]:
    """Seats nodes from this warp's share of the queue, for as long as they fit."""
    while next_node < nursery.queue_sizes[LANE_CLASS]:
        slot = nursery.queues[uint64(next_node)]
        waiting, nth = nursery.slots[uint64(slot)], int32(my_lane() - n_busy)
        if n_busy + waiting_size(waiting) > 32:
            break
        if 0 <= nth < waiting_size(waiting):
            mine = Lane(int64(nursery.rows[uint64(first_row(nursery, slot, waiting) + nth)]), slot, waiting, nth)
        n_busy, next_node = n_busy + waiting_size(waiting), next_node + (thread_count() >> 5)
    return mine, n_busy, next_node


def split_all(job: Job, nursery: Nursery, mine: Lane, swap: Array) -> Lane:
    """Splits every node of the warp, and moves each row to its child's segment."""
    rule, size, depth = job.rule, waiting_size(mine.waiting), waiting_depth(mine.waiting)
    first, last, peers = segment_of(mine)
    seat = Seat(mine.row, first, last, peers, key_of(nursery, mine.slot, size), swap)
    trial, cut = choose_splits(job, seat, can_grow(job, mine, is_mixed(job, mine)))
    tap, flip = trial_tap(rule, seat.key, trial), trial_flip(rule, seat.key, trial)
    code = my_code(job, seat, tap, flip)
    lefts, missing = uint32(ballot(code <= cut) & peers), ballot(code == (MISSING + flip) & 255) & peers != 0
    above = int32(0) if rule.random_cuts else segment_max(int32(-code if code > cut else -BINS), first, last)
    n_left, n_before = int64(count(lefts)), count(lefts & lanes_before(my_lane()))
    new_place = n_before if code <= cut else n_left + mine.nth - n_before
    row = from_lane(mine.row, trade_places(swap, my_lane(), int32(first + new_place), True))
    if cut < 0:  # it will be a leaf
        return Lane(row, mine.slot, waiting_word(size, rule.max_depth, int64(0)), mine.nth)
    middle, is_right = first_place(mine.slot, size) + n_left, mine.nth >= n_left
    if mine.nth == 0:
        word = settle_split(rule, (tap, flip, cut), -int64(above), missing, (n_left, size - n_left))
        write_split(nursery, mine.slot, word, middle)
    waiting = waiting_word(size - n_left if is_right else n_left, depth + 1, int64(0))
    return Lane(row, int32(2 * middle + is_right), waiting, int32(mine.nth - n_left * is_right))


def retire_leaves(job: Job, nursery: Nursery, mine: Lane, n_busy: int, swap: Array) -> tuple[Lane, int]:
    """Writes the nodes that cannot grow, and closes up the rest."""
    mixed, lane = is_mixed(job, mine), my_lane()
    grows = can_grow(job, mine, mixed)
    weight = running_sum(row_weight(job.data, mine.row), segment_of(mine)[0], int32)
    if lane < n_busy and not grows:
        if needs_values(job, mixed):
            nursery.rows[uint64(first_row(nursery, mine.slot, mine.waiting) + mine.nth)] = mine.row
        if mine.nth == waiting_size(mine.waiting) - 1:
            write_leaf(job, nursery, mine.slot, mine.waiting, mine.row, weight, mixed)
    growing = ballot(grows)
    source = trade_places(swap, lane, count(growing & lanes_before(lane)), grows) & 31
    row, slot = from_lane(mine.row, source), from_lane(mine.slot, source)
    moved = Lane(row, slot, from_lane(mine.waiting, source), from_lane(mine.nth, source))
    return moved if lane < count(growing) else idle_lane(mine.row), int64(count(growing))


def finish_subtrees(job: Job, nursery: Nursery, swap: Array) -> None:
    mine, n_busy, next_node = idle_lane(int64(1)), int64(0), thread_number() >> 5
    while True:
        mine, n_busy, next_node = take_nodes(nursery, mine, n_busy, next_node)
        if n_busy == 0:
            return
        mine, n_busy = retire_leaves(job, nursery, split_all(job, nursery, mine, swap), n_busy, swap)
