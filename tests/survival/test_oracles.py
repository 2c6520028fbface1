"""Against lifelines and scikit-survival, which need an environment of their own."""

import numpy as np
import pandas as pd
import pytest

from mlwgpu import survival
from tests.survival.cohorts import outcome

lifelines = pytest.importorskip("lifelines")
sksurv_metrics = pytest.importorskip("sksurv.metrics")


def patients(seed, tied, n=120):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    X = (X - X.mean()) / X.std(ddof=0)
    return X, outcome(X.to_numpy() @ [0.8, -0.4, 0], rng, tied)


def lifelines_cox(X, y):
    frame = X.assign(time=y["time"], event=y["event"])
    return frame, lifelines.CoxPHFitter().fit(
        frame, "time", "event", fit_options={"precision": 1e-12, "r_precision": 1e-14}
    )


@pytest.mark.parametrize("seed", range(3))
def test_c_index_with_tied_times_and_risks(seed):
    X, y = patients(seed, tied=True)
    risk = X["a"].round().to_numpy()
    ours = survival.concordance_index(y, risk)
    assert ours == pytest.approx(lifelines.utils.concordance_index(y["time"], -risk, y["event"]), abs=1e-12)
    assert ours == pytest.approx(sksurv_metrics.concordance_index_censored(y["event"], y["time"], risk)[0], abs=1e-12)


@pytest.mark.parametrize(("tied", "horizon"), [(True, 1), (True, 4), (False, 8.0), (False, 30.0)])
def test_auc_weighted_by_training_censoring(tied, horizon):
    (X, y), (_, training) = patients(0, tied), patients(1, tied, n=400)
    usable = y["time"] < training["time"].max()  # scikit-survival wants a weight even for later events
    y, risk = y[usable], X["a"].round(1).to_numpy()[usable]
    expected = sksurv_metrics.cumulative_dynamic_auc(training, y, risk, [horizon])[0][0]
    assert survival.time_dependent_auc(y, risk, horizon, training) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("tied", [False, True])
def test_kaplan_meier_and_its_band(tied):
    _, y = patients(2, tied)
    curve, theirs = survival.kaplan_meier(y), lifelines.KaplanMeierFitter().fit(y["time"], y["event"])
    np.testing.assert_allclose(curve.survival, theirs.survival_function_.loc[curve.time].iloc[:, 0], atol=1e-12)
    alive = curve.survival > 0
    band = theirs.confidence_interval_.loc[curve.time].to_numpy()
    np.testing.assert_allclose(np.column_stack([curve.low, curve.high])[alive], band[alive], atol=1e-9)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_log_rank(cuts):
    X, y = patients(3, tied=True)
    group = np.digitize(X["a"], cuts)
    expected = lifelines.statistics.multivariate_logrank_test(y["time"], group, y["event"]).p_value
    assert survival.log_rank_test(y, group) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("tied", [False, True])
def test_cox_regression(tied):
    X, y = patients(4, tied)
    theirs = lifelines_cox(X, y)[1].summary[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]]
    ours = survival.cox_regression(10 * X + 3, y)[["hazard_ratio", "low", "high", "p"]]
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)  # lifelines' damped Newton stops a little short


@pytest.mark.parametrize("seed", range(3))
def test_proportional_hazards_on_untied_times(seed):
    X, y = patients(seed, tied=False)
    frame, fitted = lifelines_cox(X, y)
    expected = lifelines.statistics.proportional_hazard_test(fitted, frame, time_transform="rank").p_value
    np.testing.assert_allclose(survival.cox_regression(X, y)["proportional_p"], expected, rtol=1e-4)


def test_ridge_cox_with_more_genes_than_patients():
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    rng = np.random.default_rng(5)
    X = rng.normal(size=(40, 60))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = outcome(X[:, 0], rng, tied=True)
    expected = CoxPHSurvivalAnalysis(alpha=40 * 0.3, ties="efron").fit(X, y).coef_
    np.testing.assert_allclose(survival.RidgeCox(0.3).fit(X, y).coef_, expected, atol=1e-5)
