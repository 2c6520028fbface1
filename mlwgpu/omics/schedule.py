"""Where a study's tasks run."""

from collections.abc import Iterator

from joblib import Parallel, delayed, parallel_config

from mlwgpu.cluster import Client, run_tasks
from mlwgpu.device import CPU
from mlwgpu.forest.runtime import count_threads
from mlwgpu.omics.fold import FoldResult, Plan, Task, finish_task, prepare_task, run_task
from mlwgpu.profiling import stage

_FEWEST_PROCESSES = 4
_FEWEST_SELECTIONS = 40  # fewer are done before processes could start
_PROCESS_BYTES = 500 * 2**20
_COPIES = 8  # of the data, that a process may hold at once


def _count_processes(plan: Plan, tasks: list[Task]) -> int:
    each = _PROCESS_BYTES + _COPIES * sum(values.nbytes for values in plan.values.values())
    processes = min(count_threads(plan.forest.n_jobs), len(tasks), CPU.free_bytes() // (2 * each))
    return processes if processes >= _FEWEST_PROCESSES and len(tasks) * plan.inner_folds >= _FEWEST_SELECTIONS else 0


def _with_processes(plan: Plan, tasks: list[Task], processes: int) -> Iterator[tuple[Task, FoldResult]]:
    """Selections and baselines use one core each and would keep a GPU waiting, so several run at once."""
    single = plan.on_one_core()
    for start in range(0, len(tasks), processes):
        batch = tasks[start : start + processes]
        with stage("selection and baselines"), parallel_config("loky", inner_max_num_threads=1):
            prepared = Parallel(processes, max_nbytes=None)(delayed(prepare_task)(single, task) for task in batch)
        for task, ready in zip(batch, prepared, strict=True):
            yield task, finish_task(plan, task, ready)


def schedule(plan: Plan, tasks: list[Task], client: Client | None) -> Iterator[tuple[Task, FoldResult]]:
    """Yields each task with its result, which is the same wherever it ran."""
    processes = 0 if client else _count_processes(plan, tasks)
    return _with_processes(plan, tasks, processes) if processes else run_tasks(run_task, plan, tasks, client)
