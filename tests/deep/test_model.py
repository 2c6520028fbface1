"""The whole model and its vote."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlwgpu import MLWGCForestClassifier, MultiGrainedScanner
from mlwgpu.deep import Scan
from mlwgpu.deep.vote import POWERS, fit_vote, sharpen
from tests.deep.signals import bumps
from tests.forest.estimators import small
from tests.forest.oracles import base_input


def sharpened(vectors, power):
    raised = (vectors + 0.001) ** power
    return raised / raised.sum(axis=1, keepdims=True)


def test_sharpening_is_a_power():
    vectors = np.vstack([np.random.default_rng(0).dirichlet([0.3] * 4, 50), np.eye(4)])
    for power in POWERS:
        np.testing.assert_allclose(sharpen(vectors, power), sharpened(vectors, power), atol=1e-12)


@pytest.mark.parametrize(("n_samples", "temperature"), [(200, 0.05), (1600, 0.025)])
def test_voters_are_sharpened_and_weighed_by_their_brier_scores(n_samples, temperature):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 3, n_samples), rng.random(n_samples)
    truth = np.eye(3)[y]
    voters = [
        np.array([rng.dirichlet(prior + skill * row) for row in truth]) for prior, skill in ((9, 4), (1, 1), (2, 2))
    ]
    briers = np.array(
        [[np.average(((sharpened(v, t) - truth) ** 2).sum(axis=1), weights=weights) for t in POWERS] for v in voters]
    )
    vote, merits = fit_vote(voters, y, weights), np.exp(-briers.min(axis=1) / temperature)
    np.testing.assert_array_equal(vote.sharpness, POWERS[briers.argmin(axis=1)])
    merits[merits < merits.max() / 1000] = 0
    np.testing.assert_allclose(vote.weights, merits / merits.sum())


def test_the_prediction_is_the_vote_of_the_published_model_the_scan_and_the_rest():
    (X, y), X_new, options = bumps(60), bumps(30, seed=1)[0], {"n_trees": 9, "random_state": 0}
    model = MLWGCForestClassifier(extra_voters=[("linear", LogisticRegression())], **options).fit(X, y)
    voters = model.voter_proba(X_new)
    assert model.voter_names_ == ["scan_cascade", "scan", "plain_cascade", "linear"]
    published = MLWGCForestClassifier(voting="published", **options).fit(X, y)
    np.testing.assert_array_equal(voters[0], published.predict_proba(X_new))
    scanned = np.split(MultiGrainedScanner(**options).fit(X, y).transform(X_new), [2 * 19 * 3, 2 * 32 * 3], axis=1)
    opinion = sum(each.reshape(30, 2, -1, 3).mean(axis=2).sum(axis=1) for each in scanned)
    np.testing.assert_allclose(voters[1], opinion, atol=1e-5)
    np.testing.assert_allclose(voters[3], LogisticRegression().fit(X, y).predict_proba(X_new))
    parts = zip(model.voter_weights_, voters, model.voter_sharpness_, strict=True)
    np.testing.assert_allclose(model.predict_proba(X_new), sum(w * sharpened(v, t) for w, v, t in parts), atol=1e-12)


def test_the_vote_trusts_the_scan_only_where_neighbouring_columns_belong_together():
    model = MLWGCForestClassifier([4], n_trees=30, random_state=0)
    assert model.fit(*bumps(90, (60,))).voter_weights_[2] < 0.2 and model.score(*bumps(200, (60,), seed=1)) > 0.8
    X, y = base_input(90, 60)
    assert model.fit(X[:, ::-1], y).voter_weights_[2] > 0.6


def test_a_scan_that_has_no_say_is_not_read_for_a_prediction(monkeypatch):
    X = np.random.default_rng(0).normal(size=(900, 60))
    model = MLWGCForestClassifier([2], pool_size=1, n_trees=12, random_state=0).fit(X, X[:, 30] > 0)
    voters = model.voter_proba(X)
    assert model.voter_weights_.tolist() == [0, 0, 1] and voters.sum(axis=2) == pytest.approx(1)
    monkeypatch.setattr(Scan, "read", None)
    np.testing.assert_allclose(model.predict_proba(X), sharpened(voters[2], model.voter_sharpness_[2]), atol=1e-12)


def test_importances_survive_an_extra_voter_that_has_none_and_wins_outright():
    X = np.random.default_rng(0).normal(size=(3000, 12))
    model = small("MLWGCForestClassifier", extra_voters=[QuadraticDiscriminantAnalysis()]).fit(X, X[:, :6].sum(1) > 0)
    assert model.voter_weights_[3] > 0.999 and model.feature_importances_[:6].sum() > 0.6


def test_an_extra_voter_gets_the_frame_with_its_names():
    X, y = base_input(60)
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    voter = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    model = MLWGCForestClassifier(n_trees=3, extra_voters=[voter], random_state=0).fit(frame, y)
    assert model.voter_scores_[3] > 0.9 and model.score(frame, y) > 0.9


def test_scan_and_cascade_tree_counts_can_differ():
    model = MLWGCForestClassifier(n_trees=4, n_cascade_trees=7).fit(*base_input(30))
    assert len(model.scan_.forests[0][0]) == 4 and len(model.plain_cascade_.layers[0].forests[0]) == 7


UNRELATED = {
    "random walk": lambda rng: rng.normal(size=(300, 32)).cumsum(axis=1),
    "zero-padded": lambda rng: rng.normal(size=(300, 32)) * (np.arange(32) < rng.integers(4, 24, (300, 1))),
    "sparse binary": lambda rng: rng.random((300, 32)) < 0.03,
    "three categorical columns": lambda rng: rng.integers(0, 3, (300, 3)),
}


@pytest.mark.parametrize("kind", UNRELATED)
def test_no_voter_predicts_random_labels(kind):
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        model = MLWGCForestClassifier(n_trees=60, extra_voters=[LogisticRegression(max_iter=999)], random_state=seed)
        scores.append(model.fit(UNRELATED[kind](rng), rng.integers(0, 2, 300)).voter_scores_)
    assert np.mean(scores, axis=0).max() < 0.62


def test_a_pipeline_that_votes_gets_the_weights_in_its_last_step():
    X, y = base_input(60)
    voter, weights = make_pipeline(StandardScaler(), LogisticRegression()), 1.0 + 9 * y
    model = small("MLWGCForestClassifier", extra_voters=[voter]).fit(X, y, weights)
    expected = voter.fit(X, y, logisticregression__sample_weight=weights).predict_proba(X)
    np.testing.assert_allclose(model.voter_proba(X)[-1], expected)


def test_a_voter_never_sees_a_masked_value_and_refuses_before_the_scan(monkeypatch):
    X, y = base_input(60)
    monkeypatch.setattr(Scan, "fit", None)
    with pytest.raises(ValueError, match="contains NaN"):
        small("MLWGCForestClassifier", extra_voters=[LogisticRegression()]).fit(np.ma.array(X, mask=X > 2), y)


def test_limits_on_trees_reach_the_scan_and_both_cascades():
    X, y = base_input()
    model = small("MLWGCForestClassifier", max_depth=2, min_samples_leaf=20).fit(X, y)
    layers = [layer.forests for layer in model.cascade_.layers + model.plain_cascade_.layers]
    trees = [tree for forests in model.scan_.forests + layers for forest in forests for tree in forest]
    assert max(len(tree.nodes) for tree in trees) == 7 and min(tree.weights.min() for tree in trees) >= 20


@pytest.mark.parametrize(("asked", "n_classes", "grown"), [(None, 2, 7), (None, 3, 9), (None, 5, 12), (5, 3, 5)])
def test_many_samples_get_smaller_cascades_unless_a_size_is_given(monkeypatch, asked, n_classes, grown):
    monkeypatch.setattr("mlwgpu.deep.model.MANY_SAMPLES", 20)
    monkeypatch.setattr("mlwgpu.deep.model.LARGE_CASCADE_TREES", 7)
    X = np.random.default_rng(0).normal(size=(30, 8))
    model = MLWGCForestClassifier(n_trees=12, n_cascade_trees=asked, max_layers=1).fit(X, np.arange(30) % n_classes)
    assert (len(model.scan_.forests[0][0]), len(model.cascade_.layers[0].forests[0])) == (12, grown)


@pytest.mark.parametrize(
    ("n_samples", "options", "n_folds", "pure"),
    [(58, {}, 6, True), (60, {}, 3, False), (58, {"n_cascade_trees": 59}, 3, True), (58, {"n_folds": 4}, 4, True)],
)
def test_small_classes_get_more_folds_and_whole_scanning_trees(n_samples, options, n_folds, pure):
    X, y = np.random.default_rng(0).normal(size=(n_samples, 12)), np.arange(n_samples) % 2
    common = {"windows": [8], "n_trees": 60, "max_layers": 1, "random_state": 0} | options
    model = MLWGCForestClassifier(**common).fit(X, y)
    spelled_out = MLWGCForestClassifier(**common | {"n_folds": n_folds}, min_samples_split=2 if pure else 10).fit(X, y)
    assert model.n_folds_ == n_folds
    np.testing.assert_array_equal(model.predict_proba(X), spelled_out.predict_proba(X))


@pytest.mark.parametrize(("max_depth", "deepest"), [(None, 100), (150, 150)])
def test_scanning_trees_on_mostly_constant_windows_stop_at_a_depth(max_depth, deepest):
    X, y = np.eye(600), np.arange(600) % 2
    scanner = MultiGrainedScanner([600], n_trees=3, forests=["random"], max_depth=max_depth, random_state=0).fit(X, y)
    assert [len(tree.nodes) for tree in scanner.scan_.forests[0][0]] == [2 * deepest + 1] * 3


@pytest.mark.parametrize("name", ["n_folds", "min_samples_split", "max_windows"])
def test_a_word_other_than_auto_is_refused(name):
    with pytest.raises(ValueError, match=f"{name}.*auto"):
        MLWGCForestClassifier(**{name: "many"}).fit(np.eye(8), np.arange(8) % 2)


@pytest.mark.parametrize(("limit", "value"), [("MANY_SAMPLES", 599), ("MANY_VOTES", 1199)])
def test_on_large_data_a_hopeless_cascade_on_the_scan_ends_early(monkeypatch, limit, value):
    X = np.random.default_rng(0).normal(size=(600, 60))
    y, common = X[:, 30] > 0, {"windows": [2, 3], "pool_size": 1, "n_trees": 12, "random_state": 0}
    monkeypatch.setattr("mlwgpu.deep.cascade._layers_to_keep", lambda scores, delta: len(scores))  # ever rising
    patient = MLWGCForestClassifier(**common).fit(X, y)
    monkeypatch.setattr(f"mlwgpu.deep.model.{limit}", value)
    hasty = MLWGCForestClassifier(**common).fit(X, y)
    assert len(hasty.layer_scores_) == 3 and len(patient.layer_scores_) == 20
    np.testing.assert_array_equal(hasty.predict(X), patient.predict(X))
