from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso, lars_path
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler

from mlwgpu.sparse import HLRClassifier, LassoClassifier, RidgeClassifier, top_k_by_lasso, training
from mlwgpu.sparse.resampling import add_noise, oversample


@pytest.mark.parametrize("n_classes", [2, 3])
def test_top_k_equals_a_walk_down_scikit_learns_lasso(n_classes):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(50, 80)) + 5
    y = X[:, :n_classes].argmax(axis=1)
    lasso = Lasso(tol=1e-10, warm_start=True)
    targets = np.where(y[:, None] == np.arange(n_classes), 1.0, -1.0)
    knots = np.concatenate([lars_path(X - X.mean(axis=0), t - t.mean(), method="lasso")[0] for t in targets.T])
    knots = np.unique(knots[knots > 0.08].round(9))[::-1]
    supports = [
        set(np.flatnonzero(lasso.set_params(alpha=alpha).fit(X, targets).coef_.any(axis=0)))
        for alpha in (knots[1:] + knots[:-1]) / 2
    ]
    sizes = sorted({len(support) for support in supports} - {0})
    assert len(sizes) > 8
    for size, chosen in zip(sizes, top_k_by_lasso(X, y, sizes), strict=True):
        assert set(chosen) == next(support for support in supports if len(support) == size)


def test_top_k_gives_fewer_columns_when_the_samples_run_out():
    X = np.random.default_rng(0).normal(size=(10, 50))
    assert len(top_k_by_lasso(X, np.arange(10) % 2, [35])[0]) == 9


@given(counts=st.lists(st.integers(2, 9), min_size=2, max_size=3), seed=st.integers(0, 99))
def test_each_smote_row_lies_between_two_given_rows_of_its_class(counts, seed):
    random = np.random.RandomState(seed)
    y = np.repeat(np.arange(len(counts)), counts)
    X = random.normal(size=(len(y), 4))
    grown, labels = oversample(X, y, np.full(len(counts), 10), random)
    assert np.array_equal(grown[: len(y)], X)
    assert set(np.bincount(labels)) == {10}
    for row, label in zip(grown[len(y) :], labels[len(y) :], strict=True):
        norm = np.linalg.norm
        assert min(norm(a - row) + norm(row - b) - norm(a - b) for a, b in permutations(X[y == label], 2)) < 1e-9


def test_noise_has_its_size_on_its_share_of_rows_and_spares_constant_columns():
    X = np.random.default_rng(0).normal(size=(200, 50))
    X[:, 0] = 0
    change = add_noise(X, 0.1, 0.4, np.random.RandomState(0)) - X
    assert change.any(axis=1).sum() == 80
    assert change[change != 0].std() == pytest.approx(0.1, rel=0.05)
    assert not change[:, 0].any()


def test_smote_inside_fit_equals_an_imbalanced_learn_pipeline(genes):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from sklearn.linear_model import LogisticRegression

    X, y = genes
    counts = {0: 100, 1: 300}
    model = RidgeClassifier(0.05, smote=counts, top_k=None, tol=1e-8, random_state=0).fit(X * 3 + 1, y)
    same_draws = np.random.RandomState(np.random.RandomState(0).randint(2**31))
    smote = SMOTE(sampling_strategy=counts, random_state=same_draws)
    steps = make_pipeline(StandardScaler(), smote, LogisticRegression(C=1 / (400 * 0.1), tol=1e-10)).fit(X * 3 + 1, y)
    assert model.predict_proba(X) == pytest.approx(steps.predict_proba(X), abs=1e-5)


def test_shuffled_labels_score_at_chance_with_smote_and_would_not_if_it_came_first():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(160, 300)), rng.permutation(np.repeat([0, 1], [125, 35]))
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    for model in (HLRClassifier(0.01, 0.01), RidgeClassifier()):
        model.set_params(smote=True, noise=0.1, random_state=0)
        assert cross_val_score(model, X, y, cv=folds, scoring="roc_auc").mean() == pytest.approx(0.5, abs=0.13)
    leaked = oversample(X, y, np.array([125, 125]), np.random.RandomState(0))
    assert cross_val_score(RidgeClassifier(random_state=0), *leaked, cv=folds, scoring="roc_auc").mean() > 0.85


def test_smote_does_not_trick_the_inner_folds_into_keeping_noise():
    rng = np.random.default_rng(0)
    model = LassoClassifier(smote=True, random_state=0).fit(rng.normal(size=(120, 400)), np.arange(120) % 4 == 0)
    assert len(model.selected_) <= 10


def test_inner_folds_keep_groups_whole(genes, monkeypatch):
    X, y = genes
    seen = []
    monkeypatch.setattr(training, "oversample", lambda X, y, *_: seen.append(X) or (X, y))
    LassoClassifier(random_state=0).fit(np.tile(X, (2, 1)), np.tile(y, 2), groups=np.tile(np.arange(90), 2))
    assert len(seen) == 4
    assert all(2 * len(np.unique(rows, axis=0)) == len(rows) for rows in seen)


def test_a_class_of_two_survives_the_inner_folds(genes):
    X, y = genes
    y[:2] = 2
    assert LassoClassifier(smote=True, random_state=0).fit(X, y).predict_proba(X).shape == (90, 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"smote": True}, "two samples of each class, and 2 has one"),
        ({"smote": {0: 5}}, "SMOTE only adds rows"),
        ({"smote": {"benign": 300}}, "names the class 'benign'"),
        ({"noise": -1}, "standard deviation"),
        ({"top_k": 0}, "top_k must be"),
        ({"top_k": "all"}, "top_k must be"),
    ],
)
def test_bad_settings_are_named(genes, settings, message):
    X, y = genes
    y[0] = 2
    with pytest.raises(ValueError, match=message):
        LassoClassifier(**settings).fit(X, y)
