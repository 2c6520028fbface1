"""Bags, out-of-bag votes, folds of trees and groups."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score, r2_score

import mlwgpu
from mlwgpu.device import CPU
from mlwgpu.forest import Bins, Windows
from mlwgpu.forest.outcome import read_classes
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.table import Table
from mlwgpu.forest.training import Plan, Training
from tests.forest.oracles import ROUNDING, bag_counts, base_input, codes_of, tree_outputs


@pytest.mark.parametrize(("max_samples", "rate"), [(None, 1), (0.3, 0.3), (250, 0.5)])
def test_bags_are_poisson_and_independent(max_samples, rate):
    counts = bag_counts(500, 40, 0, max_samples=max_samples)
    expected = np.append(stats.poisson.pmf(range(3), rate), stats.poisson.sf(2, rate)) * counts.size
    assert stats.chisquare(np.bincount(counts.astype(int).clip(0, 3).ravel()), expected).pvalue > 0.001
    assert np.abs(np.corrcoef(counts) - np.eye(40)).max() < 0.2


def test_a_group_is_drawn_as_one():
    counts = bag_counts(120, 10, 0, groups=np.tile([f"patient {n}" for n in range(40)], 3)).reshape(10, 3, 40)
    assert (counts == counts[:, :1]).all() and 0.25 < np.mean(counts == 0) < 0.5


@pytest.mark.parametrize("groups", [None, np.arange(200) // 4])
@pytest.mark.parametrize("n_trees", [2, 15])
@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_out_of_bag_votes_come_from_the_trees_that_did_not_draw_a_sample(kind, n_trees, groups):
    X, y = base_input()
    model = getattr(mlwgpu, f"RandomForest{kind}")(n_trees, oob_score=True, min_samples_leaf=3, random_state=1)
    model.fit(X, y, groups=groups)
    unseen = bag_counts(200, n_trees, 1, groups) == 0
    voted = unseen.any(axis=0)
    expected = (tree_outputs(model.trees_, codes_of(model.bins_, X)) * unseen[..., None]).sum(axis=0)[voted]
    expected /= unseen.sum(axis=0)[voted, None]
    if kind == "Classifier":
        found = model.oob_decision_function_
        np.testing.assert_allclose(found[voted], expected, atol=ROUNDING)
        assert (found[~voted] == 0.5).all()
        assert model.oob_score_ == accuracy_score(y[voted], found[voted].argmax(axis=1))
    else:
        np.testing.assert_allclose(model.oob_prediction_[voted], expected[:, 0] + model.centre_, atol=1e-9)
        assert (model.oob_prediction_[~voted] == np.median(y)).all()
        assert model.oob_score_ == r2_score(y[voted], model.oob_prediction_[voted])


def test_oob_score_takes_a_metric():
    X, y = base_input()
    model = mlwgpu.RandomForestClassifier(40, oob_score=f1_score, random_state=0).fit(X, y)
    assert model.oob_score_ == f1_score(y, model.oob_decision_function_.argmax(axis=1))


def test_groups_keep_repeated_samples_from_vouching_for_each_other():
    X, groups = np.repeat(base_input(100)[0], 4, axis=0), np.repeat(np.arange(100), 4)
    y = np.random.default_rng(1).integers(0, 2, 100)[groups]
    forest = mlwgpu.RandomForestClassifier(30, oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ > 0.9 and forest.fit(X, y, groups=groups).oob_score_ < 0.65
    model = mlwgpu.MLWGCForestClassifier(n_trees=15, random_state=0)
    assert model.fit(X, y).voter_scores_.max() > 0.9 and model.fit(X, y, groups=groups).voter_scores_.max() < 0.65


def test_a_bag_is_found_quickly_when_almost_nothing_can_be_drawn():
    X, y = base_input(300_000, 1)
    forest = mlwgpu.RandomForestClassifier(4, max_samples=1, random_state=0)
    assert forest.fit(X, y, np.arange(len(y)) == 7).predict(X[:1]) == y[7]
    assert forest.fit(X, y, groups=y).predict_proba(X[:1]).sum() == 1


def fold_votes(X, outcome, n_trees):
    runtime = Runtime(CPU)
    bins = Bins.fit(Table(X), runtime)
    training = Training(bins.encode(Table(X), runtime), Windows.whole_rows(X.shape[1]), outcome, runtime)
    (trees,) = training.grow([Plan(TreeSettings(), n_trees, 0)])
    return training.held_out(trees), trees, codes_of(bins, X)


@pytest.mark.parametrize("n_folds", [2, 3, 5])
def test_a_fold_is_voted_on_by_its_own_trees_which_never_saw_its_labels(n_folds):
    X, y = base_input()
    outcome = read_classes(y, 200, None, None, None).with_folds(n_folds, 0)
    found, trees, codes = fold_votes(X, outcome, 31)
    outputs = tree_outputs(trees, codes)
    for fold in range(n_folds):
        inside = outcome.folds == fold
        np.testing.assert_allclose(found[inside], outputs[fold::n_folds, inside].mean(axis=0), atol=ROUNDING)
        flipped = fold_votes(X, replace(outcome, labels=outcome.labels ^ inside), 31)[0]
        assert (flipped[inside] == found[inside]).all() and (flipped[~inside] != found[~inside]).any()
    assert np.mean([tree.weights[0] for tree in trees]) == pytest.approx(2 * 200 * (1 - 1 / n_folds), rel=0.05)


@given(st.lists(st.integers(1, 20), min_size=2, max_size=5), st.integers(2, 6), st.integers(1, 3), st.integers(0, 99))
def test_folds_are_stratified_and_keep_groups_whole(sizes, n_folds, repeats, seed):
    labels = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    y, groups = np.tile(labels, repeats), np.tile(np.arange(len(labels)), repeats) if repeats > 1 else None
    folds = read_classes(y, len(y), None, groups, None).with_folds(n_folds, seed).folds.reshape(repeats, -1)
    assert (folds == folds[0]).all()
    for chosen in (labels >= 0, *(labels == label for label in range(len(sizes)))):
        assert np.ptp(np.bincount(folds[0, chosen], minlength=n_folds)) <= 1
