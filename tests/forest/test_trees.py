"""Every node of real trees, against brute force."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import mlwgpu
from mlwgpu.kernels.cpu.crown import SLOTS
from mlwgpu.kernels.cpu.summaries import order_nodes
from mlwgpu.kernels.layout import leaf_word, word_child, word_tap
from tests.forest.oracles import (
    ROUNDING,
    bag_counts,
    codes_of,
    every_split,
    goes_left,
    impurity,
    leaves_of,
    split_impurity,
    tree_outputs,
    visit,
)

# name: samples, outputs, share missing, whether samples have weights, parameters
CASES = {
    "plain": (200, 2, 0, False, {}),
    "large nodes": (2500, 3, 0, False, {"max_depth": 6}),
    "many outputs": (300, 12, 0, False, {}),
    "many outputs in large nodes": (2000, 60, 0.1, True, {"max_depth": 3, "min_samples_leaf": 150}),
    "weights": (200, 5, 0, True, {"min_samples_split": 7}),
    "missing": (250, 3, 0.25, False, {}),
    "missing in large nodes": (2500, 2, 0.3, True, {"max_depth": 5}),
    "least leaf": (400, 3, 0.1, True, {"min_samples_leaf": 6}),
    "least weight": (1500, 3, 0.1, True, {"min_weight_fraction_leaf": 0.004}),
    "least weight, one target": (600, 2, 0, False, {"min_weight_fraction_leaf": 0.011}),
    "least leaf, light rows": (700, 3, 0.1, False, {"min_samples_leaf": 4}),
    "one column a node": (200, 3, 0.1, False, {"max_features": 1}),
    "two columns a node": (1800, 6, 0, False, {"max_features": 2, "min_samples_leaf": 40}),
}


class Grown:
    """A forest of two trees, beside what they were grown from."""

    def __init__(self, kind, criterion, case, **options):
        n_samples, n_outputs, missing, weighted, parameters = CASES[case]
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n_samples, 4))
        X[:, 0], X[:, 1] = X[:, 0].round(), X[:, 1].round(1)
        signal = X.sum(axis=1) + rng.normal(size=n_samples)
        X[rng.random(X.shape) < 2 * missing * (signal > 0)[:, None]] = np.nan
        X[:10] = X[0]  # rows that cannot be told apart
        if criterion == "squared_error":
            y = self.values = signal[:, None] + rng.normal(size=(n_samples, n_outputs - 1))
        else:
            y = signal.argsort().argsort() * n_outputs // n_samples
            self.values = np.eye(n_outputs)[y]
        weights = rng.integers(0, 40, n_samples) if weighted else None
        estimator = getattr(mlwgpu, kind + ("Regressor" if criterion == "squared_error" else "Classifier"))
        options = {"max_features": None, "bootstrap": True} | parameters | options
        self.model = estimator(2, criterion=criterion, random_state=5, **options).fit(X, y, weights)
        self.X, self.codes = X, codes_of(self.model.bins_, X)
        self.least_weight = self.model.min_weight_fraction_leaf * (weights.sum() if weighted else n_samples)
        self.bags = bag_counts(n_samples, 2, 5) * (weights if weighted else 1)

    def nodes(self):
        for tree, weights in zip(self.model.trees_, self.bags, strict=True):
            for node, rows, depth in visit(tree, self.codes, np.flatnonzero(weights)):
                yield tree, node, rows, weights[rows], depth

    def splits(self, rows, weights, columns):
        lefts = np.vstack([every_split(self.codes[rows, j], self.model.min_samples_leaf) for j in columns])
        return lefts[np.minimum(lefts @ weights, ~lefts @ weights) >= self.least_weight]

    def has_to_stop(self, rows, depth):
        is_pure = not np.ptp(self.values[rows], axis=0).any()
        return is_pure or len(rows) < self.model.min_samples_split or depth == self.model.max_depth

    def check_node(self, tree, node, rows, weights, depth):
        assert len(rows) >= self.model.min_samples_leaf and weights.sum() >= self.least_weight
        assert tree.weights[node] * self.model.trees_.weight_unit == weights.sum()
        mean = np.average(self.values[rows], axis=0, weights=weights) - getattr(self.model, "centre_", 0)
        assert np.abs(tree.means[node] - mean).max() < (1e-7 if hasattr(self.model, "centre_") else ROUNDING)
        assert tree.nodes[node] < 0 or not self.has_to_stop(rows, depth)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_every_split_is_the_best_and_no_leaf_could_split(criterion, case):
    grown = Grown("RandomForest", criterion, case)
    for tree, node, rows, weights, depth in grown.nodes():
        grown.check_node(tree, node, rows, weights, depth)
        if (word := int(tree.nodes[node])) < 0:
            assert grown.has_to_stop(rows, depth) or len(grown.splits(rows, weights, range(4))) == 0
            continue
        rivals = grown.splits(rows, weights, range(4) if grown.model.max_features is None else [word_tap(word)])
        lefts = np.vstack([goes_left(word, grown.codes[rows]), rivals])
        left_over = split_impurity(criterion, lefts, weights, grown.values[rows])
        assert left_over[0] <= left_over.min() + 1e-7 * weights.sum()  # logarithms and targets are in fixed point


@pytest.mark.parametrize(
    "case", ["plain", "missing", "missing in large nodes", "least leaf", "least weight", "many outputs"]
)
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("n_tries", [1, 3])
def test_random_cuts_give_right_leaves_and_stop_only_when_they_must(n_tries, criterion, case):
    grown = Grown("ExtraTrees", criterion, case, max_features=n_tries)
    for tree, node, rows, weights, depth in grown.nodes():
        grown.check_node(tree, node, rows, weights, depth)
        if tree.nodes[node] < 0 and grown.model.min_samples_leaf == 1 and not grown.least_weight:
            assert grown.has_to_stop(rows, depth) or len(grown.splits(rows, weights, range(4))) == 0


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_importances_are_the_mean_decrease_in_impurity(criterion):
    grown, gains = Grown("RandomForest", criterion, "least leaf"), {}
    for tree, node, rows, weights, _ in grown.nodes():
        if (word := int(tree.nodes[node])) >= 0:
            left, values = goes_left(word, grown.codes[rows])[None], grown.values[rows]
            gain = impurity(criterion, left | True, weights, values) - split_impurity(criterion, left, weights, values)
            gains.setdefault(tree.nodes.tobytes(), np.zeros(4))[word_tap(word)] += gain[0]
    expected = np.mean([each / each.sum() for each in gains.values()], axis=0)
    np.testing.assert_allclose(grown.model.feature_importances_, expected, atol=1e-4)


def test_importances_of_many_classes_need_no_table_of_nodes_by_classes():
    X = np.random.default_rng(0).normal(size=(6000, 4))
    forest = mlwgpu.RandomForestClassifier(1, random_state=0).fit(X, np.arange(len(X)) % 300)
    expected = forest.estimators_[0].feature_importances_
    tracemalloc.start()
    importances, peak = forest.feature_importances_, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(importances, expected)
    assert peak < 20 * forest.trees_.nbytes


def test_nodes_are_listed_depth_first_and_a_cycle_or_a_stray_node_is_refused():
    def below(nodes, node):
        return [node] + [n for side in (0, 1) if nodes[node] >= 0 for n in below(nodes, word_child(nodes[node]) + side)]

    X = np.random.default_rng(0).normal(size=(60, 4))
    for tree in mlwgpu.RandomForestClassifier(5, random_state=0).fit(X, np.arange(len(X)) % 3).trees_:
        order = np.empty(len(tree.nodes), np.int64)
        assert order_nodes(tree.nodes, 4, 3, order) and order.tolist() == below(tree.nodes, 0)
        for node, word in enumerate(tree.nodes):
            altered = tree.nodes.copy()
            altered[node] = tree.nodes[0] if word < 0 else leaf_word(1, 0)
            assert not order_nodes(altered, 4, 3, order)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_predictions_and_leaves_are_those_of_a_plain_walk(criterion):
    model, rng = Grown("RandomForest", criterion, "least leaf").model, np.random.default_rng(1)
    X = np.where(rng.random((9000, 4)) < 0.1, np.nan, rng.normal(0, 3, (9000, 4)))
    codes = codes_of(model.bins_, X)
    np.testing.assert_array_equal(model.apply(X).T, [leaves_of(tree, codes) for tree in model.trees_])
    found = model.predict_proba(X) if criterion == "gini" else model.predict(X) - model.centre_
    np.testing.assert_allclose(found, tree_outputs(model.trees_, codes).mean(axis=0), atol=2 * ROUNDING)


@pytest.mark.parametrize("n_rows", [1, 23, 24, 64, 65, 200])
def test_a_batch_of_any_size_reaches_the_leaves_of_a_plain_walk(n_rows):
    grown = Grown("RandomForest", "gini", "many outputs in large nodes", max_depth=None, min_samples_leaf=1)
    expected = [leaves_of(tree, grown.codes[:n_rows]) for tree in grown.model.trees_]
    assert len(next(iter(grown.model.trees_)).nodes) > 2 * SLOTS
    np.testing.assert_array_equal(grown.model.apply(grown.X[:n_rows]).T, expected)


@pytest.mark.parametrize("width", range(1, 18))
def test_the_best_column_is_found_wherever_it_falls_in_a_pass(width):
    X = np.random.default_rng(width).normal(size=(600, width))
    model = mlwgpu.RandomForestClassifier(40, max_features=None, max_depth=1, random_state=0).fit(X, X[:, -1] > 0)
    assert {word_tap(tree.nodes[0]) for tree in model.trees_} == {width - 1}


def test_a_completely_random_root_is_uniform_over_the_varying_columns_and_their_cuts():
    X = np.column_stack([np.arange(10), np.zeros(10), np.arange(10), np.arange(10), np.ones(10), np.arange(10)])
    model = mlwgpu.CompletelyRandomForestClassifier(3000, bootstrap=False, max_depth=1, random_state=0)
    roots = [int(tree.nodes[0]) for tree in model.fit(X, np.arange(10) % 2).trees_]
    codes = codes_of(model.bins_, X)
    columns = np.bincount([word_tap(word) for word in roots])
    assert columns[[1, 4]].sum() == 0
    assert np.abs(columns[[0, 2, 3, 5]] / 3000 - 0.25).max() < 0.04
    assert stats.chisquare(np.bincount([goes_left(word, codes).sum() for word in roots])[1:]).pvalue > 0.001


@pytest.mark.parametrize(("width", "max_features", "n_tries"), [(16, "sqrt", 4), (20, "log2", 4), (10, 0.35, 3)])
def test_the_best_column_wins_as_often_as_it_is_drawn(width, max_features, n_tries):
    X = np.random.default_rng(0).normal(size=(60, width))
    for column in (0, width - 1):
        model = mlwgpu.RandomForestClassifier(1500, max_features=max_features, max_depth=1, random_state=0)
        wins = sum(word_tap(tree.nodes[0]) == column for tree in model.fit(X, X[:, column] > 0).trees_)
        assert stats.binomtest(wins, 1500, n_tries / width).pvalue > 0.001


def test_a_value_first_missing_at_prediction_follows_most_rows():
    X = np.arange(20.0)[:, None]
    for y, expected in ((X[:, 0] < 15, True), (X[:, 0] < 5, False)):
        model = mlwgpu.RandomForestClassifier(3, bootstrap=False).fit(X, y)
        assert model.predict([[np.nan]]) == expected


def test_fractional_weights_give_weighted_means():
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(0, 3, (500, 1)), rng.normal(size=500), rng.lognormal(0, 2, 500) * 1e-9
    model = mlwgpu.RandomForestRegressor(1, bootstrap=False).fit(X, y, weights)
    expected = [np.average(y[X[:, 0] == value], weights=weights[X[:, 0] == value]) for value in range(3)]
    np.testing.assert_allclose(model.predict([[0], [1], [2]]), expected, atol=1e-4)
