"""A block of any whole number of warps, at work on one node."""

from typing import Any, NamedTuple

from mlwgpu.kernels.cuda.code.toolkit import constructible, cuda
from mlwgpu.kernels.cuda.code.warp import my_lane, warp_max
from mlwgpu.kernels.cuda.nursery import UNROLL
from mlwgpu.kernels.layout import BINS, Array, Data, code_at, int32, int64, row_cell, uint64


@constructible
class Team(NamedTuple):
    me: int
    size: int
    sums: Array  # histograms: trials by channels by bins
    class_channels: Array
    offsets: Array
    cells: Array
    scores: Array


@constructible
class Node(NamedTuple):
    rows: Array  # the whole nursery's
    first: int
    size: int
    key: int


def team_max(team: Team, value: Any, cells: Array) -> Any:
    value = warp_max(value)
    if team.size > 32:
        if my_lane() == 0:
            cells[team.me >> 5] = value
        cuda.syncthreads()
        value = warp_max(cells[min(int64(my_lane()), (team.size >> 5) - 1)])
        cuda.syncthreads()
    return value


def team_min(team: Team, value: int) -> int:
    return -int64(team_max(team, int32(-value), team.cells))


def team_any(flag: bool) -> bool:
    return cuda.syncthreads_or(int32(flag)) != 0


def row_at(node: Node, i: int) -> int:
    """Past the end, the last row: a thread can load first and ask later whether it counts."""
    return int64(node.rows[uint64(node.first + min(i, node.size - 1))])


def code_range(data: Data, team: Team, node: Node, tap: int, flip: int) -> tuple[int, int]:
    low, high, offset = int32(BINS), int32(0), tap * data.tap_step
    for i in range(team.me, node.size, team.size * UNROLL):
        for ahead in range(UNROLL):
            code = int32(code_at(data, row_cell(data, row_at(node, i + ahead * team.size)) + offset, flip))
            low, high = min(low, code), max(high, code)
    return team_min(team, low), int64(team_max(team, high, team.cells))
