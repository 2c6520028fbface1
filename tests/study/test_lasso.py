import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso
from sklearn.preprocessing import scale

from mlwgpu.study import lasso


def problem(seed, n, p, n_targets=1):
    rng = np.random.default_rng(seed)
    X = scale(rng.normal(size=(n, p)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)))
    targets = (X[:, :n_targets] + rng.normal(size=(n, n_targets))).T
    return X.T.copy(), targets - targets.mean(axis=1, keepdims=True)


def test_knots_equal_scikit_learns_coordinate_descent():
    Z, (y,) = problem(0, 40, 100)
    for knot in list(lasso.lasso_knots(Z, y))[1:40:6]:
        expected = Lasso(knot.penalty, tol=1e-12, max_iter=100_000).fit(Z.T, y).coef_
        assert np.bincount(knot.columns, knot.coefficients, 100) == pytest.approx(expected, abs=1e-7)


def test_stand_in_samples_give_the_paths_of_a_tall_table():
    Z, targets = problem(0, 300, 20, n_targets=2)
    Z = np.vstack([Z, Z[:1], np.zeros((1, 300))])
    found = [knot for knot in lasso.lasso_paths(Z, targets, 15) if knot.target == 1]
    assert len(found) > 3
    for knot, expected in zip(found, lasso.lasso_knots(Z, targets[1]), strict=False):
        assert knot.penalty == pytest.approx(expected.penalty)
        assert knot.coefficients == pytest.approx(expected.coefficients)


@given(st.integers(0, 10_000), st.integers(4, 25), st.integers(2, 40), st.booleans())
def test_every_knot_is_optimal_even_with_copied_and_coarse_columns(seed, n, p, coarse):
    Z, (y,) = problem(seed, n, p)
    if coarse:
        Z, y = scale(np.sign(Z), axis=1), (y > 0) - np.mean(y > 0)
    Z = np.vstack([Z, Z[:3], -Z[:2], np.zeros((1, n))])
    for knot in lasso.lasso_knots(Z, y):
        correlation = Z @ (y - knot.coefficients @ Z[knot.columns]) / n
        moved = np.abs(knot.coefficients) > 1e-9
        assert np.abs(correlation).max() == pytest.approx(knot.penalty, abs=1e-7)
        assert correlation[knot.columns][moved] == pytest.approx(
            knot.penalty * np.sign(knot.coefficients[moved]), abs=1e-7
        )


@pytest.mark.parametrize("seed", range(3))
def test_screening_finds_what_the_full_paths_find(seed, monkeypatch):
    Z, targets = problem(seed, 80, 4000, n_targets=3)
    full = lasso.entry_order(lasso.lasso_paths(Z, targets, 60))
    monkeypatch.setattr(lasso, "_SCREENED", 120)
    assert list(lasso.entry_order(lasso.lasso_paths(Z, targets, 60))) == list(full)
    by_correlation = np.argsort(-np.abs(Z @ targets.T).max(axis=1))[:120]
    assert not np.isin(full, by_correlation).all()  # so the first working set was not enough
