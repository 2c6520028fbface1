import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact, pearsonr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.linear_model import LassoCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlwgpu import survival
from mlwgpu.study.folds import inner_splits
from mlwgpu.survival import SVMRFE, GeneLasso, ParticleSwarm, enrich_pools, link_modules
from mlwgpu.survival.metrics import Concordance
from mlwgpu.survival.swarm import project_onto_simplex
from tests.survival.cohorts import outcome


def two_classes(seed, n=40, n_genes=30):
    rng = np.random.default_rng(seed)
    X = scale(rng.normal(size=(n, n_genes)))
    return X, X[:, :3].sum(axis=1) + 0.5 * rng.normal(size=n) > 0.4


@pytest.mark.parametrize(("seed", "n", "n_genes"), [(0, 40, 30), (1, 25, 150), (2, 100, 12)])
def test_genes_are_dropped_in_scikit_learns_order(seed, n, n_genes):
    X, y = two_classes(seed, n, n_genes)
    theirs = RFE(SVC(kernel="linear", C=2, tol=1e-8), n_features_to_select=1).fit(X, y)
    np.testing.assert_array_equal(SVMRFE(n_genes=1).fit(X, y).ranking_, theirs.ranking_)


def test_the_size_comes_from_an_elimination_inside_each_fold():
    X, y = two_classes(3, n_genes=10)
    model, splits = SVMRFE(random_state=0).fit(X, y), inner_splits(y, 5, seed=0)
    rfe = RFE(SVC(kernel="linear", C=2, tol=1e-8))
    predictions = (cross_val_predict(rfe.set_params(n_features_to_select=k), X, y, cv=splits) for k in range(1, 11))
    errors = [(predicted != y).mean() for predicted in predictions]
    np.testing.assert_allclose(model.cv_errors_, errors)
    assert model.support_.sum() == max(size for size, error in enumerate(errors, 1) if error == min(errors))
    rfe.set_params(n_features_to_select=model.support_.sum())
    calibrated = CalibratedClassifierCV(rfe, cv=splits, ensemble=False).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), calibrated.predict_proba(X), atol=2e-3)


def test_rfe_finds_no_signal_in_random_labels():
    rng = np.random.default_rng(4)
    model = SVMRFE(random_state=0).fit(rng.normal(size=(60, 500)), np.arange(60) % 2)
    assert model.cv_errors_[10:100].mean() > 0.35  # near 0 if the genes were chosen on all rows
    assert model.predict_proba(rng.normal(size=(200, 500))).max(axis=1).mean() < 0.65


@pytest.mark.parametrize("n_genes", [None, 100])
def test_on_weak_unbalanced_classes_the_svm_is_neither_flat_nor_upside_down(n_genes):
    y = np.arange(35) < 8
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(35, 100))
        assert roc_auc_score(y, SVMRFE(n_genes=n_genes, random_state=0).fit(X, y).predict_proba(X)[:, 1]) > 0.6


def test_links_equal_pearsonr_on_the_patients_with_the_feature():
    rng = np.random.default_rng(5)
    eigengenes = rng.normal(size=(30, 2))
    features = np.column_stack([eigengenes[:, 1] + 0.5 * rng.normal(size=30), np.ones(30)])
    features[:4, 0] = np.nan
    links = link_modules(eigengenes, features)
    for module in range(2):
        expected = pearsonr(features[4:, 0], eigengenes[4:, module])
        assert (links.r[0, module], links.p[0, module]) == pytest.approx(tuple(expected))
    assert links.pools(np.array([0, 1, 2, 2]), 0.001).tolist() == [[False, False, True, True], [False] * 4]


def test_pools_are_enriched_as_by_fishers_test():
    table = enrich_pools({"rim": list("abcd"), "none": []}, {"set": list("abcz")}, list("abcdefghij"))
    assert table["pool"].tolist() == ["rim"]
    assert table["p"].item() == pytest.approx(fisher_exact([[3, 1], [0, 6]], alternative="greater").pvalue)


def test_gene_lasso_is_lasso_cv_on_standardised_genes():
    rng = np.random.default_rng(6)
    X = rng.normal(5, 3, size=(50, 20))
    feature = X[:, 0] - X[:, 1] + 3 * rng.normal(size=50)
    expected = LassoCV(eps=0.01, cv=KFold(5, shuffle=True, random_state=0)).fit(scale(X), feature).predict(scale(X))
    np.testing.assert_allclose(GeneLasso(random_state=0).fit(X, feature).predict(X), expected, atol=1e-8)


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=6))
def test_projection_is_the_nearest_point_of_the_simplex(point):
    (nearest,) = project_onto_simplex(np.array([point]))
    assert nearest.min() >= 0
    assert nearest.sum() == pytest.approx(1)
    assert ((np.eye(len(point)) - nearest) @ (point - nearest)).max() < 1e-9  # no vertex is a way closer


def test_the_swarm_does_as_well_as_a_grid():
    rng = np.random.default_rng(7)
    indices = rng.normal(size=(150, 3))
    concordance = Concordance(outcome(indices @ [1.0, 0.5, -0.2], rng))
    grid = [np.array([a, b, 50 - a - b]) / 50 for a, b in itertools.product(range(51), repeat=2) if a + b <= 50]
    weights = ParticleSwarm(random_state=0).maximize(lambda w: concordance(indices @ w), 3)
    # The C-index is a step function, whose peaks are a few pairs high.
    assert concordance(indices @ weights) >= max(concordance(indices @ w) for w in grid) - 0.001


def test_the_swarm_never_ends_below_a_single_index():
    # Two peaks, so the mean of the repeats falls in the valley between them.
    def objective(w):
        return -abs(abs(w[0] - w[1]) - 0.9)

    assert objective(ParticleSwarm(random_state=0).maximize(objective, 2)) >= objective(np.array([1.0, 0.0]))


@parametrize_with_checks(
    [survival.WGCNA(min_module_size=2), survival.GeneFilter(), survival.NormalScores(), SVMRFE(n_folds=2, n_jobs=1)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_rfe_refuses_more_samples_than_memory_can_pair():
    X = np.random.default_rng(0).normal(size=(500_000, 2))
    with pytest.raises(MemoryError, match="SVM-RFE on 500,000 samples"):
        SVMRFE().fit(X, X[:, 0] > 0)
