import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.fixes import parse_version

from mlwgpu.sparse import (
    ElasticNetClassifier,
    HLRClassifier,
    LassoClassifier,
    LogisticClassifier,
    RidgeClassifier,
    logistic,
)


def reference(n, l1, l2):
    """scikit-learn minimises C·Σloss + ratio·Σ|w| + (1 - ratio)/2·Σw²."""
    named = {"penalty": "elasticnet"} if parse_version(sklearn.__version__) < parse_version("1.8") else {}
    strength = l1 + 2 * l2
    return LogisticRegression(
        C=1 / (n * strength), l1_ratio=l1 / strength, solver="saga", tol=1e-10, max_iter=50_000, **named
    )


def proximal_step(z, step, l1, l2):
    from mlwgpu.sparse.objective import HybridPenalty

    return HybridPenalty(l1, l2).prox_1d(z, step, 0)


@given(z=st.floats(-5, 5), step=st.floats(0.01, 5), l1=st.floats(0.001, 2) | st.just(0.0), l2=st.floats(0, 2))
def test_the_proximal_step_is_as_good_as_any_point_of_a_grid(z, step, l1, l2):
    def cost(w):
        return (w - z) ** 2 / (2 * step) + l1 * np.sqrt(np.abs(w)) + l2 * w**2

    assert cost(proximal_step(z, step, l1, l2)) <= cost(np.append(np.linspace(-5, 5, 20_001), 0)).min() + 1e-12


@pytest.mark.parametrize(
    ("model", "l1", "l2"),
    [
        (LassoClassifier(0.03), 0.03, 0),
        (ElasticNetClassifier(0.02, 0.05), 0.02, 0.05),
        (RidgeClassifier(0.05, top_k=None), 0, 0.05),
        (HLRClassifier(0, 0.05), 0, 0.05),
    ],
    ids=["lasso", "elastic net", "ridge", "HLR without its sparse term"],
)
def test_convex_models_equal_scikit_learns(genes, model, l1, l2):
    X, y = genes
    expected = reference(len(y), l1, l2).fit(X, y)
    model.set_params(tol=1e-8).fit(X * 7 + 3, y)  # it standardises for itself
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-5)
    assert model.predict_proba(X * 7 + 3) == pytest.approx(expected.predict_proba(X), abs=1e-5)
    assert set(model.selected_) == set(np.flatnonzero(expected.coef_))


def test_plain_logistic_regression_equals_scikit_learns_on_its_top_columns(genes):
    X, y = genes
    model = LogisticClassifier(top_k=3, tol=1e-8).fit(X, y)
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(X[:, :3], y)
    assert model.coef_[0] == pytest.approx(np.pad(expected.coef_[0], (0, 37)), abs=1e-4)


def test_a_column_that_matters_only_beside_another_is_found_among_many():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 260))
    y = (X[:, 0] > 0).astype(int)
    X[:, 0] += 1.5 * X[:, 259]
    X[:, 259] -= np.polyval(np.polyfit(y, X[:, 259], 1), y)  # no gradient at the start, so it is not offered at first
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = LassoClassifier(0.05, tol=1e-8).fit(X, y)
    assert 259 in model.selected_
    assert model.coef_ == pytest.approx(reference(200, 0.05, 0).fit(X, y).coef_, abs=1e-5)


def test_three_classes_equal_one_vs_rest(genes):
    X, _ = genes
    y = np.array(["I", "II", "III"])[X[:, :3].argmax(axis=1)]
    expected = OneVsRestClassifier(reference(len(y), 0.03, 0)).fit(X, y)
    model = LassoClassifier(0.03, tol=1e-8).fit(X, y)
    assert model.predict_proba(X) == pytest.approx(expected.predict_proba(X), abs=1e-5)
    assert model.predict(X).tolist() == expected.predict(X).tolist()


@given(seed=st.integers(0, 1000), l1=st.floats(0.005, 0.2), l2=st.floats(0.001, 0.1))
def test_hlr_ends_at_a_fixed_point_no_worse_than_its_start(seed, l1, l2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 150))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = (X[:, 0] + X[:, 1] + rng.normal(size=40) > 0).astype(int)

    def objective(model):
        loss = np.logaddexp(0, -(2 * y - 1) * model.decision_function(X)).mean()
        return loss + l1 * np.sqrt(np.abs(model.coef_)).sum() + l2 * (model.coef_**2).sum()

    model = HLRClassifier(l1, l2, tol=1e-7).fit(X, y)
    residual, weights = expit(model.decision_function(X)) - y, model.coef_[0]
    stepped = [proximal_step(z, 4, l1, l2) for z in weights - 4 * residual @ X / 40]  # 4 is 1 / the curvature's bound
    assert stepped == pytest.approx(weights, abs=1e-5)
    assert residual.mean() == pytest.approx(0, abs=1e-6)
    assert objective(model) <= objective(ElasticNetClassifier(l1, l2, tol=1e-7).fit(X, y)) + 1e-9


def test_hlr_finds_the_planted_genes_with_fewer_others_than_the_lasso(genes):
    hlr, lasso = (kind(random_state=0).fit(*genes) for kind in (HLRClassifier, LassoClassifier))
    assert set(hlr.selected_[:3]) == {0, 1, 2}
    assert len(hlr.selected_) < len(lasso.selected_)


def test_inner_folds_reject_a_penalty_that_is_too_strong_or_too_weak(genes):
    assert LassoClassifier([1e-5, 0.03, 10], random_state=0).fit(*genes).l1_ == 0.03


@pytest.mark.parametrize("value", [-1, "many", [], np.nan, None])
def test_a_bad_penalty_is_named(genes, value):
    with pytest.raises(ValueError, match="l1 must be 'auto'"):
        HLRClassifier(value).fit(*genes)


def test_ending_the_search_early_skips_weak_penalties_and_chooses_the_same(genes, monkeypatch):
    solved, solve = [], logistic.solve_elastic_net
    monkeypatch.setattr(logistic, "solve_elastic_net", lambda *given: solved.append(given) or solve(*given))
    early = LassoClassifier(random_state=0).fit(*genes)
    assert len(solved) < 3 * len(logistic.L1_SHARES)
    monkeypatch.setattr(logistic, "L1_PATIENCE", 10)
    assert LassoClassifier(random_state=0).fit(*genes).l1_ == early.l1_


@pytest.mark.parametrize("spread", [0.1, 3, 30, 1000])
def test_the_loss_that_skglm_sees_has_the_true_gradient(spread):
    from mlwgpu.sparse.objective import LogisticLoss

    rng = np.random.default_rng(0)
    X, signs, scores = rng.normal(size=(203, 2)), rng.choice([-1.0, 1.0], 203), rng.normal(0, spread, 203)
    pulls, loss = -signs * expit(-signs * scores), LogisticLoss()
    assert loss.gradient_scalar(X, signs, None, scores, 1) == pytest.approx(np.mean(X[:, 1] * pulls), abs=1e-10)
    assert loss.intercept_update_step(signs, scores) == pytest.approx(4 * pulls.mean(), abs=1e-10)
