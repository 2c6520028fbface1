"""Where one fit or prediction runs, and with how much: its device, threads, memory budget and progress bar."""

import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import prod
from numbers import Real
from typing import Any

import joblib
import numba
import numpy as np

from mlwgpu.device import CUDA, Array, Device
from mlwgpu.forest.checks import is_whole
from mlwgpu.progress import progress_bar

FREE_SHARE = 0.8
CHUNK_BYTES = {"cpu": 1 << 26, "cuda": 1 << 31}
UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


@cache
def _all_cores() -> int:
    """joblib lowers Numba's count in its workers, so that a parallel search does not crowd the cores."""
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def count_threads(n_jobs: int | None) -> int:
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None for all cores, or a whole number other than 0; it is {n_jobs!r}.")
    n_jobs = -1 if n_jobs is None else int(n_jobs)
    return n_jobs if n_jobs > 0 else max(1, _all_cores() + 1 + n_jobs)


def parse_bytes(limit: float | str | None) -> int | None:
    if limit is None:
        return None
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt]i?|)b?\s*", limit.lower()) if isinstance(limit, str) else None
    size = float(match[1]) * UNITS[match[2]] if match else limit
    if not isinstance(size, Real) or not 1 < float(size) < np.inf:
        raise ValueError(f"memory_limit must be a number of bytes, or a size such as '4GB'; it is {limit!r}.")
    return int(float(size))


def show_bytes(size: float) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


@dataclass
class Runtime:
    device: Device
    n_threads: int = 1
    memory_limit: int | None = None
    verbose: bool = False
    client: Any = None
    worker_device: str = "auto"  # each of the client's workers resolves this for itself
    advance: Callable[[float], None] = field(default=lambda amount: None)
    _held: list[tuple[weakref.ref, int]] = field(default_factory=list)
    forests: list[weakref.ref] = field(default_factory=list)  # grown so far, oldest first

    @cached_property
    def budget(self) -> int:
        free = self.device.free_bytes()
        return int(FREE_SHARE * free) if self.memory_limit is None else min(self.memory_limit, free)

    def room(self) -> int:
        """The budget, less the arrays in `hold` that are still alive."""
        self._held = [(array, size) for array, size in self._held if array() is not None]
        return self.budget - sum(size for _, size in self._held)

    def need(self, size: float, purpose: str, advice: str = "") -> None:
        if size > self.room():
            source = "memory_limit" if self.budget == self.memory_limit else "the free memory"
            raise MemoryError(
                f"There is not enough {'GPU ' if self.device is CUDA else ''}memory for {purpose}: it takes about "
                f"{show_bytes(size)}, and {source} leaves {show_bytes(max(self.room(), 0))}. {advice}".strip()
            )

    def hold(self, array: Array) -> Array:
        self._held.append((weakref.ref(array), array.nbytes))
        return array

    def empty(self, shape: tuple[int, ...], dtype: Any, purpose: str, advice: str = "") -> Array:
        self.need(prod(shape) * np.dtype(dtype).itemsize, purpose, advice)
        return self.hold(self.device.xp.empty(shape, dtype))

    def chunks(self, count: int, bytes_each: int) -> list[slice]:
        """Cuts `range(count)` into pieces whose temporary arrays are small beside the budget."""
        size = CHUNK_BYTES[self.device.name]
        if self.memory_limit is not None or count * bytes_each > CHUNK_BYTES["cpu"]:
            size = min(size, self.budget // 16)
        step = max(1, size // bytes_each)
        return [slice(first, min(first + step, count)) for first in range(0, count, step)]

    @contextmanager
    def progress(self, title: str, n_trees: int) -> Iterator[None]:
        with progress_bar(title, n_trees, self.verbose) as self.advance:
            yield
