"""Runs a case in another process, and takes its times and peak memory."""

import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from threading import Event
from typing import Any, NamedTuple

import psutil

from mlwgpu.device import CPU, CUDA, Array, Device

OURS = "mlwgpu"
MEGABYTE = 1e6
SAMPLING_SECONDS = 0.01
LONG_SECONDS = 10.0  # a call is not repeated once its runs have taken this long

Row = dict[str, Any]


@dataclass(frozen=True)
class Options:
    device: Device = CPU
    threads: tuple[int, ...] = (1,)
    peers: tuple[str, ...] = (OURS,)
    tiny: bool = False
    trees: int | None = None
    repeats: int = 3
    timeout: float = 900.0
    share_processes: bool = False
    path: str = ""
    target: str = ""
    labels: str | None = None
    regression: bool = False

    def size(self, full: int, tiny: int) -> int:
        return min(full, tiny) if self.tiny else full

    def n_trees(self, usual: int) -> int:
        return self.trees or self.size(usual, 6)


class Case(NamedTuple):
    workload: str
    kind: str
    task: Callable[["Trial"], None]  # sent to another process, so a module's function or a partial of one
    peer: str = OURS
    threads: int | None = None  # by default, the most that were asked for


class Skip(Exception):
    """A case that cannot run here."""


@dataclass
class Trial:
    """A running case's stopwatch. Figures are sent as they come, so a timeout keeps those already taken."""

    case: Case
    options: Options
    device: Device
    threads: int
    send: Callable[[Row], None]

    @property
    def placement(self) -> dict[str, Any]:
        return {"device": self.device.name, "n_jobs": self.threads}

    def record(self, **figures: Any) -> None:
        self.send(figures)

    def put(self, array: Array) -> Array:
        return self.device.put(array) if hasattr(array, "__array_interface__") else array

    def time(self, work: Callable[[], Any]) -> tuple[float, Any]:
        self.device.synchronize()
        start = time.perf_counter()
        result = work()
        self.device.synchronize()
        return time.perf_counter() - start, result

    def runs(self, work: Callable[[], Any], calls: int = 1) -> list[float]:
        """Seconds of each of `calls` times the repeats."""
        seconds: list[float] = []
        while len(seconds) < calls * self.options.repeats and sum(seconds) < LONG_SECONDS:
            seconds.append(self.time(work)[0])
        return seconds

    def measure(self, work: Callable[[], Any], once: bool = False) -> tuple[float, Any]:
        """Records the first call's time and memory, then the best time. Returns that, and the first call's result."""
        with self._watching_memory():
            cold, result = self.time(work)
        self.record(cold_s=cold)
        # Our own first call may have compiled kernels, however long it took.
        warm = [] if once or (cold > LONG_SECONDS and self.case.peer != OURS) else self.runs(work)
        self.record(seconds=min([cold, *warm]), warm_s=warm)
        return min([cold, *warm]), result

    @contextmanager
    def _watching_memory(self) -> Iterator[None]:
        """The parent samples the host's memory, as a peer may hold the interpreter's lock throughout."""
        self.record(watch=True, start_mb=_host_mb(psutil.Process()))
        with self._watching_gpu() if self.device is CUDA else nullcontext():
            yield
        self.record(watch=False, end_mb=_host_mb(psutil.Process()))

    @contextmanager
    def _watching_gpu(self) -> Iterator[None]:
        """Asks the driver, so that every library's allocations count, and the blocks that its pool keeps."""

        def used_mb() -> float:
            free, total = CUDA.xp.cuda.runtime.memGetInfo()
            return (total - free) / MEGABYTE

        def peak_mb() -> float:
            peak = 0.0
            while not done.wait(SAMPLING_SECONDS):
                peak = max(peak, used_mb())
            return max(peak, used_mb())

        CUDA.xp.get_default_memory_pool().free_all_blocks()
        start, done = used_mb(), Event()
        with ThreadPoolExecutor(1) as sampler:
            peak = sampler.submit(peak_mb)
            try:
                yield
            finally:
                done.set()
        self.record(gpu_mb=peak.result(), added_mb=peak.result() - start)


def _host_mb(process: psutil.Process) -> float:
    return process.memory_info().rss / MEGABYTE


def _serve(pipe: Connection) -> None:
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            case, options, device, threads = pipe.recv()
            trial = Trial(case, options, device, threads, pipe.send)
            try:
                trial.case.task(trial)
                trial.record(status="ok")
            except Skip as reason:
                trial.record(status="skipped", note=str(reason))
            except Exception as error:  # one case's failure is a result, and the others still run
                trial.record(status="failed", note=f"{type(error).__name__}: {error}")


class Worker:
    """A process that runs cases one by one."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end,))  # in a daemon, joblib would use one thread
        self.process.start()
        far_end.close()

    def run(self, case: Case, options: Options, device: Device, threads: int) -> Row:
        self.pipe.send((case, options, device, threads))
        row: Row = {}
        watched, peak, deadline = psutil.Process(self.process.pid), 0.0, time.monotonic() + options.timeout
        try:
            while "status" not in row:
                if (left := deadline - time.monotonic()) < 0:
                    self.stop()
                    row |= {"status": "timeout", "note": f"stopped after {options.timeout:g} s"}
                elif self.pipe.poll(SAMPLING_SECONDS if row.get("watch") else left):
                    row |= self.pipe.recv()
                elif row.get("watch"):
                    peak = max(peak, _host_mb(watched))
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            self.stop()
            row |= {"status": "failed", "note": f"its process ended with code {self.process.exitcode}"}
        if row.pop("watch", None) is not None:
            start = row.pop("start_mb")
            row["host_mb"] = max(peak, start, row.pop("end_mb", 0.0))
            row.setdefault("added_mb", row["host_mb"] - start)
        return row

    def stop(self) -> None:
        self.pipe.close()
        self.process.join(0.2)
        self.process.kill()
        self.process.join()


def run_cases(cases: Iterable[tuple[str, Case, Device]], options: Options) -> Iterator[Row]:
    """A row for each (suite, case, device). Peers never share a process, and by default neither do cases."""
    workers: dict[str, Worker] = {}
    try:
        for suite, case, device in cases:
            threads, key = case.threads or max(options.threads), case.peer
            if key not in workers:
                workers[key] = Worker()
            row = workers[key].run(case, options, device, threads)
            if not options.share_processes or not workers[key].process.is_alive():
                workers.pop(key).stop()
            names = {"suite": suite, "workload": case.workload, "kind": case.kind, "peer": case.peer}
            yield names | {"device": device.name, "threads": threads} | row
    finally:
        for worker in workers.values():
            worker.stop()
