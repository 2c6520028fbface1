"""Time and memory as rows, columns, windows and classes grow, and the peak under a limit on memory."""

import resource
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks import peers
from benchmarks.harness import MEGABYTE, Case, Options, Skip, Trial
from benchmarks.learning import learn, of_kind
from benchmarks.suites.model import paper_sized
from benchmarks.synthetic import clusters
from mlwgpu.device import CPU

WINDOW, TREES = 100, 48
# The usual rows, columns and classes, and the sizes that one of them takes.
CURVES = {
    "rows": ((0, 28, 2), (1_000, 10_000, 100_000, 1_000_000)),
    "columns": ((1_000, 0, 3), (100, 1_000, 10_000, 100_000)),
    "windows": ((246, 0, 3), (10, 100, 1_000, 3_000)),  # of each sample
    "classes": ((16_000, 16, 0), (2, 8, 32, 128, 512)),
}
LIMIT_MB = {"cpu": 250, "cuda": 500}
LIMITS = ("unlimited", "memory_limit", "address_cap")


def cases(options: Options) -> Iterator[Case]:
    for name, (_, sizes) in CURVES.items():
        for size in sizes[: options.size(len(sizes), 2)]:
            yield Case(name, str(size), partial(point, size=size))
    yield from (Case("tenfold", str(times), partial(whole_model, times=times)) for times in (1, 10))
    yield from (Case("memory", limit, under_limit) for limit in LIMITS)


def point(trial: Trial, size: int) -> None:
    scans = trial.case.workload == "windows"
    n, width, n_classes = (usual or size + scans * (WINDOW - 1) for usual in CURVES[trial.case.workload][0])
    data = clusters(n if trial.case.workload == "rows" else trial.options.size(n, 100), width, n_classes, 0.3)
    scanning = {"windows": [WINDOW], "forests": ["random"], "max_windows": None, "pooling": None} if scans else {}
    trial.record(x=size)
    learn(trial, of_kind(trial, "scanner" if scans else "random", TREES, **scanning), [data])


def whole_model(trial: Trial, times: int) -> None:
    """The default model, on so many times the paper's rows."""
    trial.record(x=times)
    learn(trial, of_kind(trial, "model", 300), [paper_sized(trial.options, times)], once=trial.device is CPU)


@contextmanager
def _address_cap(room: int | None) -> Iterator[None]:
    """The system refuses any allocation that would add more than `room` bytes to this process."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    if room is not None:
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def under_limit(trial: Trial) -> None:
    """A forest on a memory-mapped table. The three cases' scores must agree, as a limit never changes the model."""
    kind, limit = trial.case.kind, int(LIMIT_MB[trial.device.name] * MEGABYTE)
    if kind == "address_cap" and (trial.device is not CPU or not psutil.LINUX):
        raise Skip("needs Linux and the CPU")
    data = clusters(trial.options.size(1_000_000, 1_000), 28, 2, 0.3, 5_000)
    model = of_kind(trial, "random", TREES, memory_limit=limit if kind == "memory_limit" else None)(data, 0)
    model.fit(data.X[:5_000], data.y[:5_000])  # loads the kernels, which no limit covers
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "X.npy"), data.X)
        X = np.load(path, mmap_mode="r")
        X.sum()  # the file's pages count as resident once read, though the system can drop them
        with _address_cap(limit if kind == "address_cap" else None):
            trial.measure(partial(model.fit, X, data.y), once=True)
    trial.record(limit_mb=None if kind == "unlimited" else limit / MEGABYTE)
    trial.record(score=peers.score(model.predict_proba(data.X_test), data.y_test))
