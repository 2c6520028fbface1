"""Cascades: their wiring, stopping, members and importances."""

import numpy as np
import pytest
from sklearn import ensemble, metrics
from sklearn.datasets import load_diabetes, load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from mlwgpu import CascadeForestClassifier, CascadeForestRegressor, MLWGCForestClassifier, hum_score
from mlwgpu.forest.importance import tap_importances
from mlwgpu.forest.outcome import read_classes, read_targets
from tests.deep.signals import bumps
from tests.forest.oracles import ROUNDING, base_input, codes_of, tree_outputs


def plain_cascade(members, X, y, X_new, folds, n_layers, method):
    """Each layer's held-out vectors, and the last one's for new samples, in scikit-learn alone."""
    inputs, new_inputs, layers = X, X_new, []
    for _ in range(n_layers):
        layers.append([cross_val_predict(member, inputs, y, cv=folds, method=method) for member in members])
        new = [getattr(member.fit(inputs, y), method)(new_inputs) for member in members]
        inputs, new_inputs = np.column_stack([X, *layers[-1]]), np.column_stack([X_new, *new])
    return layers, new


def rising_scores(monkeypatch, scores=range(99)):
    steps = iter(scores)
    monkeypatch.setattr("mlwgpu.deep.cascade.make_scorer", lambda *_: lambda vectors: next(steps))


def test_a_cascade_of_scikit_learns_classifiers_equals_a_plain_rewrite(monkeypatch):
    rising_scores(monkeypatch)
    (X, y), X_new = bumps(90, (6,)), bumps(20, (6,), seed=1)[0]
    y, members = np.array(["b", "c", "a"])[y], [LogisticRegression(tol=1e-8), KNeighborsClassifier()]
    model = CascadeForestClassifier(0, estimators=members, max_layers=3, random_state=0)
    held_out, folds = model.fit_transform(X, y), read_classes(y, 90, None, None, None).with_folds(3, 0).folds
    layers, new = plain_cascade(members, X, y, X_new, PredefinedSplit(folds), 3, "predict_proba")
    np.testing.assert_allclose(held_out, np.hstack(layers[-1]), atol=2e-3)  # ours reads float32
    np.testing.assert_allclose(model.transform(X_new), np.hstack(new), atol=2e-3)
    np.testing.assert_allclose(model.predict_proba(X_new), np.mean(new, axis=0), atol=2e-3)
    assert model.n_layers_ == 3


def test_a_regression_cascade_and_its_predictor_equal_a_plain_rewrite(monkeypatch):
    rising_scores(monkeypatch)
    X, X_new = base_input(90)[0], base_input(20, seed=1)[0]
    y, members = np.column_stack([100 + X[:, 0] ** 3, X[:, 1] * X[:, 2]]), [Ridge(), Ridge(30)]
    model = CascadeForestRegressor(0, estimators=members, predictor=Ridge(5), max_layers=2, random_state=0).fit(X, y)
    folds = PredefinedSplit(read_targets(y, 90, None, None).with_folds(3, 0).folds)
    layers, new = plain_cascade(members, X, y, X_new, folds, 2, "predict")
    np.testing.assert_allclose(model.transform(X_new), np.hstack(new), atol=1e-3)
    expected = Ridge(5).fit(np.hstack([X, *layers[-1]]), y).predict(np.hstack([X_new, *new]))
    np.testing.assert_allclose(model.predict(X_new), expected, atol=1e-3)


def test_a_cascade_of_our_forests_is_as_accurate_as_one_of_scikit_learns():
    X, y = load_digits(return_X_y=True)
    members = [
        ensemble.RandomForestClassifier(45, random_state=0),
        ensemble.ExtraTreesClassifier(45, max_features=1, bootstrap=True, random_state=0),
    ]
    new = plain_cascade(members, X[::3], y[::3], X[1::3], 3, 2, "predict_proba")[1]
    model = CascadeForestClassifier(1, 45, max_layers=2, random_state=0).fit(X[::3], y[::3])
    assert model.score(X[1::3], y[1::3]) > np.mean(np.mean(new, axis=0).argmax(axis=1) == y[1::3]) - 0.02


def test_a_regression_cascade_is_as_good_as_a_forest():
    X, y = load_diabetes(return_X_y=True)
    forest = ensemble.RandomForestRegressor(50, random_state=0).fit(X[::2], y[::2])
    model = CascadeForestRegressor(random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > forest.score(X[1::2], y[1::2]) - 0.03


def test_each_layer_walks_the_columns_beside_the_last_layers_vectors(monkeypatch):
    rising_scores(monkeypatch)
    model, X = (
        CascadeForestClassifier(1, 6, max_layers=3, random_state=0).fit(*bumps(60, (6,))),
        bumps(40, (6,), seed=1)[0],
    )
    codes = source = codes_of(model.cascade_.source_bins[0], X)
    vectors = []
    for layer in model.cascade_.layers:
        codes = np.hstack([source, codes_of(layer.carried_bins, np.hstack(vectors))]) if vectors else codes
        sums = [tree_outputs(trees, codes).sum(axis=0) for trees in layer.forests]
        vectors = [each / each.sum(axis=1, keepdims=True) for each in sums]
    np.testing.assert_allclose(model.transform(X), np.hstack(vectors), atol=ROUNDING)


@pytest.mark.parametrize(
    ("scores", "options", "n_kept"),
    [
        ([5, 4, 5], {}, 1),
        ([5, 6, 4, 7, 7, 1], {}, 4),
        ([5, 6, 4], {"n_tolerant_rounds": 1}, 2),
        ([5, 5.4, 5.8, 6, 6.2], {"delta": 0.5}, 3),
        ([1, 2, 3], {"max_layers": 3}, 3),
    ],
)
def test_growth_stops_when_patience_runs_out_and_keeps_the_earliest_best_layer(monkeypatch, scores, options, n_kept):
    X, y = base_input(40)
    rising_scores(monkeypatch, scores)
    model = CascadeForestClassifier(1, 3, random_state=0, **options)
    held_out = model.fit_transform(X, y)
    assert model.layer_scores_.tolist() == scores and model.n_layers_ == n_kept
    rising_scores(monkeypatch)
    short = CascadeForestClassifier(1, 3, random_state=0, max_layers=n_kept)
    np.testing.assert_array_equal(held_out, short.fit_transform(X, y))
    np.testing.assert_array_equal(model.predict_proba(X), short.predict_proba(X))


@pytest.mark.parametrize(("wiring", "widths"), [("cycle", [1806, 1818, 1218, 618]), ("concatenate", [3618])])
def test_layers_are_as_wide_as_in_the_papers_figure(monkeypatch, wiring, widths):
    rising_scores(monkeypatch, range(0, -9, -1))
    model = MLWGCForestClassifier(n_trees=3, voting="published", wiring=wiring).fit(*bumps(9, (400,)))
    assert [layer.forests[0].reach for layer in model.cascade_.layers] == widths


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("accuracy", lambda y, p, w: metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=w)),
        ("balanced_accuracy", lambda y, p, w: metrics.balanced_accuracy_score(y, p.argmax(axis=1), sample_weight=w)),
        ("auc", lambda y, p, w: metrics.roc_auc_score(y, p, multi_class="ovr", sample_weight=w)),
        ("log_loss", lambda y, p, w: -metrics.log_loss(y, p, sample_weight=w)),
        ("hum", lambda y, p, w: hum_score(y[w > 0], p[w > 0])),
    ],
)
def test_layer_scores_are_scikit_learns_metrics_of_the_held_out_vectors(metric, oracle):
    (X, y), weights = bumps(90), np.arange(90) % 4
    model = CascadeForestClassifier(1, 60, max_layers=1, min_samples_leaf=5, metric=metric, random_state=0)
    held_out = model.fit_transform(X, y, weights).reshape(90, 2, 3).mean(axis=1)
    assert model.layer_scores_[0] == pytest.approx(oracle(y, held_out, weights))


def test_a_regression_layer_is_scored_by_r2():
    (X, _), weights = base_input(), np.arange(200) % 4
    model = CascadeForestRegressor(1, 9, max_layers=1, random_state=0)
    held_out = model.fit_transform(X, 50 + X[:, 0], weights).mean(axis=1)
    assert model.layer_scores_[0] == pytest.approx(metrics.r2_score(50 + X[:, 0], held_out, sample_weight=weights))


def test_importances_pass_through_the_layer_before(monkeypatch):
    rising_scores(monkeypatch)
    model = CascadeForestClassifier(1, 9, max_layers=2, random_state=0).fit(*base_input())
    first, second = ([tap_importances(trees) for trees in layer.forests] for layer in model.cascade_.layers)
    last = np.mean(second, axis=0)
    expected = last[:8] + last[8:10].sum() * first[0] + last[10:].sum() * first[1]
    np.testing.assert_allclose(model.feature_importances_, expected)


def test_a_member_that_never_sees_a_rare_class_keeps_its_columns_in_order():
    X, y = base_input(60)
    y = np.append(0, y[1:] + 1)
    model = CascadeForestClassifier(0, estimators=[LogisticRegression()], max_layers=1, random_state=0)
    held_out = model.fit_transform(X, y)
    assert held_out[0, 0] == 0 and np.mean(held_out.argmax(axis=1) == y) > 0.8


def test_a_linear_member_keeps_targets_that_are_far_from_zero():
    X, _ = base_input()
    cascade = CascadeForestRegressor(0, estimators=[Ridge()], predictor=Ridge(), max_layers=1).fit(X, 1e9 + X[:, 0])
    assert cascade.score(X, 1e9 + X[:, 0]) > 0.99
