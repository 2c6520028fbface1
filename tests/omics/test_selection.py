import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, lars_path
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlwgpu import LassoSelector
from mlwgpu.study.folds import inner_splits


def planted(n=90, p=300, n_classes=3):
    return make_classification(
        n,
        p,
        n_informative=4,
        n_redundant=0,
        n_classes=n_classes,
        n_clusters_per_class=1,
        class_sep=2,
        shuffle=False,
        random_state=0,
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_columns_are_the_first_to_enter_scikit_learns_paths(n_classes):
    X, y = planted(n_classes=n_classes)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    filled = SimpleImputer(strategy="median").fit_transform(X)
    entry = np.zeros(X.shape[1])
    for indicator in np.eye(n_classes)[y].T:
        penalties, _, path = lars_path(scale(filled), indicator - indicator.mean(), method="lasso", max_iter=60)
        entry = np.maximum(entry, np.where(path.any(axis=1), penalties[(path != 0).argmax(axis=1) - 1], 0))
    expected = np.argsort(-entry)[:30]
    selector = LassoSelector(30).fit(X, y)
    assert list(selector.entry_order_) == list(expected)
    assert selector.transform(X) == pytest.approx(filled[:, np.sort(expected)])


def test_the_selection_ignores_class_names_column_units_and_float_width():
    X, y = planted()
    expected = LassoSelector(20).fit(X, y).columns_
    assert list(
        LassoSelector(20).fit(X * np.geomspace(1e-6, 1e6, 300) + 1e3, np.array(list("bca"))[y]).columns_
    ) == list(expected)
    assert list(LassoSelector(20).fit(X.astype("f4"), y).columns_) == list(expected)


def test_data_within_budget_is_left_whole_but_for_columns_over_half_missing():
    X = pd.DataFrame({"half": [1, 3, np.nan, np.nan], "more": [1, np.nan, np.nan, np.nan], "flat": [5.0] * 4})
    kept = LassoSelector().set_output(transform="pandas").fit_transform(X, [0, 1, 0, 1])
    assert kept.to_dict("list") == {"half": [1, 3, 2, 2], "flat": [5] * 4}


def test_inner_folds_choose_the_penalty_that_scikit_learn_chooses():
    X, y = planted(n=60, p=80, n_classes=2)
    X[:, 70] += 2 * y
    selector = LassoSelector("cv", random_state=0).fit(X, y)
    splits = inner_splits(y, 5, None, np.random.RandomState(0).randint(2**31 - 1))
    oracle = LassoCV(cv=splits, eps=0.02, max_iter=5000).fit(scale(X), y)
    assert 70 in selector.columns_
    assert len(set(selector.columns_) ^ set(np.flatnonzero(oracle.coef_))) <= 2  # its penalties lie on a grid


@pytest.mark.parametrize(
    ("budget", "X", "y", "message"),
    [
        (0, np.eye(4), [0, 1, 0, 1], "budget must be"),
        (2, np.eye(4), [1, 1, 1, 1], "one class"),
        (2, np.full((4, 3), np.nan), [0, 1, 0, 1], "over half missing"),
    ],
)
def test_bad_input_is_named(budget, X, y, message):
    with pytest.raises(ValueError, match=message):
        LassoSelector(budget).fit(X, y)


@parametrize_with_checks([LassoSelector(2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
