"""The shortcuts for tables of mostly zeros change no edge, code or tree."""

import numba
import numpy as np
import pytest
from scipy import sparse

import mlwgpu
from mlwgpu.forest.bins import Bins
from mlwgpu.kernels.bin_rules import count_usable, describe_gap, place_edges
from mlwgpu.kernels.cpu import bins, growth, lists
from mlwgpu.kernels.cpu.workspace import SORTED
from tests.forest.oracles import codes_of


def sparse_table(rng, n_samples, width):
    """Columns from empty to full, some of few values, and one with negative ones."""
    X = rng.exponential(size=(n_samples, width)) * (rng.random((n_samples, width)) < rng.random(width) * 0.05)
    X[:, ::3] = np.ceil(X[:, ::3])
    X[:, 0], X[:, 1], X[:, 2] = rng.random(n_samples), 0, -X[:, 2]
    return X


def grown_with_and_without_lists(monkeypatch, model, *data):
    made = []
    monkeypatch.setattr(growth, "make_lists", lambda *job: made.append(lists.make_lists(*job)) or made[-1])
    with_lists = list(model.fit(*data).trees_)
    monkeypatch.setattr(lists, "MOST_SHARE", 0)
    without = list(model.fit(*data).trees_)
    assert len(made[0].samples) > 0 == len(made[1].samples)
    return [[(tree.nodes.tolist(), tree.means.tolist()) for tree in trees] for trees in (with_lists, without)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize(("criterion", "n_outputs"), [("gini", 2), ("gini", 40), ("entropy", 3), (None, 1), (None, 2)])
def test_lists_change_no_tree(monkeypatch, criterion, n_outputs, kind, seed):
    rng = np.random.default_rng([seed, n_outputs])
    n_samples = [150, 700, 2000, SORTED + 800][seed]
    X = sparse_table(rng, n_samples, rng.choice([50, 120]))
    signal = X @ rng.normal(size=(X.shape[1], n_outputs)) + rng.normal(size=(n_samples, n_outputs))
    model = getattr(mlwgpu, kind + ("Classifier" if criterion else "Regressor"))(
        2,
        criterion=criterion or "squared_error",
        max_features=[4, "sqrt", None][rng.integers(3)],
        min_samples_leaf=rng.choice([1, 1, 3]),
        min_weight_fraction_leaf=rng.choice([0, 0, 0.01]),
        max_depth=None if seed < 3 else 12,
        bootstrap=seed < 3,
        random_state=seed,
        device="cpu",
    )
    y, weights = signal.argmax(axis=1) if criterion else signal, rng.integers(1, 50, n_samples) if seed % 2 else None
    with_lists, without = grown_with_and_without_lists(monkeypatch, model, X, y, weights)
    assert with_lists == without


def test_a_table_that_leaves_no_room_for_lists_grows_without_them():
    rng = np.random.default_rng(0)
    X, y = sparse.random(2000, 2000, 0.08, "csr", np.float32, random_state=0), rng.integers(2, size=2000)
    free, tight = (
        mlwgpu.RandomForestClassifier(2, memory_limit=limit, random_state=0, device="cpu").fit(X, y).apply(X[:50])
        for limit in (None, "7MB")
    )
    np.testing.assert_array_equal(tight, free)


@numba.njit(error_model="numpy")
def edges_from_every_gap(values, gaps, edges):
    n = count_usable(values)
    for i in range(n - 1):
        gaps[i] = describe_gap(values, n, i)
    place_edges(values, n, gaps, edges)


@pytest.mark.parametrize("n_samples", [2, 65, 129, 1000, 20_000])
def test_edges_are_those_of_every_gap_and_codes_count_them(n_samples):
    X = sparse_table(np.random.default_rng(n_samples), n_samples, 60).astype(np.float32)
    X[-1, 5] = np.nan
    edges, expected = np.empty((2, 60, 256), np.float32)
    bins.find_edges(X, edges, 1)
    for column, row in zip(X.T, expected, strict=True):
        edges_from_every_gap(np.sort(column), np.empty(n_samples, np.int32), row)
    np.testing.assert_array_equal(edges, expected)
    codes, flags = np.empty(X.shape, np.uint8), np.zeros(2, np.uint8)
    bins.encode(X, edges, codes, flags, 1)
    np.testing.assert_array_equal(codes, codes_of(Bins(edges), X))
    assert flags.tolist() == [1, 0]
