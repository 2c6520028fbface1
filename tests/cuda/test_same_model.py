"""One seed, one model: on the CPU, on the emulated GPU, and on a real one."""

from importlib import import_module

import numpy as np
import pytest

import mlwgpu
from mlwgpu.device import to_host
from tests.cuda.cases import FORESTS, assert_same, fit_forest, make, state_of
from tests.cuda.emulator import emulated_gpu


@pytest.fixture(params=["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    """CuPy, and how many times larger than the emulator's the inputs may be."""
    if request.param == "real":
        yield import_module("cupy"), 100
    else:
        with emulated_gpu() as cupy:
            yield cupy, 1


@pytest.mark.parametrize("case", FORESTS)
def test_forests_are_the_same(gpu, case):
    cupy, scale = gpu
    n_samples, n_trees = (400 if case == "random" else 130) * scale, 2 if scale == 1 else 12
    found = fit_forest(case, n_samples, n_trees, "cuda", cupy.asarray)
    assert_same(found, fit_forest(case, n_samples, n_trees, "cpu"))


@pytest.mark.parametrize(
    ("shape", "options"),
    [((6,), {"max_windows": 40}), ((4, 4, 2), {"windows": [(2, 3)], "pooling": "max", "pool_size": 2})],
)
def test_the_whole_model_is_the_same(gpu, shape, options):
    cupy, scale = gpu
    X, y = make(12 if scale == 1 else 400, np.prod(shape), 3)
    X, options = X.reshape(-1, *shape), options | {"random_state": 0, "n_trees": 3 if scale == 1 else 30}
    options |= {"n_estimators": 1, "max_layers": 2, "windows": options.get("windows", [2, 4])}
    groups = np.arange(len(y)) // 2
    on_gpu = mlwgpu.MLWGCForestClassifier(device="cuda", **options).fit(cupy.asarray(X), cupy.asarray(y), None, groups)
    on_cpu = mlwgpu.MLWGCForestClassifier(device="cpu", **options).fit(X, y, None, groups)
    assert on_gpu.device_ == "cuda"
    assert_same(state_of(on_gpu), state_of(on_cpu))
    proba = on_gpu.predict_proba(cupy.asarray(X))
    assert isinstance(proba, cupy.ndarray)
    np.testing.assert_array_equal(to_host(proba), on_cpu.predict_proba(X))


@pytest.mark.parametrize(("n_classes", "each"), [(2, 9), (3, 5), (4, 3), (6, 8), (8, 5)])
def test_hum_is_the_same(gpu, n_classes, each, monkeypatch):
    cupy, scale = gpu
    monkeypatch.setattr("mlwgpu.deep.hum.RANDOM_TUPLES", 20 * scale)
    y = np.arange(n_classes * each * (1 if scale == 1 else 20)) % n_classes
    votes = np.random.default_rng(0).integers(1, 3, (len(y), n_classes)) + np.eye(n_classes)[y] * (y % 2)[:, None]
    proba = votes / votes.sum(axis=1, keepdims=True)
    found = mlwgpu.hum_score(cupy.asarray(y), cupy.asarray(proba), device="cuda", details=True)
    assert found == mlwgpu.hum_score(y, proba, device="cpu", details=True)


def test_bins_from_a_sample_are_the_same(gpu, monkeypatch):
    cupy, scale = gpu
    monkeypatch.setattr("mlwgpu.forest.bins.SAMPLE", 300 * scale)
    X, y = make(400 * scale, 6, 2, missing=0.05)
    X[:, 3], X[:, 4], X[:, 5] = np.nan, np.exp(3 * X[:, 4]), np.arange(len(X)) == 77

    def edges(device, put):
        model = mlwgpu.CompletelyRandomForestClassifier(1, max_depth=1, device=device).fit(put(X), y)
        return to_host(model.bins_.edges)

    np.testing.assert_array_equal(edges("cuda", cupy.asarray), edges("cpu", np.asarray))


def test_infinity_is_refused(gpu):
    cupy, _ = gpu
    X, y = make(20, 3, 2)
    X[7, 2] = -np.inf
    with pytest.raises(ValueError, match=r"Column 2 .* infinity"):
        mlwgpu.RandomForestClassifier(1, device="cuda").fit(cupy.asarray(X), y)


def test_a_small_budget_sends_trees_to_the_host_and_changes_nothing(gpu):
    cupy, scale = gpu
    X, y = make(60 * scale, 3, 3)
    options = {"n_estimators": 14 if scale == 1 else 40, "random_state": 0, "oob_score": True}
    tight = mlwgpu.CompletelyRandomForestClassifier(device="cuda", memory_limit=11_000 * scale, **options).fit(X, y)
    on_host = [not isinstance(part.nodes, cupy.ndarray) for part in tight.trees_.parts]
    assert on_host[0] and not on_host[-1]
    free = mlwgpu.CompletelyRandomForestClassifier(device="cpu", **options).fit(X, y)
    assert_same(state_of(tight.trees_), state_of(free.trees_))
    np.testing.assert_array_equal(tight.oob_decision_function_, free.oob_decision_function_)


def test_running_out_of_memory_halves_the_batch(gpu, monkeypatch):
    kernels, sizes = mlwgpu.device.CUDA.kernels, []
    grow = kernels.grow

    def crowded(job, first_tree, n_trees, *rest):
        if n_trees > 2:
            raise MemoryError
        sizes.append(n_trees)
        return grow(job, first_tree, n_trees, *rest)

    monkeypatch.setattr(kernels, "grow", crowded)
    X, y = make(20, 3, 2)
    found, expected = (mlwgpu.ExtraTreesClassifier(8, random_state=0, device=d).fit(X, y) for d in ("cuda", "cpu"))
    assert sizes == [2] * 4
    assert_same(state_of(found.trees_), state_of(expected.trees_))
