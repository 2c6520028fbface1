"""Other libraries' random forests, inside the scanner and the cascades."""

import inspect
import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble

import mlwgpu
from mlwgpu.device import CPU, CUDA, to_host
from mlwgpu.forest import adapter, foreign, libraries
from mlwgpu.forest.bins import Codes
from mlwgpu.forest.importance import tap_importances
from mlwgpu.forest.outcome import read_classes, read_targets
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.training import Plan, Training
from mlwgpu.forest.trees import class_shares
from mlwgpu.forest.windows import Windows
from tests.cuda.emulator import emulated_gpu
from tests.engines import fake_cuml

ROWS, IMAGES = Windows.whole_rows(60), Windows((5, 6, 2), (2, 3), (2, 1))
HOST = Runtime(CPU)


@pytest.fixture
def stand_in(monkeypatch):
    """CuPy, with the stand-in for cuML installed."""
    pytest.importorskip("treelite")
    monkeypatch.setitem(sys.modules, "cuml.ensemble", fake_cuml)
    monkeypatch.setattr(fake_cuml, "fitted", [])
    with emulated_gpu() as cupy:
        pool = SimpleNamespace(free_bytes=lambda: 0, free_all_blocks=lambda: None)
        monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
        yield cupy


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def cupy(request):
    """CuPy, and a cuML to go with it."""
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    pytest.importorskip("cuml")
    return import_module("cupy")


@pytest.fixture
def fits(monkeypatch):
    """What scikit-learn's forests were given, and copies of them, call by call."""
    calls = []

    def spy(self, X, y, sample_weight=None, fit=ensemble.RandomForestClassifier.fit):
        fit(self, X, y, sample_weight)
        calls.append(SimpleNamespace(X=X, y=y, weights=sample_weight, trees=self.estimators_, forest=self))
        return self

    for kind in (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor):
        monkeypatch.setattr(kind, "fit", spy)
    return calls


def prepare(windows, y, device=CPU, weights=None, groups=None, n_folds=3, **options):
    """Random codes, one in sixteen of them missing."""
    rng = np.random.default_rng(0)
    codes = np.where(rng.random((len(y), windows.width)) < 1 / 16, 255, rng.integers(0, 255, (len(y), windows.width)))
    codes = Codes(device.put(codes, np.uint8), device.put(np.full(windows.width, 255), np.uint8), True)
    read = read_targets if y.dtype.kind == "f" else lambda *arguments: read_classes(*arguments, None)
    outcome = read(y, len(y), weights, groups).with_folds(n_folds, 0)
    return Training(codes, windows, outcome, Runtime(device), **options)


def plan(training, n_trees, **settings):
    criterion = "squared_error" if training.outcome.labels is None else "gini"
    return Plan(TreeSettings(**{"criterion": criterion} | settings), n_trees, seed=5)


def cut_out(codes):
    """The windows of IMAGES, by slicing."""
    images = codes.reshape(-1, 5, 6, 2)
    return np.stack([images[:, y : y + 2, x : x + 3].reshape(-1, 12) for y in (0, 2) for x in range(4)], axis=1)


def series(n_samples, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) % 3
    return rng.normal(size=(n_samples, 8)) + 3 * y[:, None] * (np.arange(8) >= 5), y


def test_our_arrays_vote_as_the_librarys_trees_do(fits):
    training = prepare(IMAGES, np.arange(60) % 4)
    trees = adapter.grow("sklearn", training, plan(training, 7, min_samples_leaf=2))
    windows, grown = cut_out(training.codes.array), [tree for call in fits for tree in call.trees]
    expected = np.mean([tree.predict_proba(windows.reshape(-1, 12)) for tree in grown], axis=0).reshape(60, 8, 4)
    found = class_shares(trees.votes(training.codes.array, IMAGES, HOST))
    np.testing.assert_allclose(found, expected, atol=1e-4)  # shares are kept to 15 bits
    importances = np.mean([tree.feature_importances_ for tree in grown], axis=0)
    np.testing.assert_allclose(tap_importances(trees)[IMAGES.taps], importances, atol=1e-4)


@pytest.mark.parametrize("y", [np.arange(50) % 2, np.arange(50) % 3, np.arange(50.0), np.arange(100.0).reshape(50, 2)])
def test_treelite_brings_in_the_same_trees(y, monkeypatch):
    import_model = pytest.importorskip("treelite.sklearn").import_model
    training = prepare(ROWS, y)
    direct = adapter.grow("sklearn", training, plan(training, 4, min_samples_leaf=3))
    monkeypatch.setattr(libraries, "sklearn_trees", lambda forest: foreign.treelite_trees(import_model(forest)))
    through = adapter.grow("sklearn", training, plan(training, 4, min_samples_leaf=3))
    for ours, theirs in zip(direct, through, strict=True):
        assert sorted(ours.weights) == sorted(theirs.weights)
    np.testing.assert_allclose(training.held_out(through), training.held_out(direct), atol=1e-12)


def test_another_comparison_is_refused():
    model = pytest.importorskip("treelite.sklearn").import_model(ensemble.RandomForestRegressor(1).fit(*series(30)))
    tree = model.get_tree_accessor(0)
    tree.set_field("cmp", np.full_like(tree.get_field("cmp"), 2))
    with pytest.raises(RuntimeError, match="<="):
        list(foreign.treelite_trees(model))


@given(st.integers(1, 9), st.integers(2, 5), st.integers(6, 30), st.booleans())
def test_a_tree_knows_nothing_of_its_own_fold(n_trees, n_folds, n_samples, grouped):
    """Every sample is its own class, so a tree can vote only for samples that it has seen."""
    groups, weights = np.arange(n_samples) // 2 if grouped else None, np.arange(n_samples) % 5
    training = prepare(IMAGES, np.arange(n_samples), weights=weights, groups=groups, n_folds=n_folds)
    trees = adapter.grow("sklearn", training, plan(training, n_trees))
    trees._check_state()
    assert len(trees) == n_trees
    for nth, tree in enumerate(trees):
        seen = np.flatnonzero(tree.means[0])
        assert len(seen) and weights[seen].all() and (training.outcome.folds[seen] != nth % n_folds).all()


def test_each_window_comes_with_its_samples_label_and_weight(fits):
    y, weights = np.arange(30) % 3, 1.0 + np.arange(30) % 4
    training = prepare(IMAGES, y, weights=weights, max_windows=90)
    adapter.grow("sklearn", training, plan(training, 1))
    (call,), kept = fits, training.outcome.folds != 0
    matches = (call.X.reshape(20, 3, 1, 12) == cut_out(training.codes.array)[kept, None]).all(axis=3)
    assert matches.any(axis=1).sum(axis=1).tolist() == [3] * 20  # three different windows of each sample
    assert matches.any(axis=(0, 1)).all()
    np.testing.assert_array_equal(call.y, y[kept].repeat(3))
    np.testing.assert_array_equal(call.weights, weights[kept].repeat(3))


def test_settings_reach_scikit_learn_and_trees_are_counted(fits):
    training, done = prepare(ROWS, np.arange(40) % 2), []
    training.runtime.advance = done.append
    settings = {"criterion": "entropy", "max_depth": 3, "min_samples_split": 9, "min_samples_leaf": 2}
    adapter.grow("sklearn", training, plan(training, 16, max_features=0.25, **settings))
    assert fits[0].forest.get_params().items() >= (settings | {"max_features": 15}).items()
    assert sum(done) == sum(len(call.trees) for call in fits) == 16


@pytest.mark.parametrize("y", [np.array([0, 1]), np.array([3.0, 5.0])])
def test_a_fold_with_nothing_to_learn_gives_a_leaf(y):
    training = prepare(ROWS, y, n_folds=2)
    held_out = training.held_out(adapter.grow("sklearn", training, plan(training, 2)))
    assert held_out.tolist() == ([[1], [-1]] if y.dtype.kind == "f" else [[0, 1], [1, 0]])


@pytest.mark.parametrize("scale", [1e-12, 1e30])
def test_regression_learns_several_targets_of_any_size(scale):
    (X, _), (new, _) = series(200), series(100, 1)
    model = mlwgpu.CascadeForestRegressor(1, 12, max_layers=1, max_features=None, engine="sklearn", random_state=0)
    found = model.fit(X, scale * (1000 + X[:, 6:])).transform(new)[:, :2] / scale - 1000
    assert np.abs(found - new[:, 6:]).mean() < 0.4  # the targets' deviation is 2.6


def test_missing_values_are_learned_from_or_follow_the_majority():
    X, y = np.arange(90.0)[:, None], np.arange(90) >= 80
    model = mlwgpu.CascadeForestClassifier(1, 6, max_layers=1, engine="sklearn", random_state=0)
    assert model.fit(X, y).transform([[np.nan], [89]])[:, 1].tolist() == [0, 1]
    assert model.fit(np.where(y[:, None], np.nan, X), y).transform([[np.nan], [79]])[:, 1].tolist() == [1, 0]


def test_the_whole_model_needs_no_extra_and_ignores_the_threads(tmp_path, monkeypatch):
    for name in ("treelite", "treelite.sklearn", "skops.io"):
        monkeypatch.setitem(sys.modules, name, None)
    (X, y), (new, truth) = series(90), series(90, 1)
    options = {"windows": [3], "n_trees": 15, "n_estimators": 1, "max_layers": 1, "engine": "sklearn"}
    one, two = (mlwgpu.MLWGCForestClassifier(n_jobs=n, random_state=0, **options).fit(X, y) for n in (1, 2))
    one.save(tmp_path / "model.mlw")
    np.testing.assert_array_equal(mlwgpu.load(tmp_path / "model.mlw").predict_proba(new), two.predict_proba(new))
    assert one.score(new, truth) > 0.9
    assert one.feature_importances_.argmax() >= 5


def test_held_out_vectors_do_not_know_random_labels():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 20)).cumsum(axis=1).repeat(2, axis=0), rng.integers(0, 2, 100).repeat(2)
    scanner = mlwgpu.MultiGrainedScanner([10], 2, 9, forests="random", engine="sklearn", random_state=0)
    assert scanner.fit(X, y, groups=np.arange(200) // 2).hum_ < 0.65 < scanner.fit(X, y).hum_


def test_memory_is_checked_before_the_windows_are_copied(fits):
    X, y = np.random.default_rng(0).normal(size=(60, 1000)), np.arange(60) % 2
    scanner = mlwgpu.MultiGrainedScanner([500], 1, 1, engine="sklearn", memory_limit="30MB")
    with pytest.raises(MemoryError, match=r"20,040 rows of 500 values.*engine='native'"):
        scanner.fit(X, y)
    assert not fits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "xgboost"}, "engine must be one of"),
        ({"engine": "cuml", "device": "cpu"}, "only on a GPU"),
        ({"engine": "sklearn", "client": object()}, "Dask client"),
    ],
)
def test_an_engine_that_cannot_run_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mlwgpu.CascadeForestClassifier(**options).fit(*series(12))


def test_a_missing_cuml_is_named_before_any_work(stand_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuml.ensemble", None)
    monkeypatch.setattr("mlwgpu.forest.bins.Bins.fit", None)
    with pytest.raises(ImportError, match=r"\[cuml\]"):
        mlwgpu.MLWGCForestClassifier(engine="cuml", device="cuda").fit(*series(12))


@pytest.mark.parametrize("y", [np.arange(30) % 3, np.arange(30.0)])
def test_cuml_is_called_as_scikit_learn_is(stand_in, y):
    found, weights = {}, 1 + np.arange(30) % 2
    for engine, device in (("cuml", CUDA), ("sklearn", CUDA), ("sklearn", CPU)):
        training = prepare(IMAGES, y, device, weights, max_windows=120)
        settings = {"max_depth": np.int64(4), "min_samples_leaf": np.int64(2), "min_samples_split": 0.05}
        trees = adapter.grow(engine, training, plan(training, 4, **settings))
        found[engine, device] = trees.votes(to_host(training.codes.array), IMAGES, HOST)
    expected = found.pop(("sklearn", CPU))
    for votes in found.values():
        np.testing.assert_allclose(votes, expected, atol=1e-6 * np.abs(expected).max())  # cuML's leaves are float32
    assert [forest.n_estimators for forest in fake_cuml.fitted] == [2, 1, 1]
    assert len({forest.random_state for forest in fake_cuml.fitted}) == 3


def test_cuml_tries_as_many_features_as_asked(stand_in):
    training = prepare(Windows.whole_rows(41), np.arange(9) % 2, CUDA)  # in float32, 41 * (2 / 41) is below 2
    for n_tries in (1, 2, 4, 40, 41):
        adapter.grow("cuml", training, plan(training, 1, max_features=n_tries, criterion="entropy"))
        assert (fake_cuml.fitted[-1].n_tries, fake_cuml.fitted[-1].split_criterion) == (n_tries, "entropy")


def test_cuml_refuses_several_targets(stand_in):
    training = prepare(ROWS, np.arange(20.0).reshape(10, 2), CUDA)
    with pytest.raises(ValueError, match="one target, and y has 2"):
        adapter.grow("cuml", training, plan(training, 3))


def test_a_cuml_model_predicts_from_its_file_without_cuml(cupy, tmp_path, monkeypatch):
    (X, y), (new, truth) = series(24), series(30, 1)
    X[::5, 2] = np.nan
    options = {"windows": [6], "n_trees": 3, "n_estimators": 1, "max_layers": 1, "voting": "published"}
    model = mlwgpu.MLWGCForestClassifier(engine="cuml", device="cuda", random_state=0, **options)
    expected = model.fit(cupy.asarray(X), y).predict_proba(new)
    model.save(tmp_path / "model.mlw")
    monkeypatch.setitem(sys.modules, "cuml.ensemble", None)
    loaded = mlwgpu.load(tmp_path / "model.mlw").set_params(device="cpu")
    np.testing.assert_array_equal(loaded.predict_proba(new), expected)
    assert loaded.score(new, truth) > 0.6


@pytest.mark.parametrize("y", [np.arange(90) % 2, np.arange(90) % 4, np.arange(90.0)])
def test_our_arrays_vote_as_cumls_export_does(cupy, y, monkeypatch):
    gtil, models = import_module("treelite.gtil"), []
    monkeypatch.setattr(
        libraries, "treelite_trees", lambda model: models.append(model) or foreign.treelite_trees(model)
    )
    training = prepare(ROWS, y, CUDA, weights=1 + np.arange(90) % 3)
    trees, codes = adapter.grow("cuml", training, plan(training, 6, min_samples_leaf=2)), to_host(training.codes.array)
    codes = codes.clip(0, 254)  # in a feature that a fold never saw missing, we route it differently on purpose
    expected = [gtil.predict(model, codes.astype(np.float32), nthread=1)[:, 0] for model in models]
    if y.dtype.kind == "f":
        expected = [each * np.abs(y - 44.5)[training.outcome.folds != fold].max() for fold, each in enumerate(expected)]
    np.testing.assert_allclose(trees.predict(codes, HOST), np.mean(expected, axis=0), atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_the_stand_in_has_cumls_parameters(name):
    real, fake = (getattr(module, name) for module in (pytest.importorskip("cuml.ensemble"), fake_cuml))
    assert real().get_params().keys() == inspect.signature(fake).parameters.keys()
    assert inspect.signature(real.fit).parameters.keys() >= inspect.signature(fake.fit).parameters.keys()
