"""Faults that users of other forest libraries have reported, each on a small input of its kind."""

import gc
import pickle
import tracemalloc
import warnings
from importlib import metadata

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import mlwgpu
from mlwgpu.device import missing_for_cuda, resolve_device, to_host
from mlwgpu.forest import Windows
from mlwgpu.forest.bins import Codes
from mlwgpu.forest.outcome import read_classes
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.training import Plan, Training
from tests.forest.estimators import CLASSIFIERS, DEEP, EACH_KIND, FORESTS, small
from tests.forest.oracles import base_input, output, run_python

X, y = base_input()
REGRESSORS = [name for name in FORESTS + DEEP if name.endswith("Regressor")]


@pytest.fixture
def r():
    return np.random.default_rng(1)


def traced(action):
    """The bytes that `action` leaves allocated, and the most that it held."""
    tracemalloc.start()
    try:
        action()
        gc.collect()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_the_import_name_is_the_distributions_and_every_public_name_loads():
    assert metadata.version("mlwgpu") == mlwgpu.__version__
    assert all(getattr(mlwgpu, name) for name in mlwgpu.__all__)


@pytest.mark.parametrize("name", EACH_KIND)
def test_a_fit_warns_of_nothing(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(output(small(name).fit(pd.DataFrame(X), y), X)) == 200


def test_windows_are_not_copied(r):
    wide, scanner = r.random((200, 4000), dtype="f4"), small(DEEP[2], n_trees=3, forests="completely_random")
    scanner.fit(X, y).set_params(windows=1000, memory_limit="100MB")
    assert traced(lambda: scanner.fit(wide, y))[1] < 100e6  # the windows would take 2.4 GB
    with pytest.raises(MemoryError, match="takes about"):
        scanner.set_params(memory_limit="5MB").fit(wide, y)


def test_a_multichannel_series_is_scanned_or_the_expected_shape_is_named(r):
    series = r.normal(size=(400, 50, 3))
    series[:, :, 2] += np.tile(y, 2)[:, None]
    assert small(DEEP[3]).fit(series[:200], y).score(series[200:], y) > 0.95
    with pytest.raises(ValueError, match=r"\(samples, columns\)"):
        small(DEEP[0]).fit(series[:200], y)


def test_samples_that_no_tree_holds_out_get_equal_shares(r):
    vectors = small(DEEP[2], n_trees=2, windows=10).fit_transform(r.normal(size=(200, 60)), y).reshape(200, -1, 2)
    assert np.isfinite(vectors).all() and (vectors[..., 0] == vectors[..., 1]).all(axis=1).sum() in (66, 67)


@pytest.mark.parametrize("seed", range(4))
def test_a_layer_that_scores_worse_is_not_kept(r, seed):
    noisy = np.where(r.random(200) < 0.3, 1 - y, y)
    cascade = small(DEEP[0], max_layers=20, random_state=seed).fit(X, noisy)
    assert cascade.n_layers_ == cascade.layer_scores_.argmax() + 1 == len(cascade.layer_scores_) - 2
    model = small(DEEP[3], max_layers=20, random_state=seed).fit(X, noisy)
    assert model.n_layers_ == max(model.layer_scores_.argmax(), len(model.windows_)) + 1


@pytest.mark.parametrize("name", EACH_KIND)
def test_a_fit_says_where_it_ran_and_never_falls_back(name):
    assert small(name, device="cpu").fit(X, y).device_ == "cpu"
    if missing_for_cuda():
        with pytest.raises(RuntimeError, match=missing_for_cuda()[0]):
            small(name, device="cuda").fit(X, y)
    else:
        assert small(name, device="cuda").fit(X, y).device_ == "cuda"


@pytest.mark.parametrize("kind", ["random", "completely_random"])
def test_trees_grow_and_vote_on_more_than_two_billion_cells(kind):
    """Binning them would take a minute, and goes by small chunks, so the cells are given as codes."""
    runtime = Runtime(resolve_device(), memory_limit=10**9)
    xp, labels = runtime.device.xp, np.arange(2**16 + 8) % 2
    labels[-8:] = 2  # only in the rows past 2**31 cells
    cells = xp.zeros((len(labels), 2**15), np.uint8)  # pages that are never written take no memory
    cells[:, -1000:] = xp.asarray(labels)[:, None]
    codes, outcome = Codes(cells, xp.full(2**15, 2, np.uint8), False), read_classes(labels, len(labels), *[None] * 3)
    training = Training(codes, Windows.whole_rows(2**15), outcome, runtime, draw_rate=None)
    (trees,) = training.grow([Plan(TreeSettings(max_features=30).of_kind(kind), 1, 0)])
    np.testing.assert_array_equal(to_host(trees.predict(cells, runtime)).argmax(axis=1), labels)


@pytest.mark.parametrize("name", [FORESTS[0], DEEP[3]])
def test_three_hundred_classes(r, name):
    labels = np.arange(3000) % 300
    model = small(name, **({"windows": 4} if name in DEEP else {})).fit(labels[:, None] + r.random((3000, 4)), labels)
    assert np.abs(model.predict(labels[:300, None] + r.random((300, 4))) - labels[:300]).mean() < 0.5


@pytest.mark.parametrize("name", [FORESTS[0], DEEP[0]])
def test_a_hundred_thousand_columns(r, name):
    wide = r.random((40, 100_000), dtype="f4")
    model = small(name, max_features=None, n_estimators=1).fit(wide, wide[:, -1] > 0.5)
    assert model.score(wide, wide[:, -1] > 0.5) > 0.9 and model.feature_importances_.argmax() == 99_999


@pytest.mark.parametrize("name", [FORESTS[0], DEEP[3]])
def test_memory_levels_off(name):
    def rounds(count):
        for _ in range(count):
            model.fit(X, y).predict(X)

    model, n_rounds = small(name), 200 if name in FORESTS else 20
    rounds(2)
    slack = 300_000  # the interpreter's own caches of names fill slowly
    assert traced(lambda: rounds(n_rounds))[0] < traced(lambda: rounds(1))[0] + slack


IN_A_NEW_PROCESS = """
import pathlib, pickle, sys
sys.modules.update(cupy=None, numba_cuda_mlir=None)  # as if they were not installed
import joblib, mlwgpu, numpy as np
X, targets = np.load("X.npy"), np.load("targets.npy")
loaded = pickle.loads(pathlib.Path("model.pkl").read_bytes()), joblib.load("model.joblib"), mlwgpu.load("model.mlw")
np.save("proba.npy", [model.predict_proba(X) for model in loaded])
np.save("labels.npy", [model.predict(X) for model in loaded])
np.save("seeded.npy", mlwgpu.RandomForestRegressor(300, random_state=0, n_jobs=1).fit(X, targets).predict(X))
"""


def test_a_new_process_without_cuda_loads_the_same_model_and_grows_the_same_bits(r, tmp_path):
    model, targets = small(DEEP[3]).fit(X, np.array(["IIIA", "IB"])[y]), 1e6 + X[:, 0] + r.normal(size=200)
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "targets.npy", targets)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    joblib.dump(model, tmp_path / "model.joblib")
    model.save(tmp_path / "model.mlw")
    run_python(IN_A_NEW_PROCESS, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "proba.npy"), [model.predict_proba(X)] * 3)
    np.testing.assert_array_equal(np.load(tmp_path / "labels.npy"), [model.predict(X)] * 3)
    seeded = mlwgpu.RandomForestRegressor(300, random_state=0, n_jobs=2).fit(X, targets)
    np.testing.assert_array_equal(np.load(tmp_path / "seeded.npy"), seeded.predict(X))


@pytest.mark.parametrize("name", FORESTS + DEEP)
def test_a_clone_keeps_every_option(name):
    changed = {option: f"another {option}" for option in small(name).get_params()}
    assert clone(small(name).set_params(**changed)).get_params() == changed


def test_a_clone_keeps_the_users_learners():
    model = small(DEEP[0], estimators=[LogisticRegression(max_iter=300)], predictor=LogisticRegression())
    copy = clone(model.set_params(predictor__max_iter=700))
    assert (copy.estimators[0].max_iter, copy.predictor.max_iter) == (300, 700)
    assert copy.predictor is not model.predictor
    np.testing.assert_array_equal(copy.fit(X, y).predict_proba(X), model.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("classes", [[-7, 40], ["IIIA", "IB"]])
def test_labels_are_returned_as_given_and_order_the_columns(name, classes):
    labels = np.array(classes)[y]
    assert cross_val_score(small(name), X, labels, cv=2, scoring="roc_auc", error_score="raise").min() > 0.9
    model = small(name).fit(X, labels)
    assert model.classes_.tolist() == sorted(classes) and np.mean(model.predict(X) == labels) > 0.95


@pytest.mark.parametrize("name", EACH_KIND)
def test_shuffled_named_columns_are_refused(name):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="same order"):
        output(small(name).fit(frame, y), frame.iloc[:, ::-1])


@pytest.mark.parametrize("metric", ["auc", "log_loss", "balanced_accuracy"])
def test_class_weights_and_other_metrics_help_a_rare_class(r, metric):
    rare, X_new = (X[:, 0] + r.normal(size=200) > 2.3).astype(int), base_input(seed=2)[0]
    plain, balanced = (
        small(DEEP[0], metric=metric, min_samples_leaf=8, class_weight=each).fit(X, rare) for each in (None, "balanced")
    )
    assert np.isfinite(plain.layer_scores_).all()
    assert balanced.predict_proba(X_new)[:, 1].mean() > 2 * plain.predict_proba(X_new)[:, 1].mean()


def test_class_weights_are_sample_weights():
    labels, shares = (X[:, 0] > 1).astype(int), np.array([1, 5])
    for class_weight, weights in (({1: 5}, shares), ("balanced", 100 / np.bincount(labels))):
        found = small(FORESTS[0], max_depth=2, class_weight=class_weight).fit(X, labels).predict_proba(X)
        expected = small(FORESTS[0], max_depth=2).fit(X, labels, weights[labels]).predict_proba(X)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", FORESTS + DEEP)
def test_weightless_targets_affect_neither_trees_nor_scores(name):
    weights = np.arange(200) < (4 if name in REGRESSORS else 20)
    first = X[:, 0] if name in REGRESSORS else y
    second = np.where(weights, first, 1e30 if name in REGRESSORS else 1 - y)
    models = [small(name).fit(X, targets, weights) for targets in (first, second)]
    assert np.isfinite(output(models[0], X)).all()
    np.testing.assert_array_equal(*(output(model, X) for model in models))
    np.testing.assert_array_equal(*(getattr(model, "layer_scores_", 0) for model in models))


@pytest.mark.parametrize("wiring", ["cycle", "concatenate"])
def test_importances_through_the_scan_alone_peak_at_or_beside_the_column_that_matters(wiring):
    for column in (2, 5):
        model = small(DEEP[3], voting="published", wiring=wiring, n_trees=30).fit(X, X[:, column] > 0)
        assert abs(model.feature_importances_.argmax() - column) <= 1


@pytest.mark.parametrize("name", [*FORESTS, *DEEP[:2], DEEP[3]])
def test_importances_name_the_input_column_that_matters(name):
    importances = small(name).fit(X, (X[:, 5] > 0).astype(int)).feature_importances_
    assert importances.shape == (8,) and importances.argmax() == 5 and importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", [*CLASSIFIERS, FORESTS[2], FORESTS[4]])
def test_missingness_is_learned_from(r, name):
    def holed(seed):
        return np.column_stack([np.where(y == 1, np.nan, r.normal(size=200)), base_input(200, 3, seed)[0]])

    assert small(name).fit(holed(2), y).score(holed(3), y) > 0.95


@pytest.mark.parametrize("name", EACH_KIND)
def test_sparse_input_gives_the_dense_answer(name):
    dense = X * (abs(X) > 1.5)
    found = output(small(name).fit(csr_array(dense), y), csr_array(dense))
    np.testing.assert_array_equal(found, output(small(name).fit(dense, y), dense))


def test_sparse_input_gets_no_dense_float_copy(r):
    table = csr_array(r.random((4000, 2000)) < 0.01)
    model = small(FORESTS[0], n_estimators=1, max_depth=3, memory_limit="16MB").fit(X, y)
    assert traced(lambda: model.fit(table, np.arange(4000) % 2))[1] < 2 * 4000 * 2000


@pytest.mark.parametrize("name", REGRESSORS)
def test_several_targets_also_whole_ones(name):
    targets = np.c_[X[:, 0], 100 * X[:, 1]]
    for each in (targets, targets.round().astype(int)):
        model = small(name).fit(X, each)
        assert model.predict(X).shape == (200, 2) and model.score(X, each) > 0.7


@pytest.mark.parametrize("name", FORESTS)
def test_a_node_keeps_drawing_past_constant_columns(name):
    constant = np.zeros((200, 500))
    constant[:, 321] = y
    assert small(name, max_features=1).fit(constant, y).score(constant, y) == 1


def test_a_long_tail_is_nearly_as_well_fitted_as_by_exact_trees(r):
    errors = []
    for _ in range(5):
        train, test = r.lognormal(0, 3, (2, 5000, 1))
        test = test[test[:, 0] < train.max()]  # past it, the error of any tree swamps the rest
        models = small(FORESTS[1]), ensemble.RandomForestRegressor(12, random_state=0)
        errors.append([np.mean((m.fit(train, train[:, 0]).predict(test) - test[:, 0]) ** 2) for m in models])
    ours, exact = np.mean(errors, axis=0)
    assert ours < 1.3 * exact


@pytest.mark.parametrize("n_samples", [200, 5000])
def test_cuts_lie_in_the_middle_of_a_gap_and_depth_is_unlimited(r, n_samples):
    labels = np.arange(n_samples) % 2
    model = small(FORESTS[0]).fit((10.0 * labels + r.random(n_samples))[:, None], labels)
    assert model.predict([[3.0], [8.0]]).tolist() == [0, 1]
    steps = np.arange(200)[:, None]
    assert small(FORESTS[0], bootstrap=False).fit(steps, labels[:200]).score(steps, labels[:200]) == 1
