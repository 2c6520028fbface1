"""Steps that the 32 lanes of a warp take together. A segment is the lanes from `first` to `last`."""

from typing import Any

from mlwgpu.kernels.cuda.code.toolkit import cuda
from mlwgpu.kernels.layout import int32, int64, uint32

ALL = 0xFFFFFFFF


def thread_number() -> int:
    return int64(cuda.blockIdx.x) * int64(cuda.blockDim.x) + int64(cuda.threadIdx.x)


def thread_count() -> int:
    return int64(cuda.gridDim.x) * int64(cuda.blockDim.x)


def my_lane() -> int:
    return int32(cuda.threadIdx.x & 31)


def ballot(flag: bool) -> int:
    return uint32(cuda.ballot_sync(ALL, flag))


def count(mask: int) -> int:
    return int32(cuda.popc(uint32(mask)))


def lanes_before(lane: int) -> int:
    return uint32((int64(1) << int64(lane)) - 1)


def from_lane(value: Any, lane: int) -> Any:
    return cuda.shfl_sync(ALL, value, int32(lane))


def warp_max(value: Any) -> Any:
    for bit in range(5):
        other = cuda.shfl_xor_sync(ALL, value, int32(1 << bit))
        value = other if other > value else value
    return value


def running_sum(value: Any, first: int, number_type: Any) -> Any:
    """From the segment's first lane up to and including mine."""
    total, reach = number_type(value), int32(my_lane() - first)
    for bit in range(5):
        other = cuda.shfl_up_sync(ALL, total, int32(1 << bit))
        total = number_type(total + other) if reach >= int32(1 << bit) else total
    return total


def segment_max(value: Any, first: int, last: int) -> Any:
    reach = int32(my_lane() - first)
    for bit in range(5):
        other = cuda.shfl_up_sync(ALL, value, int32(1 << bit))
        value = other if (reach >= int32(1 << bit)) & (other > value) else value
    return from_lane(value, last)
