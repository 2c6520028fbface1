"""Time and peak memory by stage: `with mlwgpu.profile() as p: ...`, then `print(p)` or `p.save_trace(path)`."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlwgpu.device import CUDA

SAMPLING_SECONDS = 0.005
MEGABYTE = 1e6

_NOTHING = nullcontext()
_profiles: list["Profile"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_profiles.clear)  # nobody would read a child's copy, and its lock may be held


def stage(name: str) -> AbstractContextManager[None]:
    """Marks a block of work for the profiles that are on. With none on, it does nothing."""
    return _recorded(name) if _profiles else _NOTHING


@contextmanager
def profile() -> Iterator["Profile"]:
    """Records the stages that any thread of this process runs inside the block."""
    result = Profile()
    with _recording_compilation(result), _repeating(result._sample_host), result._span("total"):
        _profiles.append(result)
        try:
            yield result
        finally:
            if result in _profiles:  # not so in a forked child
                _profiles.remove(result)


@dataclass(eq=False)
class Stage:
    """All the runs of one stage. `path` names it and the stages around it, outermost first."""

    path: tuple[str, ...]
    calls: int = 0
    seconds: float = 0.0
    host_bytes: int = 0
    gpu_bytes: int = 0


class Profile:
    """What `profile()` has recorded."""

    def __init__(self) -> None:
        self._process = import_module("psutil").Process()
        self._owner = threading.get_ident()
        self._origin = time.perf_counter()
        self._lock = threading.RLock()
        self._open: dict[int, list[Stage]] = {self._owner: []}  # by thread, outermost first
        self._finished: list[tuple[Stage, float, int]] = []  # a run, its start and its thread

    @property
    def stages(self) -> list[Stage]:
        """Totals of the finished stages, each followed by those inside it, in the order that they first began."""
        totals: dict[tuple[str, ...], Stage] = {}
        for run, _, _ in sorted(self._finished, key=lambda finished: finished[1]):
            for depth in range(1, len(run.path) + 1):
                total = totals.setdefault(run.path[:depth], Stage(run.path[:depth]))
            total.calls += 1
            total.seconds += run.seconds
            total.host_bytes = max(total.host_bytes, run.host_bytes)
            total.gpu_bytes = max(total.gpu_bytes, run.gpu_bytes)
        rank = {path: position for position, path in enumerate(totals)}
        return sorted(totals.values(), key=lambda total: [rank[total.path[: n + 1]] for n in range(len(total.path))])

    def __repr__(self) -> str:
        stages = self.stages
        whole = stages[0].seconds if stages and stages[0].calls else time.perf_counter() - self._origin
        rows = [["stage", "calls", "seconds", "share", "host MB", "GPU MB"]]
        for total in stages:
            name = "  " * (len(total.path) - 1) + total.path[-1]
            peaks = [f"{peak / MEGABYTE:,.0f}" for peak in (total.host_bytes, total.gpu_bytes)]
            rows.append([name, f"{total.calls:,}", f"{total.seconds:.4f}", f"{total.seconds / whole:.0%}", *peaks])
        shown = slice(1, None if any(total.gpu_bytes for total in stages) else -1)
        width = max(len(row[0]) for row in rows)
        return "\n".join(row[0].ljust(width) + "".join(cell.rjust(11) for cell in row[shown]) for row in rows)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes every run of every stage in Chrome's trace format, which Perfetto opens too."""
        events = [
            {
                "name": run.path[-1],
                "ph": "X",
                "ts": (start - self._origin) * 1e6,
                "dur": run.seconds * 1e6,
                "pid": self._process.pid,
                "tid": thread,
                "args": {"host_bytes": run.host_bytes, "gpu_bytes": run.gpu_bytes},
            }
            for run, start, thread in list(self._finished)
        ]
        Path(path).write_text(json.dumps({"traceEvents": events}))

    @contextmanager
    def _span(self, name: str) -> Iterator[None]:
        """One run of a stage. A thread with no stage of its own works for the thread that began the profile."""
        self._wait_for_gpu()
        with self._lock:
            stack = self._open.setdefault(threading.get_ident(), [])
            around = stack or self._open[self._owner]
            run = Stage((*around[-1].path, name) if around else (name,), calls=1)
            stack.append(run)
        start = time.perf_counter()
        try:
            self._sample()
            with _on_gpu_allocation(self._sample_gpu):
                yield
            self._wait_for_gpu()
        finally:
            run.seconds = time.perf_counter() - start
            self._sample()
            with self._lock:
                stack.remove(run)
                self._finished.append((run, start, threading.get_native_id()))

    def _wait_for_gpu(self) -> None:
        if _uses_cuda():
            CUDA.synchronize()

    def _sample(self) -> None:
        self._sample_host()
        if _uses_cuda():
            self._sample_gpu()

    def _sample_host(self) -> None:
        self._raise_peaks("host_bytes", self._process.memory_info().rss)

    def _sample_gpu(self) -> None:
        self._raise_peaks("gpu_bytes", CUDA.xp.get_default_memory_pool().used_bytes())

    def _raise_peaks(self, memory: str, used: int) -> None:
        with self._lock:
            for stack in self._open.values():
                for run in stack:
                    setattr(run, memory, max(getattr(run, memory), used))


@contextmanager
def _recorded(name: str) -> Iterator[None]:
    with ExitStack() as entered:
        if "nvtx" in sys.modules or find_spec("nvtx"):
            entered.enter_context(import_module("nvtx").annotate(name, domain="mlwgpu"))
        for listener in list(_profiles):
            entered.enter_context(listener._span(name))
        yield


def _uses_cuda() -> bool:
    """Whether this thread has a CUDA context. Unlike the runtime's calls, asking the driver does not create one."""
    try:
        return "cupy" in sys.modules and bool(CUDA.xp.cuda.driver.ctxGetCurrent())
    except RuntimeError:  # the driver is absent, or has not been started
        return False


def _on_gpu_allocation(action: Callable[[], None]) -> AbstractContextManager[Any]:
    """Calls `action` after each of this thread's allocations, as a GPU's arrays are too short-lived to sample."""
    if "cupy" not in sys.modules:
        return _NOTHING

    class Hook(CUDA.xp.cuda.MemoryHook):  # type: ignore[name-defined]
        name = f"mlwgpu {id(action)}"

        def malloc_postprocess(self, **allocation: int) -> None:
            action()

    return Hook()


@contextmanager
def _repeating(action: Callable[[], None]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(SAMPLING_SECONDS):
            action()

    thread = threading.Thread(target=repeat, name="mlwgpu profile", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _recording_compilation(result: Profile) -> AbstractContextManager[Any]:
    """Numba holds its compiler lock while it compiles a function or loads one from its cache."""
    from numba.core import event

    class Compilations(event.Listener, threading.local):
        def __init__(self) -> None:
            self.depth = 0
            self.span = ExitStack()

        def on_start(self, _: event.Event) -> None:
            self.depth += 1
            if self.depth == 1 and result in _profiles:
                self.span.enter_context(result._span("compilation"))

        def on_end(self, _: event.Event) -> None:
            self.depth = max(self.depth - 1, 0)  # another thread may have taken the lock before the profile began
            if self.depth == 0:
                self.span.close()

    return event.install_listener("numba:compiler_lock", Compilations())
