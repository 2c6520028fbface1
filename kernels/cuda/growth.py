"""Growing a batch of trees on the GPU, all at once: a block for each node down to 32 rows, then a warp's lanes."""

from collections.abc import Callable

import cupy

from mlwgpu.kernels.cuda.launch import WARP, Kernel, Shared, blocks_for, resident_warps
from mlwgpu.kernels.cuda.nursery import DRAWS, LANE_CLASS, MOST_TRIALS, Desk, Nursery
from mlwgpu.kernels.layout import BINS, SQUARED_ERROR, Array, Bag, Job, Part
from mlwgpu.kernels.rules import most_channels

THREADS, LANE_THREADS = 256, 128
DESK = Desk(Shared("int64", MOST_TRIALS), Shared("int32", WARP), Shared("float64", WARP))
SHARED_BYTES = 47 * 1024  # what any card gives a block, less the kernel's own arrays
SPILL_BYTES = 1 << 26
MOST_PLACES = 1 << 30  # slots are numbered in 31 bits
MOST_TREES = 65535  # the height of a grid
ROWS_PER_THREAD = 32  # of the largest node in a size class
WARP_BYTES = 4096  # of histograms for each warp of a team; more would leave no first-level cache
NODE_WAVES, LANE_WAVES = 4, 2  # times the warps that the card holds, which evens out unequal shares of a queue


def _row_type(job: Job) -> type:
    n_positions = job.bag.n_samples * job.bag.sample_step
    return cupy.uint32 if n_positions << job.data.position_shift <= 1 << 32 else cupy.int64


def _capacity(job: Job) -> int:
    return blocks_for(job.n_rows, WARP) * WARP


def workspace_bytes(job: Job, n_trees: int, n_threads: int) -> float:
    """Infinite for more trees than one batch can number."""
    n_places = n_trees * _capacity(job)
    if n_places > MOST_PLACES or n_trees > MOST_TREES:
        return float("inf")
    return n_places * (2 * cupy.dtype(_row_type(job)).itemsize + 16 + 5 + 4)  # rows, slots, queues, leaves' rows


def tree_keys(bag: Bag, seed: int, first_tree: int, n_trees: int) -> Array:
    keys = cupy.empty(n_trees, cupy.int64)
    Kernel("roots.fill_keys")(blocks_for(n_trees, WARP), WARP, bag, seed, first_tree, keys)
    return keys


def _plant(job: Job, first_tree: int, n_trees: int) -> Nursery:
    n_places = n_trees * _capacity(job)
    counters = cupy.zeros(32 + n_trees, cupy.int32)
    nursery = Nursery(
        keys=tree_keys(job.bag, job.seed, first_tree, n_trees),
        first_tree=first_tree,
        capacity=_capacity(job),
        n_places=n_places,
        rows=cupy.empty(2 * n_places, _row_type(job)),
        slots=cupy.empty(2 * n_places, cupy.int64),
        marks=cupy.zeros(n_places // WARP, cupy.int64),
        queues=cupy.empty(n_places + (n_places >> (LANE_CLASS - 1)), cupy.int32),
        queue_sizes=counters[:32],
    )
    threads = min(THREADS, blocks_for(job.n_rows, DRAWS * WARP) * WARP)
    grid, sizes = (blocks_for(job.n_rows, DRAWS * threads), n_trees), counters[32:]
    Kernel("roots.draw_rows")(grid, threads, job.data, job.bag, nursery, sizes)
    Kernel("roots.queue_roots")(blocks_for(n_trees, WARP), WARP, nursery, sizes)
    return nursery


def _team_warps(level: int, most_nodes: int, trial_bytes: int) -> int:
    """Enough for the node's rows, for the card if nodes are few, and for the shared memory that the team takes up."""
    for_rows = (1 << level) // (WARP * ROWS_PER_THREAD)
    for_card = min(resident_warps() // most_nodes, (1 << level) // (2 * WARP))
    return min(max(1, for_rows, for_card, min(trial_bytes // 6144, 8)), 32)


def _split_nodes(job: Job, nursery: Nursery, level: int) -> None:
    rule = job.rule
    sums = cupy.dtype(cupy.int64 if rule.criterion == SQUARED_ERROR else cupy.int32)
    trial_bytes = 0 if rule.blind else int(most_channels(rule)) * BINS * sums.itemsize
    class_bytes = 0 if rule.blind or rule.criterion == SQUARED_ERROR else rule.n_outputs * sums.itemsize
    most_nodes = nursery.n_places >> (level - 1)
    warps = _team_warps(level, most_nodes, trial_bytes)
    blocks = min(most_nodes, blocks_for(NODE_WAVES * resident_warps(), warps))
    task = (job, nursery, level, DESK, Shared(sums.name))
    if trial_bytes + class_bytes <= SHARED_BYTES:
        wanted = min(warps * WARP_BYTES, trial_bytes * (rule.n_tries << rule.two_ways))
        sum_bytes = max(trial_bytes, min(wanted, SHARED_BYTES - class_bytes))
        split = Kernel("nodes.split_nodes")
        split(blocks, warps * WARP, *task, sum_bytes // sums.itemsize, shared_bytes=sum_bytes + class_bytes)
    else:
        blocks = min(blocks, blocks_for(SPILL_BYTES, trial_bytes))
        spill = cupy.empty(blocks * trial_bytes // sums.itemsize, sums)
        Kernel("nodes.split_spilling")(blocks, warps * WARP, *task, spill, shared_bytes=class_bytes)


def _finish_subtrees(job: Job, nursery: Nursery) -> None:
    warps = min(blocks_for(nursery.n_places, 2 * WARP), LANE_WAVES * resident_warps())
    kernel = Kernel("lanes.finish_subtrees")
    kernel(blocks_for(warps * WARP, LANE_THREADS), LANE_THREADS, job, nursery, Shared("int32", LANE_THREADS))


def _compact(job: Job, nursery: Nursery) -> Part:
    n_trees, counts = len(nursery.keys), cupy.empty(len(nursery.marks) + 1, cupy.int64)
    Kernel("compact.count_marks")(blocks_for(len(counts), THREADS), THREADS, nursery.marks, counts)
    totals = counts.cumsum()
    n_with_values, n_leaves = divmod(int(totals[-1]), 1 << 32)  # the batch's one wait for the card
    part = Part(
        nodes=cupy.empty(2 * n_leaves - n_trees, cupy.int64),
        node_starts=cupy.empty(n_trees + 1, cupy.int64),
        values=cupy.empty(n_with_values * job.rule.n_outputs, job.value_type),
        value_starts=cupy.empty(n_trees + 1, cupy.int64),
    )
    leaf_rows = cupy.empty(n_with_values, cupy.int64)
    blocks = min(blocks_for(nursery.n_places, THREADS), resident_warps())
    Kernel("compact.compact_nodes")(blocks, THREADS, job, nursery, totals, part, leaf_rows)
    if n_with_values:
        blocks = min(blocks_for(len(part.values), THREADS), resident_warps())
        Kernel("compact.fill_leaves")(blocks, THREADS, job, nursery, leaf_rows, part.values)
    return part


def grow(job: Job, first_tree: int, n_trees: int, n_threads: int, advance: Callable[[int], None]) -> Part:
    nursery = _plant(job, first_tree, n_trees)
    for level in range((job.n_rows - 1).bit_length(), LANE_CLASS, -1):
        _split_nodes(job, nursery, level)
    _finish_subtrees(job, nursery)
    part = _compact(job, nursery)
    advance(n_trees)
    return part
