import os
import time

import numpy as np
import pytest
from joblib import effective_n_jobs

from benchmarks.harness import Case, Options, Skip, run_cases
from mlwgpu.device import CPU


def fills_memory(trial):
    def work():
        block = np.ones(25_000_000)  # 200 MB, freed before the call returns
        time.sleep(0.3)
        return float(block[0])

    trial.record(result=trial.measure(work)[1], pid=os.getpid(), jobs=effective_n_jobs(2))


def tells_pid(trial):
    trial.record(pid=os.getpid())


def hangs(trial):
    trial.record(before=1)
    time.sleep(600)


def raises(trial):
    raise ValueError("no good")


def skips(trial):
    raise Skip("not here")


def dies(trial):
    os._exit(3)


def run(*cases, **options):
    return list(run_cases([("test", case, CPU) for case in cases], Options(repeats=1, **options)))


@pytest.fixture
def importable(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)


pytestmark = pytest.mark.usefixtures("importable")


def test_time_and_a_passing_peak_of_memory_are_seen():
    (row,) = run(Case("w", "k", fills_memory))
    assert (row["status"], row["result"], len(row["warm_s"])) == ("ok", 1.0, 1)
    assert 0.3 <= row["seconds"] == min(row["cold_s"], *row["warm_s"])
    assert 190 < row["added_mb"] < 230 < row["host_mb"]
    assert row["jobs"] == 2, "joblib must not hold a peer to one thread"


def test_peers_never_share_a_process_and_cases_only_if_asked():
    cases = [Case("w", "k", tells_pid, peer) for peer in ("mlwgpu", "sklearn", "mlwgpu")]
    first, other, second = (row["pid"] for row in run(*cases, share_processes=True))
    assert first == second != other
    assert len({row["pid"] for row in run(cases[0], cases[2])} | {os.getpid()}) == 3


def test_a_case_that_goes_wrong_is_reported_and_the_rest_run():
    rows = run(*(Case("w", "k", task) for task in (raises, skips, dies, tells_pid)), share_processes=True)
    assert [(row["status"], row.get("note")) for row in rows] == [
        ("failed", "ValueError: no good"),
        ("skipped", "not here"),
        ("failed", "its process ended with code 3"),
        ("ok", None),
    ]


def test_a_timeout_keeps_the_figures_so_far():
    (row,) = run(Case("w", "k", hangs), timeout=5)
    assert (row["status"], row["before"]) == ("timeout", 1)
