import os
import signal
import socket
import time
from collections import namedtuple

import numpy as np
import pytest

from mlwgpu import cluster
from mlwgpu.cluster import connect, run_tasks
from tests.cluster.local import local_client

Rows = namedtuple("Rows", "start stop")


@pytest.fixture(scope="module")
def two_workers():
    with local_client(n_workers=2) as client:
        yield client


@pytest.fixture
def client(two_workers):
    two_workers.wait_for_workers(2, timeout=90)
    return two_workers


def known_tasks(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_without_a_client_tasks_run_in_order_and_on_demand():
    ran = []
    with connect(None) as client:
        results = run_tasks(lambda log, task: log.append(task) or -task, ran, [3, 1, 2], client)
    assert (next(results), ran) == ((3, -3), [3])
    assert list(results) == [(1, -1), (2, -2)]


@pytest.mark.filterwarnings("error:Sending large graph")
def test_large_shared_data_is_sent_once_and_every_worker_gets_work(client):
    class Counted:
        sends = 0

        def __reduce__(self):
            Counted.sends += 1
            return str, ()

    def total(shared, rows):
        time.sleep(0.2)
        return shared["codes"][rows.start : rows.stop].sum(), os.getpid()

    codes = np.arange(5_000_000)
    tasks = [Rows(0, 10), Rows(10, 99), Rows(5, len(codes))]
    results = dict(run_tasks(total, {"codes": codes, "probe": Counted()}, tasks, client))
    assert [results[rows][0] for rows in tasks] == [codes[slice(*rows)].sum() for rows in tasks]
    assert len({pid for _, pid in results.values()} - {os.getpid()}) == 2
    assert Counted.sends == 1


def test_repeated_unhashable_and_no_tasks(client):
    assert list(run_tasks(lambda base, task: base + task, [0], [[1], [1]], client)) == [([1], [0, 1])] * 2
    assert list(run_tasks(max, 0, [], client)) == []


def test_results_leave_the_cluster_as_they_are_consumed(client):
    results = run_tasks(max, 0, range(6), client)
    for left in range(5, -1, -1):
        next(results)
        assert eventually(lambda left=left: known_tasks(client) == left + 1)
    assert list(results) == []
    assert eventually(lambda: known_tasks(client) == 0)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_or_ctrl_c_cancels_the_rest(client, tmp_path, error):
    def mark(folder, task):
        (folder / str(task)).touch()
        time.sleep(0.1)
        return 1 / (task if error is ZeroDivisionError else 1)

    with pytest.raises(error):
        for _ in run_tasks(mark, tmp_path, range(200), client):
            if error is KeyboardInterrupt:
                signal.raise_signal(signal.SIGINT)
    assert eventually(lambda: known_tasks(client) == 0)
    assert len(list(tmp_path.iterdir())) < 100


def test_connect_gives_a_working_client_and_closes_it(client):
    with connect(client.scheduler.address) as second:
        assert list(run_tasks(pow, 2, [5], second)) == [(5, 32)]
    assert second.status == "closed"


@pytest.mark.parametrize("listening", [False, True])
def test_connect_says_when_nothing_answers(monkeypatch, listening):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"No Dask scheduler answers at '{address}'"), connect(address):
            pass


@pytest.mark.parametrize("address", ["", "127.0.0.1:port"])
def test_connect_refuses_a_malformed_address(address):
    pytest.importorskip("distributed")
    with pytest.raises(ValueError, match="such as tcp://"), connect(address):
        pass


def test_a_run_survives_the_death_of_every_holder_of_the_shared_data(client):
    def slow_item(values, at):
        time.sleep(0.2)
        return values[at], os.getpid()

    workers = set(client.run(os.getpid).values())
    results = run_tasks(slow_item, np.arange(12) ** 2, range(12), client)
    finished = [next(results)]
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    finished += results
    assert sorted((task, value) for task, (value, _) in finished) == [(n, n * n) for n in range(12)]
    assert {pid for _, (_, pid) in finished} - workers
