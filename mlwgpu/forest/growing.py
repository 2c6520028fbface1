"""Growing forests in batches that fit the memory budget, here or on a cluster. Neither changes a tree."""

import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlwgpu.cluster import run_tasks
from mlwgpu.device import CPU, CUDA, Array, device_of, resolve_device, to_host
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.trees import Trees, move_part, part_bytes
from mlwgpu.kernels.layout import Job, Part
from mlwgpu.profiling import stage

RESIDENT_SHARE = 0.4  # of a GPU's budget, for finished trees
HOST_BATCH_BYTES = 1 << 32  # a batch is copied once, so it is kept small beside the model
TASKS_PER_THREAD = 4
SMALLER_TREES = "Use fewer trees, or smaller ones (min_samples_leaf, max_depth, max_samples)."


class Order(NamedTuple):
    job: Job
    first_tree: int
    n_trees: int
    trees: Trees  # to be filled


def _most_tree_bytes(job: Job) -> int:
    return job.n_rows * (16 + job.rule.n_outputs * np.dtype(job.value_type).itemsize)


def _batch_size(job: Job, n_left: int, runtime: Runtime) -> tuple[int, int]:
    """The trees of the next batch and its threads: an even share of those left, and as many as surely fit."""
    workspace, room, n_threads = runtime.device.kernels.workspace_bytes, runtime.room(), runtime.n_threads
    runtime.need(workspace(job, 1, 1), f"growing a tree on {job.n_rows:,} rows")
    while n_threads > 1 and workspace(job, n_threads, n_threads) > room:
        n_threads -= 1
    least, size = 1, n_left
    if runtime.device is CPU:
        least, room = n_threads, min(room // 2, HOST_BATCH_BYTES)
    while size > least and workspace(job, size, n_threads) + size * _most_tree_bytes(job) > room:
        size = max(least, size * 7 // 8)
    return -(-n_left // -(-n_left // size)), n_threads


def _make_way(job: Job, runtime: Runtime) -> None:
    """Sends the oldest finished trees to the host, until the rest keep to their share and a tree can grow."""
    forests = [trees for trees in (forest() for forest in runtime.forests) if trees is not None]
    places = [
        (trees.parts, nth) for trees in forests for nth, part in enumerate(trees.parts) if device_of(part.nodes) is CUDA
    ]
    excess = sum(part_bytes(parts[nth]) for parts, nth in places) - RESIDENT_SHARE * runtime.budget
    excess = max(excess, CUDA.kernels.workspace_bytes(job, 1, 1) - runtime.room())
    for parts, nth in places:
        if excess > 0:
            excess -= part_bytes(parts[nth])
            Runtime(CPU).need(part_bytes(parts[nth]), "the finished trees", SMALLER_TREES)
            parts[nth] = move_part(parts[nth], CPU)


def _grow_here(order: Order, runtime: Runtime) -> Trees:
    job, trees, done, most = order.job, order.trees, 0, order.n_trees
    runtime.forests.append(weakref.ref(trees))
    while done < order.n_trees:
        if runtime.device is CUDA:
            _make_way(job, runtime)
        elif done:
            runtime.need(
                trees.nbytes / done * (order.n_trees - done), f"{order.n_trees - done} more trees", SMALLER_TREES
            )
        size, n_threads = _batch_size(job, min(most, order.n_trees - done), runtime)
        try:
            part = runtime.device.kernels.grow(job, order.first_tree + done, size, n_threads, runtime.advance)
        except MemoryError as error:  # another program has taken memory since the budget was set
            if size == 1:
                raise MemoryError(f"Memory ran out while growing one tree on {job.n_rows:,} rows: {error}") from error
            most = size // 2
            continue
        trees.parts.append(Part(*map(runtime.hold, part)))
        done += size
        del part  # or it would stay on the GPU after it is sent to the host
    return trees


def _map_arrays(record: Any, move: Any, moved: dict[int, Array]) -> Any:
    """An array that several records share stays shared, and so is sent once."""
    if isinstance(record, tuple):
        return type(record)(*(_map_arrays(field, move, moved) for field in record))
    if getattr(record, "ndim", 0) and id(record) not in moved:
        moved[id(record)] = move(record)
    return moved.get(id(record), record)


def _grow_on_worker(shared: tuple[list[tuple[Job, int]], str, int | None], task: tuple[int, int, int]) -> list[Part]:
    (jobs, device_name, memory_limit), (nth, first, count) = shared, task
    runtime, (job, reach) = Runtime(resolve_device(device_name), memory_limit=memory_limit), jobs[nth]
    job = _map_arrays(job, runtime.device.put, {})
    trees = Trees([], job.rule.criterion, job.rule.n_outputs, reach, job.seed)
    return [move_part(part, CPU) for part in _grow_here(Order(job, first, count, trees), runtime).parts]


def _grow_on_cluster(orders: Sequence[Order], runtime: Runtime) -> None:
    n_shares = TASKS_PER_THREAD * max(1, sum(runtime.client.nthreads().values())) // len(orders) + 1
    tasks = [
        (nth, order.first_tree + int(share[0]), len(share))
        for nth, order in enumerate(orders)
        for share in np.array_split(range(order.n_trees), min(n_shares, order.n_trees))
    ]
    moved: dict[int, Array] = {}
    sent = [(_map_arrays(order.job, to_host, moved), order.trees.reach) for order in orders]
    grown = {}
    for task, parts in run_tasks(
        _grow_on_worker, (sent, runtime.worker_device, runtime.memory_limit), tasks, runtime.client
    ):
        grown[task] = parts
        runtime.advance(task[2])
    for task in tasks:
        orders[task[0]].trees.parts += grown[task]


def grow_orders(orders: Sequence[Order], runtime: Runtime) -> Iterator[Trees]:
    if runtime.client is not None and orders:
        with stage("forests on the cluster"):
            _grow_on_cluster(orders, runtime)
    for order in orders:
        if runtime.client is None:
            with stage("completely random forest" if order.job.rule.blind else "forest"):
                _grow_here(order, runtime)
        yield order.trees
