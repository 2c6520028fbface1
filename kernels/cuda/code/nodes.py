"""Splitting the nodes of one size class, a block each.

A block goes on with a child that is still in the class, and queues the others for later launches. So a forest takes
one launch for each halving of its rows, however deep it grows, and the host never has to look.
"""

from mlwgpu.kernels.cuda.code.histograms import choose_split
from mlwgpu.kernels.cuda.code.slots import (
    enqueue,
    first_place,
    first_row,
    key_of,
    queue_start,
    size_class,
    waiting_depth,
    waiting_size,
    waiting_word,
    write_leaf,
    write_split,
)
from mlwgpu.kernels.cuda.code.team import Node, Team, row_at, team_any, team_min
from mlwgpu.kernels.cuda.code.toolkit import cuda
from mlwgpu.kernels.cuda.code.warp import ballot, count, from_lane, lanes_before, my_lane
from mlwgpu.kernels.cuda.nursery import UNROLL, Desk, Nursery
from mlwgpu.kernels.layout import (
    BINS,
    MISSING,
    SQUARED_ERROR,
    Array,
    Job,
    code_at,
    int32,
    int64,
    row_cell,
    row_weight,
    uint64,
)
from mlwgpu.kernels.rules import first_output, may_split, rows_differ, settle_split, trial_flip, trial_tap


def is_mixed(job: Job, team: Team, node: Node) -> bool:
    for first in range(0, node.size, team.size):
        if team_any(rows_differ(job.data, job.rule, row_at(node, first + team.me), row_at(node, int64(0)))):
            return True
    return False


def reset_counters(team: Team) -> None:
    if team.me < 2:
        team.cells[team.me] = 0
    cuda.syncthreads()


def read_counter(team: Team) -> int:
    cuda.syncthreads()
    value = int64(team.cells[0])
    cuda.syncthreads()
    return value


def node_weight(job: Job, team: Team, node: Node) -> int:
    reset_counters(team)
    weight = int64(0)
    for i in range(team.me, node.size, team.size):
        weight += row_weight(job.data, row_at(node, i))
    cuda.atomic.add(team.cells, 0, int32(weight))
    return read_counter(team)


def claim_places(team: Team, n_left: int, n_right: int) -> tuple[int, int]:
    """Room for this warp's rows: how many have gone left, and right, before them."""
    claimed = int32(0)
    if my_lane() < 2:
        claimed = cuda.atomic.add(team.cells, my_lane(), int32(n_right if my_lane() else n_left))
    return from_lane(claimed, 0), from_lane(claimed, 1)


def partition(job: Job, team: Team, node: Node, moved_to: int, chosen: tuple[int, int, int]) -> tuple[int, int]:
    """Moves the rows, left ones to the front. Returns the split's word and how many went left."""
    tap, flip, cut = chosen
    rows, codes = cuda.local.array(UNROLL, node.rows.dtype), cuda.local.array(UNROLL, int32)
    lane, offset, above, missing = int64(my_lane()), tap * job.data.tap_step, int32(BINS), False
    reset_counters(team)
    for first in range((team.me - lane) * UNROLL, node.size, team.size * UNROLL):
        n_live, n_left = min(node.size - first, 32 * UNROLL), int32(0)
        for ahead in range(UNROLL):
            rows[ahead] = row_at(node, first + 32 * ahead + lane)
        for ahead in range(UNROLL):
            codes[ahead] = code_at(job.data, row_cell(job.data, rows[ahead]) + offset, flip)
        for ahead in range(UNROLL):
            n_left = int32(n_left + count(ballot((32 * ahead + lane < n_live) & (codes[ahead] <= cut))))
            above = min(above, codes[ahead]) if codes[ahead] > cut else above
            missing |= codes[ahead] == (MISSING + flip) & 255
        left, right = claim_places(team, n_left, int32(n_live - n_left))
        for ahead in range(UNROLL):
            lefts = ballot(codes[ahead] <= cut)
            n_before = count(lefts & lanes_before(lane))
            place = int32(left + n_before if codes[ahead] <= cut else node.size - 1 - (right + lane - n_before))
            if 32 * ahead + lane < n_live:
                node.rows[uint64(moved_to + place)] = rows[ahead]
            left, right = int32(left + count(lefts)), int32(right + 32 - count(lefts))
    total_left = read_counter(team)
    lowest_right = int64(0) if job.rule.random_cuts else team_min(team, above)
    sizes = (total_left, node.size - total_left)
    return settle_split(job.rule, chosen, lowest_right, team_any(missing), sizes), total_left


def grow_node(job: Job, nursery: Nursery, team: Team, slot: int, waiting: int, level: int) -> tuple[int, int]:
    """Returns the slot and waiting word of the child to go on with; the slot is -1 if there is none."""
    size, depth, other_half = waiting_size(waiting), waiting_depth(waiting), 1 - (waiting & 1)
    node = Node(nursery.rows, first_row(nursery, slot, waiting), size, key_of(nursery, slot, size))
    mixed, trial, cut = is_mixed(job, team, node), int64(0), int64(-1)
    if mixed and may_split(job.rule, size, depth):
        trial, cut = choose_split(job, team, node)
    if cut < 0:
        weight = node_weight(job, team, node)
        if team.me == 0:
            write_leaf(job, nursery, slot, waiting, row_at(node, int64(0)), weight, mixed)
        return int64(-1), int64(0)
    chosen = (trial_tap(job.rule, node.key, trial), trial_flip(job.rule, node.key, trial), cut)
    word, n_left = partition(job, team, node, other_half * nursery.n_places + first_place(slot, size), chosen)
    middle = first_place(slot, size) + n_left
    if team.me == 0:
        write_split(nursery, slot, word, middle)
    my_size = size - n_left if team.me else n_left
    if team.me < 2 and size_class(my_size) < level:
        enqueue(nursery, 2 * middle + team.me, waiting_word(my_size, depth + 1, other_half))
    larger = max(n_left, size - n_left)
    next_slot = 2 * middle + int64(larger > n_left) if size_class(larger) == level else int64(-1)
    return next_slot, waiting_word(larger, depth + 1, other_half)


def grow_queue(job: Job, nursery: Nursery, level: int, desk: Desk, sums: Array, class_channels: Array) -> None:
    me, size = int64(cuda.threadIdx.x), int64(cuda.blockDim.x)
    team = Team(me, size, sums, class_channels, desk.offsets, desk.cells, desk.scores)
    if job.rule.blind == 0 and job.rule.criterion != SQUARED_ERROR:
        for label in range(team.me, job.rule.n_outputs, team.size):
            class_channels[label] = first_output(job.rule) + label
    for i in range(int64(cuda.blockIdx.x), int64(nursery.queue_sizes[level]), int64(cuda.gridDim.x)):
        slot = int64(nursery.queues[queue_start(nursery, level) + i])
        waiting = nursery.slots[slot]
        while slot >= 0:
            slot, waiting = grow_node(job, nursery, team, slot, waiting, level)


def split_nodes(job: Job, nursery: Nursery, level: int, desk: Desk, shared: Array, n_sums: int) -> None:
    """Histograms are in shared memory, and the classes' channels behind them."""
    grow_queue(job, nursery, level, desk, shared[:n_sums], shared[n_sums:])


def split_spilling(job: Job, nursery: Nursery, level: int, desk: Desk, shared: Array, spill: Array) -> None:
    """For more outputs than shared memory holds: each block has its own stretch of `spill`."""
    n_sums = len(spill) // int64(cuda.gridDim.x)
    grow_queue(job, nursery, level, desk, spill[int64(cuda.blockIdx.x) * n_sums :][:n_sums], shared)
