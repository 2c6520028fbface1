"""Exported forests predict as ours do. scikit-learn's and Treelite's own code is the oracle."""

import json
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.inspection import partial_dependence
from sklearn.tree import export_text, plot_tree

import mlwgpu
from tests.cuda.emulator import emulated_gpu

FORESTS = [
    kind + task
    for kind in ("RandomForest", "ExtraTrees", "CompletelyRandomForest")
    for task in ("Classifier", "Regressor")
]
SHARE_ROUNDING = 1e-4  # a leaf's shares are multiples of 2**-15, and an export rescales each leaf's to sum to 1


def make(name, n_samples=300, seed=0, n_targets=1):
    """Column 3 is tenths, column 4 is missing by class, and column 5 is never missing."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, 6))
    X[:, 3] = 0.2 * rng.integers(0, 8, n_samples)
    labels = (X[:, 0] > 0) + (X[:, 1] + X[:, 3] + rng.normal(size=n_samples) > 1).astype(int)
    targets = 1000 + np.column_stack([labels + X[:, 5], 50 * X[:, 2], X[:, 3]])[:, :n_targets].squeeze()
    X[:, :3][rng.random((n_samples, 3)) < 0.15] = np.nan
    X[:, 4] = np.where(labels == 1, np.nan, 7)
    return X, np.array(["low", "mid", "top"])[labels] if name.endswith("Classifier") else targets


def probes(forest):
    """Values on, next to and far beyond the edges, and missing ones in every column."""
    rng, edges = np.random.default_rng(1), forest.bins_.edges
    X = edges[np.arange(len(edges)), rng.integers(0, np.isfinite(edges).sum(axis=1) + 1, (600, len(edges)))]
    X = np.where(np.isinf(X), 1e30, X).astype(np.float64) * (1 + rng.choice([0, 1e-9, -1e-9, 5e-8, 2e-7], X.shape))
    return np.choose(rng.choice(3, X.shape, p=[0.8, 0.15, 0.05]), [X, np.nan, -1e30])


def vectors(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def assert_predicts_alike(found, forest, X):
    tolerance = {"atol": SHARE_ROUNDING} if is_classifier(forest) else {"rtol": 1e-12}
    np.testing.assert_allclose(found, vectors(forest, X), **tolerance)


@pytest.mark.parametrize("leaf", [1, 7])
@pytest.mark.parametrize("name", FORESTS)
def test_sklearn_reaches_the_same_leaves_and_importances(name, leaf):
    forest = getattr(mlwgpu, name)(8, min_samples_leaf=leaf, random_state=0).fit(*make(name))
    exported, X = pickle.loads(pickle.dumps(forest.to_sklearn())), probes(forest)
    np.testing.assert_array_equal(exported.apply(X), forest.apply(X))
    assert_predicts_alike(vectors(exported, X), forest, X)
    np.testing.assert_allclose(exported.feature_importances_, forest.feature_importances_, atol=SHARE_ROUNDING)
    assert type(exported).__name__ == name.replace("CompletelyRandomForest", "ExtraTrees")


@pytest.mark.parametrize(("name", "n_targets"), [*((name, 1) for name in FORESTS), ("RandomForestRegressor", 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_treelite_predicts_alike(name, n_targets, dtype):
    treelite = pytest.importorskip("treelite")
    forest = getattr(mlwgpu, name)(8, min_samples_leaf=2, random_state=0).fit(*make(name, n_targets=n_targets))
    model, X = treelite.Model.deserialize_bytes(forest.to_treelite().serialize_bytes()), probes(forest).astype(dtype)
    found = treelite.gtil.predict(model, X, nthread=1).squeeze()
    np.testing.assert_allclose(found, vectors(forest, X), atol=SHARE_ROUNDING, rtol=1e-6)  # it sums in X's type


@given(
    st.sampled_from(FORESTS), st.integers(12, 400), st.integers(1, 3), st.none() | st.integers(1, 4), st.integers(0, 99)
)
def test_any_weighted_forest_is_exported(name, n_samples, n_targets, max_depth, seed):
    X, y = make(name, n_samples, seed, n_targets)
    weights = np.random.default_rng(seed).exponential(size=n_samples)
    forest = getattr(mlwgpu, name)(3, max_depth=max_depth, random_state=seed).fit(X, y, weights)
    exported, X = forest.to_sklearn(), probes(forest)
    np.testing.assert_array_equal(exported.apply(X), forest.apply(X))
    assert_predicts_alike(vectors(exported, X), forest, X)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_every_node_describes_the_samples_that_reach_it(criterion):
    name = "RandomForestRegressor" if criterion == "squared_error" else "RandomForestClassifier"
    (X, y), weights = make(name, n_targets=2), np.tile([0.5, 1, 3], 100)
    X = np.nan_to_num(X)  # scikit-learn 1.6's decision_path sends every missing value right
    forest = getattr(mlwgpu, name)(1, criterion=criterion, bootstrap=False, random_state=0).fit(X, y, weights)
    (exported,) = forest.to_sklearn().estimators_
    tree, reached = exported.tree_, exported.decision_path(X).toarray().T * weights
    outputs = y if criterion == "squared_error" else y[:, None] == forest.classes_
    means = reached @ outputs / reached.sum(axis=1, keepdims=True)
    spread = [np.average((outputs - mean) ** 2, 0, each) for mean, each in zip(means, reached, strict=True)]
    impurities = {
        "gini": np.sum(spread, axis=1),
        "entropy": -(means * np.log2(means.clip(1e-300))).sum(axis=1),
        "squared_error": np.mean(spread, axis=1),
    }
    np.testing.assert_allclose(tree.weighted_n_node_samples, reached.sum(axis=1))
    np.testing.assert_allclose(tree.value.squeeze(), means, atol=1e-6)
    np.testing.assert_allclose(tree.impurity, impurities[criterion], atol=1e-6)
    assert exported.get_depth() == np.count_nonzero(reached, axis=0).max() - 1


def test_names_classes_and_parameters_carry_over():
    X, y = make("Classifier")
    frame = pd.DataFrame(X, columns=list("abcdef"))
    forest = mlwgpu.RandomForestClassifier(9, max_depth=9, oob_score=True, random_state=0).fit(frame, y)
    exported = forest.to_sklearn()
    np.testing.assert_array_equal(exported.predict(frame), forest.predict(frame))
    assert (exported.max_depth, exported.oob_score_) == (9, forest.oob_score_)
    assert len(clone(exported).set_params(oob_score=False).fit(frame, y).estimators_) == 9
    with pytest.raises(ValueError, match="same order"):
        exported.predict(frame[list("bacdef")])
    pytest.importorskip("treelite")
    attributes = json.loads(forest.to_treelite().get_header_accessor().get_field("attributes"))
    assert attributes == {"feature_names": list("abcdef"), "classes": ["low", "mid", "top"]}


def test_scikit_learns_tools_read_the_trees():
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    X, y = make("Regressor")
    X = np.nan_to_num(X)
    exported = mlwgpu.RandomForestRegressor(3, max_depth=3, random_state=0).fit(X, y).to_sklearn()
    first = exported.estimators_[0]
    assert export_text(first).count("value:") == first.get_n_leaves() == 8
    boxes = plot_tree(first, filled=True, ax=FigureCanvasAgg(Figure()).figure.subplots())
    assert sum("samples" in box.get_text() for box in boxes) == 15
    by_weights, by_rows = (partial_dependence(exported, X, [5], method=how).average for how in ("recursion", "brute"))
    np.testing.assert_allclose(by_weights, by_rows, atol=0.2)  # they differ where columns are correlated


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesRegressor"])
def test_shap_values_add_up_to_our_predictions(name):
    shap = pytest.importorskip("shap")
    X, y = make(name)
    forest = getattr(mlwgpu, name)(5, min_samples_leaf=3, random_state=0).fit(X, y)
    for options in ({}, {"data": X[:20]}):
        explainer = shap.TreeExplainer(forest.to_sklearn(), **options)
        total = explainer.shap_values(X[:50]).sum(axis=1) + explainer.expected_value
        np.testing.assert_allclose(total, vectors(forest, X[:50]), atol=1e-3)


def test_trees_are_made_one_at_a_time_across_batches():
    X, y = make("Regressor")
    forest = mlwgpu.RandomForestRegressor(2, warm_start=True, random_state=0).fit(X, y)
    trees = forest.set_params(n_estimators=5).fit(X, 8 * y).estimators_
    assert (len(trees), len(trees[1:4])) == (5, 3)
    np.testing.assert_array_equal(trees[-1].apply(X), forest.apply(X)[:, -1])
    np.testing.assert_allclose(np.mean([tree.predict(X) for tree in trees], axis=0), forest.predict(X))


def test_trees_of_a_single_leaf_are_exported():
    forest = mlwgpu.RandomForestRegressor(2, bootstrap=False).fit(np.zeros((4, 2)), [1, 2, 3, 6])
    assert forest.to_sklearn().predict([[5, np.nan]]) == pytest.approx([3])


def test_a_forest_on_the_gpu_is_exported():
    X, y = make("Classifier", 30)
    with emulated_gpu() as cupy:
        forest = mlwgpu.ExtraTreesClassifier(2, device="cuda", random_state=0).fit(cupy.asarray(X), y)
        np.testing.assert_array_equal(forest.to_sklearn().apply(X), forest.apply(X))


def test_pandas_categories_are_refused():
    frame = pd.DataFrame({"age": range(30), "dose": pd.Categorical([10, 20, 30] * 10)})
    forest = mlwgpu.RandomForestClassifier(2).fit(frame, frame.dose == 20)
    for export in (forest.to_sklearn, lambda: forest.estimators_[0]):
        with pytest.raises(ValueError, match=r"categories.*'dose'.*OrdinalEncoder"):
            export()


def test_a_missing_treelite_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "treelite.sklearn", None)
    with pytest.raises(ImportError, match=r"\[treelite\]"):
        mlwgpu.RandomForestRegressor(1).fit(*make("Regressor")).to_treelite()
