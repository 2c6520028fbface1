import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier

from mlwgpu.hierarchy import PCAEmbedding, RangeScaler, TSNEEmbedding

X, Y = make_blobs(160, n_features=12, centers=4, cluster_std=2.0, random_state=0)


@pytest.fixture(scope="module")
def tsne():
    pytest.importorskip("openTSNE")
    return TSNEEmbedding(n_jobs=1, random_state=0).fit(X[:120])


def test_scaling_equals_numpys_and_fills_gaps_with_the_training_median():
    train = np.column_stack([X[:120, :3], np.full(120, 7.0), np.full(120, np.nan)])
    train[::5, 0] = np.nan
    filled = np.where(np.isnan(train[:, :3]), np.nanmedian(train[:, :3], axis=0), train[:, :3])
    scaler = RangeScaler().fit(train)
    assert scaler.transform(train)[:, :3] == pytest.approx((filled - filled.min(axis=0)) / np.ptp(filled, axis=0))
    assert scaler.transform([[1e30, -1e30, 1e30, 9, 9]]).tolist() == [[1, 0, 1, 0, 0]]


def test_pca_places_new_rows_as_numpys_svd_does():
    directions = np.linalg.svd(X[:120] - X[:120].mean(axis=0))[2][:3]
    expected = (X[120:] - X[:120].mean(axis=0)) @ directions.T
    placed = PCAEmbedding(3).fit(X[:120]).transform(X[120:])
    assert placed * np.sign(placed[0] * expected[0]) == pytest.approx(expected)


def test_tsne_keeps_neighbours_and_puts_new_rows_among_their_own_kind(tsne):
    before = tsne.embedding_.copy()
    placed = tsne.transform(X[120:])
    assert trustworthiness(X[:120], tsne.embedding_) > 0.95
    assert trustworthiness(X, np.vstack([tsne.embedding_, placed])) > 0.93
    assert KNeighborsClassifier().fit(tsne.embedding_, Y[:120]).score(placed, Y[120:]) == 1
    assert np.array_equal(tsne.embedding_, before)


def test_placing_equals_opentsnes_own(tsne):
    from openTSNE import TSNEEmbedding as Theirs
    from openTSNE.affinity import PerplexityBasedNN

    theirs = Theirs(tsne.embedding_, PerplexityBasedNN(tsne.rows_, method="exact"), negative_gradient_method="bh")
    expected = np.array(theirs.transform(X[120:].astype(np.float32)))
    expected += tsne.embedding_[0] - np.array(theirs)[0]  # it centres the map first
    assert np.median(np.abs(tsne.transform(X[120:]) - expected)) < 0.001 * np.ptp(tsne.embedding_)


def test_a_rows_place_does_not_depend_on_the_others(tsne):
    assert tsne.transform(X[120:123]) == pytest.approx(tsne.transform(X[120:])[:3], abs=1e-6)


@pytest.mark.parametrize("rows", [X[:4], X[:10, :1], np.ones((10, 3))], ids=["four rows", "one column", "equal rows"])
def test_tsne_takes_tiny_data(rows):
    pytest.importorskip("openTSNE")
    model = TSNEEmbedding(n_jobs=1, random_state=0).fit(rows)
    assert model.perplexity_ == (len(rows) - 1) / 3
    assert np.isfinite(model.transform(rows)).all()
