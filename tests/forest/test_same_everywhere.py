"""Threads, memory budgets, clusters, forks and warm starts never change a model."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import mlwgpu
from mlwgpu.cluster import run_tasks
from tests.cluster.local import local_client
from tests.cuda.cases import assert_same, make, state_of
from tests.forest.estimators import DEEP, EACH_KIND, FORESTS, small
from tests.forest.oracles import base_input, output

X, Y = make(1500, 12, 3, missing=0.05)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def fitted_state(model):
    model.fit(X, Y, 1 + Y)
    state = {path: value for path, value in state_of(model).items() if path.split("/")[1].endswith("_")}
    return state | {"output": output(model, X), "importances": model.feature_importances_}


@pytest.mark.parametrize("name", FORESTS + DEEP)
def test_threads_and_budgets_change_nothing(name):
    options = {"oob_score": True, "bootstrap": True} if name in FORESTS else {}
    expected = fitted_state(small(name, n_jobs=1, **options))
    assert_same(fitted_state(small(name, n_jobs=2, **options)), expected)
    assert_same(fitted_state(small(name, memory_limit="1MB" if options else "7MB", **options)), expected)
    assert (fitted_state(small(name, random_state=1, **options))["importances"] != expected["importances"]).any()


@pytest.mark.parametrize("make_source", [np.random.RandomState, np.random.default_rng])
def test_a_generator_can_be_the_seed(make_source):
    first, second = (small(FORESTS[0], random_state=make_source(3)) for _ in range(2))
    assert_same(fitted_state(first), fitted_state(second))


@pytest.mark.parametrize("name", FORESTS)
def test_a_warm_start_equals_one_fit(name):
    options = {"oob_score": True, "bootstrap": True}
    model = small(name, n_estimators=5, warm_start=True, **options).fit(X, Y, 1 + Y)
    for _ in range(2):  # the second time adds no tree
        assert_same(fitted_state(model.set_params(n_estimators=12)), fitted_state(small(name, **options)))
    with pytest.raises(ValueError, match=r"warm_start.* from 12"):
        model.set_params(n_estimators=11).fit(X, Y)
    assert not [
        name for name in vars(model.set_params(n_estimators=13, oob_score=False).fit(X, Y)) if "oob_score_" in name
    ]


def test_a_warm_start_on_larger_targets_averages_old_and_new_trees():
    model = small(FORESTS[1], n_estimators=4, warm_start=True).fit(X, Y)
    old = model.predict(X)
    model.set_params(n_estimators=8).fit(X, np.full(len(Y), 1e6))
    np.testing.assert_allclose(model.predict(X), (old + 1e6) / 2, atol=1e-4)


def test_fits_and_predictions_from_several_threads():
    shared = small(DEEP[3]).fit(X[:300], Y[:300])
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda model: output(model, X), [shared] * 4))
        found += pool.map(lambda _: output(small(DEEP[3]).fit(X[:300], Y[:300]), X), range(4))
    np.testing.assert_array_equal(found, [output(shared, X)] * 8)


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_a_fork():
    model, context = small(DEEP[3], n_jobs=2, device="cpu"), multiprocessing.get_context("fork")
    expected = fitted_state(model)
    child = context.Process(target=lambda: assert_same(fitted_state(model), expected), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.fixture(scope="module")
def client():
    small(FORESTS[0]).fit(X, Y)  # so that the workers find the kernels compiled
    with local_client(2) as connected:
        yield connected


@pytest.mark.parametrize("name", EACH_KIND)
def test_a_cluster_grows_the_same_model(client, name):
    model = clone(small(name, client=client))
    assert model.client is client
    assert_same(fitted_state(model), fitted_state(small(name)))
    assert pickle.loads(pickle.dumps(model)).client is None and model.client is client


def test_a_warm_start_on_a_cluster(client):
    model = small(FORESTS[0], n_estimators=5, warm_start=True, client=client).fit(X, Y, 1 + Y)
    for _ in range(2):
        assert_same(fitted_state(model.set_params(n_estimators=12)), fitted_state(small(FORESTS[0])))


@posix
def test_a_worker_killed_during_a_fit_changes_nothing(client, monkeypatch):
    victims = [min(client.run(os.getpid).values())]

    def kill_after_the_first(*arguments):
        for finished in run_tasks(*arguments):
            while victims:
                os.kill(victims.pop(), signal.SIGKILL)
            yield finished

    monkeypatch.setattr("mlwgpu.forest.growing.run_tasks", kill_after_the_first)
    found = fitted_state(small(FORESTS[0], n_estimators=400, client=client))
    assert not victims
    assert_same(found, fitted_state(small(FORESTS[0], n_estimators=400)))


INTERRUPTED = """
import signal, numpy as np, mlwgpu
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((300_000, 40), dtype="f4")
y = np.arange(len(X)) % 2
for model in (mlwgpu.RandomForestRegressor(999, n_jobs=1), mlwgpu.MLWGCForestClassifier()):
    before = type(model)(1).fit(X[:9], y[:9]) and vars(model).copy()
    try:
        print("started", flush=True)
        model.fit(X, y)
    except KeyboardInterrupt:
        print(vars(model) == before, flush=True)
"""


@posix
def test_ctrl_c_stops_a_fit_soon_and_leaves_the_estimator_as_it_was():
    psutil = pytest.importorskip("psutil")
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED], stdout=subprocess.PIPE, text=True) as child:
        process = psutil.Process(child.pid)

        def seconds():  # of the processor, which a busy machine does not stretch
            return sum(process.cpu_times()[:2])

        try:
            for _ in range(2):
                assert child.stdout.readline() == "started\n"
                start = seconds()
                while seconds() < start + 1 and process.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.05)
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "True\n" and seconds() < start + 3
        finally:
            child.kill()


@pytest.mark.parametrize("name", EACH_KIND)
def test_a_table_too_large_for_the_memory_is_refused_before_it_is_read(name, monkeypatch):
    monkeypatch.setattr("mlwgpu.forest.table.Table.block", lambda *_: pytest.fail("X was read"))
    huge = sparse.eye_array(3_000_000, format="csr")
    with pytest.raises(MemoryError, match=r"takes about 9,000\.00 GB, and the free memory leaves"):
        small(name).fit(huge, np.arange(3_000_000) % 2)


@pytest.mark.parametrize(
    ("model", "most_trees"),
    [
        (mlwgpu.RandomForestRegressor(50_000, memory_limit="20MB"), 1000),
        (mlwgpu.MLWGCForestClassifier(n_trees=1000, memory_limit="100MB"), 6),
        (mlwgpu.MultiGrainedScanner(memory_limit="500kB"), 0),
    ],
)
def test_a_model_too_large_for_the_budget_is_refused_early(model, most_trees, monkeypatch):
    kernels, grown = mlwgpu.device.CPU.kernels, []
    grow = kernels.grow
    monkeypatch.setattr(kernels, "grow", lambda job, first, n, *rest: grown.append(n) or grow(job, first, n, *rest))
    with pytest.raises(MemoryError, match=r"takes about .* memory_limit leaves"):
        model.set_params(device="cpu").fit(X, Y)
    assert sum(grown) <= most_trees and not hasattr(model, "n_features_in_")


def test_a_memory_map_is_fitted_and_predicted_within_the_budget(tmp_path):
    X, y = base_input(20_000, 200)
    np.save(tmp_path / "X.npy", X)
    model = small(FORESTS[0], memory_limit="8MB", device="cpu").fit(X[:50], y[:50])
    model.predict(X[:50])
    tracemalloc.start()
    try:
        X = np.load(tmp_path / "X.npy", mmap_mode="r")
        accuracy, peak = model.fit(X, y).score(X, y), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert accuracy > 0.99 and peak < 1.25 * 8e6 < X.nbytes / 3  # tracing also counts pages that are never touched
