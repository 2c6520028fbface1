import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

from mlwgpu.survival import GeneFilter, ImageScreen, NormalScores, RidgeCox, cox_regression, log_rank_test, make_outcome
from mlwgpu.survival.curves import two_group_log_rank_p
from tests.survival.cohorts import outcome

hazard_regression = pytest.importorskip("statsmodels.duration.hazard_regression")


@pytest.fixture
def imaged():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 5)), columns=["harmful", "protective", "noise", "rare", "flat"])
    y = outcome(1.2 * X["harmful"].to_numpy() - 0.7 * X["protective"].to_numpy(), rng)
    X = X.assign(mirror=0.5 * X["noise"] - X["harmful"], rare=X["harmful"].where(X.index < 80), flat=1.0)
    X.loc[:9, "protective"] = np.nan
    return X, y


def test_each_step_of_the_screen_drops_what_it_should(imaged):
    X, y = imaged
    screen = ImageScreen(log_rank_p=0.001).fit(X, y)
    assert list(screen.counts_.values()) == [6, 4, 3, 2, 2]
    assert screen.get_feature_names_out().tolist() == ["harmful", "protective"]
    assert not screen.table_.loc["mirror", "distinct"]
    seen = X["protective"].dropna()
    expected = log_rank_test(y[10:], seen > seen.median())
    assert screen.table_.loc["protective", "log_rank_p"] == pytest.approx(expected)


@pytest.mark.parametrize(("setting", "step"), [("log_rank_p", "Log-rank test"), ("cox_p", "Cox model")])
def test_an_empty_screen_names_its_step_and_threshold(imaged, setting, step):
    with pytest.warns(UserWarning, match=f'left nothing at the step "{step}, p < 1e-90"'):
        screen = ImageScreen(**{setting: 1e-90}).fit(*imaged)
    assert not screen.get_support().any()


def test_more_features_than_the_events_determine():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(16, 40))
    with pytest.warns(UserWarning, match="too many|fragile|left nothing|proportional"):
        screen = ImageScreen(log_rank_p=1).fit(X, make_outcome(np.arange(1, 17), np.arange(16) % 2 == 0))
    assert "too many for one Cox model of 8 events" in screen.notes_[0]
    assert 0 < screen.table_["cox_p"].count() < 8


def test_crossing_hazards_are_warned_of():
    rng = np.random.default_rng(2)
    group = np.repeat([0.0, 1.0], 150)
    y = make_outcome(np.where(group, 0.3 * rng.weibull(0.6, 300), rng.weibull(4, 300)), np.ones(300))
    with pytest.warns(UserWarning, match="not proportional.*'x0'"):
        ImageScreen().fit(group[:, None], y)


@pytest.mark.parametrize("column", [-np.arange(30.0), np.ones(30)])
def test_a_cox_model_without_a_solution_is_an_error(column):
    with pytest.raises(ValueError, match="no finite solution"):
        cox_regression(column[:, None], (np.arange(30), np.ones(30)))


def test_a_lightly_penalised_cox_model_is_statsmodels():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(90, 4)) * [1, 10, 100, 0.1]
    y = outcome(X[:, 0], rng, tied=True)
    expected = hazard_regression.PHReg(y["time"], X / X.std(axis=0), status=y["event"], ties="efron").fit().params
    np.testing.assert_allclose(RidgeCox(1e-9).fit(X, y).coef_, expected, atol=1e-5)


def test_folds_penalise_noise_more_than_signal():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(120, 20))
    signal, noise = (RidgeCox(random_state=0).fit(X, outcome(effect * X[:, 0], rng)) for effect in (2, 0))
    assert noise.penalty_ > 10 * signal.penalty_


@pytest.mark.parametrize("shift", [0, -0.4])
def test_gene_filter_on_counts_and_on_centred_values(shift):
    X = np.random.default_rng(5).uniform(0.5, 1, size=(20, 11)) * np.arange(1, 12)
    X[3:, 10], X[4:, 0], X[:, 1], X[:, 2] = 0, 0, 5, np.nan  # in 15% and 20% of the patients; constant; absent
    genes = GeneFilter().fit(X + shift)
    assert np.flatnonzero(~genes.expressed_).tolist() == [1, 2, 10]
    assert set(genes.get_support(indices=True)) == set(3 + X[:, 3:10].var(axis=0).argsort()[-2:])


@given(st.integers(0, 1000), st.integers(3, 30))
def test_log_rank_tests_of_many_columns_equal_statsmodels_one_by_one(seed, n):
    rng = np.random.default_rng(seed)
    y = make_outcome(rng.integers(1, 8, n), (rng.random(n) < 0.6) | (np.arange(n) == 0))
    members, seen = rng.random((n, 6)) < np.linspace(0, 1, 6), rng.random((n, 6)) < 0.8
    seen[0] = True
    expected = [log_rank_test(y[rows], group[rows]) for group, rows in zip(members.T, seen.T, strict=True)]
    assert two_group_log_rank_p(y, members, seen) == pytest.approx(expected)


def test_counts_and_their_logarithms_give_the_same_variable_genes():
    rng = np.random.default_rng(0)
    counts = np.exp(rng.normal(rng.uniform(2, 9, 40), rng.uniform(0.2, 1.5, 40), (50, 40))).round()
    assert (GeneFilter().fit(counts).support_ == GeneFilter().fit(np.log2(1 + counts)).support_).all()


def test_a_gene_filter_that_leaves_nothing_says_so():
    with pytest.raises(ValueError, match=r"gene filter left nothing.*20%"):
        GeneFilter().fit(np.eye(10))


@given(st.lists(st.integers(0, 9), min_size=2, max_size=40))
def test_normal_scores_are_quantiles_of_midranks_and_bounded(values):
    X = np.exp(values)[:, None]
    scores = NormalScores().fit(X)
    expected = norm.ppf((rankdata(values) - 0.5) / len(values))
    np.testing.assert_allclose(scores.transform(X)[:, 0], expected, atol=1e-12)
    np.testing.assert_allclose(scores.transform([[1e12], [np.nan]])[:, 0], [expected.max(), 0], atol=1e-12)
