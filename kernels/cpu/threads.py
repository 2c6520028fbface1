"""Kernels under a thread pool. Unlike `prange`, it is safe after a fork and under users' threads."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import numpy as np

from mlwgpu.kernels.layout import Array

Result = TypeVar("Result")

SMALL_WORK = 200_000  # simple steps that take less time than waking a thread
LARGE_WORK = 50_000_000  # and that are over soon enough for Ctrl-C to wait for them
MOST_THREADS = 1 << 12


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread takes as long as a small prediction. A fork has none, so gets its own pool."""
    return ThreadPoolExecutor(MOST_THREADS, "mlwgpu")


def spans(count: int, work_each: int, n_threads: int, turns: int = 2) -> list[tuple[int, int]]:
    """Cuts `range(count)` into pieces that keep every thread busy: `turns` for each, or more if they would be long."""
    work = count * work_each
    n_pieces = max(min(n_threads * turns if n_threads > 1 else 1, work // SMALL_WORK), -(-work // LARGE_WORK), 1)
    size = max(1, -(-count // n_pieces))
    return [(first, min(first + size, count)) for first in range(0, count, size)]


def run_spans(
    task: Callable[[int, int], Result], pieces: list[tuple[int, int]], n_threads: int, stop: Array = None
) -> list[Result]:
    """On Ctrl-C, waiting pieces are dropped, and `stop[0]` tells the running ones to end.

    Without a `stop`, the caller is one of the threads.
    """
    n_started = min(n_threads, len(pieces)) - (stop is None)
    if n_started <= 0:
        return [task(*piece) for piece in pieces]
    left, results = list(pieces), {}
    waiting = iter(left)  # shared: each piece goes to one thread

    def take_turns() -> None:
        try:
            for piece in waiting:
                results[piece] = task(*piece)
        finally:
            left.clear()

    turns: list[Future[None]] = []
    try:
        turns.extend(_pool(os.getpid()).submit(take_turns) for _ in range(n_started))
        if stop is None:
            take_turns()
        for turn in turns:
            turn.result()
    except BaseException:
        left.clear()
        if stop is not None:
            stop[0] = 1
        wait(turns)
        raise
    return [results[piece] for piece in pieces]


def stop_flag() -> Array:
    return np.zeros(1, np.uint8)
