"""Independent tasks, run in this process or spread over the workers of a Dask cluster."""

import asyncio
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any, TypeVar

from mlwgpu.extras import require

Client = Any  # a distributed.Client
Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_SECONDS = 10


@contextmanager
def connect(address: str | None) -> Iterator[Client | None]:
    """A client of the scheduler at `address`, closed at the end of the block; None if there is no address."""
    if address is None:
        yield None
        return
    advice = "Start one with `dask scheduler`, and give the address that it prints, such as tcp://HOST:8786."
    if not address.strip():
        raise ValueError(f"The scheduler's address is empty. {advice}")
    distributed = require("distributed", "dask")
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
            thread.submit(asyncio.run, _greet(distributed, address.strip())).result()
    except (OSError, ValueError, MemoryError) as error:  # another protocol's greeting reads as an enormous length
        raise ValueError(f"No Dask scheduler answers at {address!r} ({error!r}). {advice}") from error
    with distributed.Client(address.strip(), set_as_default=False) as client:
        yield client


async def _greet(distributed: Any, address: str) -> None:
    """A client waits for ever on a port that is open but silent, such as the dashboard's."""
    async with asyncio.timeout(CONNECT_SECONDS):
        comm = await distributed.comm.connect(address, **distributed.Security().get_connection_args("client"))
        await comm.close()


def run_tasks(
    function: Callable[[Shared, Task], Result], shared: Shared, tasks: Iterable[Task], client: Client | None = None
) -> Iterator[tuple[Task, Result]]:
    """Yields `(task, function(shared, task))`: in order without a client, and as they finish with one.

    A task whose worker dies runs again, so `function` must be repeatable, and must not change `shared`.
    An error, Ctrl-C or closing the iterator cancels the tasks that have not begun.
    """
    if client is None:
        return ((task, function(shared, task)) for task in tasks)
    return _run_on_cluster(function, shared, tasks, client)


def _run_on_cluster(function: Callable, shared: Any, tasks: Iterable, client: Client) -> Iterator[tuple]:
    distributed = require("distributed", "dask")
    pending: dict[Any, Any] = {}
    sent = _send(shared, client)
    try:
        for task, worker in zip(tasks, _first_choices(client), strict=False):
            # Inside a partial, Dask leaves the task alone: it would rebuild containers in search of futures.
            job = partial(_call, function, task)
            pending[
                client.submit(job, sent, key=_new_key(function), workers=worker, allow_other_workers=bool(worker))
            ] = task
        for future in distributed.as_completed(pending, loop=client.loop):
            result = future.result()
            future.release()
            yield pending.pop(future), result
    finally:
        for future in (*pending, sent):
            future.release()  # the scheduler drops work that nobody wants


def _send(shared: Any, client: Client) -> Any:
    """As a task, which the scheduler keeps and can run again. Scattered data would die with its last holder."""
    pickled = require("cloudpickle", "dask").dumps(shared)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, pickled, key=f"shared-{uuid.uuid4()}")


def _first_choices(client: Client) -> Iterator[str | None]:
    """The workers in turn, by their threads. Left to itself, Dask crowds tasks onto the worker that has their data."""
    threads = client.nthreads()
    turns = range(max(threads.values(), default=0))
    return cycle([worker for turn in turns for worker, count in threads.items() if turn < count] or [None])


def _new_key(function: Callable) -> str:
    """Dask learns how long tasks take by the first word of their keys."""
    return f"{getattr(function, '__name__', 'task')}-{uuid.uuid4()}"


def _call(function: Callable, task: Any, shared: Any) -> Any:
    return function(shared, task)
