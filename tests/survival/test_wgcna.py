import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from mlwgpu.device import CUDA
from mlwgpu.survival import WGCNA, network, soft_threshold, topological_overlap
from tests.survival.cohorts import blocks


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def pandas_adjacency(X, power):
    return pd.DataFrame(X).corr(min_periods=3).abs().fillna(0).to_numpy() ** power * (1 - np.eye(X.shape[1]))


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_overlap_equals_a_triple_loop(gaps, monkeypatch):
    monkeypatch.setitem(network.BLOCK_ROWS, "cpu", 5)
    X = with_gaps(1e6 + blocks(np.random.default_rng(0), 12, [6, 5], 2)[0], gaps)
    X[:, -1] = 0.1
    a = pandas_adjacency(X, 3)
    expected = np.eye(13)
    for i, j in itertools.permutations(range(13), 2):
        shared = sum(a[i, u] * a[u, j] for u in range(13))
        expected[i, j] = (shared + a[i, j]) / (min(a[i].sum(), a[j].sum()) + 1 - a[i, j])
    np.testing.assert_allclose(topological_overlap(X, 3, "cpu"), expected, atol=1e-6)  # float32
    assert soft_threshold(X, [3], "cpu").loc[3, "max_degree"] == pytest.approx(a.sum(axis=1).max())


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_planted_blocks_are_found_and_numbered_by_size(gaps):
    X, factors, truth = blocks(np.random.default_rng(1), 80, [60, 40, 25], n_noise=60)
    model = WGCNA(6, 20).fit(with_gaps(X, gaps))
    np.testing.assert_array_equal(model.labels_[truth > 0], truth[truth > 0])
    assert (model.labels_[truth == 0] == 0).mean() > 0.8
    assert np.diag(np.corrcoef(model.transform(X).T, factors.T), 3).min() > 0.98


def test_an_eigengene_is_the_first_principal_component():
    X = blocks(np.random.default_rng(2), 50, [30, 25], 20)[0]
    model = WGCNA(6, 15).set_output(transform="pandas").fit(X)
    first = scale(PCA(1).fit_transform(scale(X[:, model.labels_ == 1]))[:, 0])
    eigengene = model.transform(X)["ME1"].to_numpy()
    np.testing.assert_allclose(eigengene, first * np.sign(first @ eigengene), atol=1e-9)


def test_modules_with_close_eigengenes_merge():
    rng = np.random.default_rng(3)
    X, factors, truth = blocks(rng, 150, [30, 30, 30], n_noise=30, noise=0.2)
    X[:, truth == 2] = 0.55 * X[:, truth == 2] + 0.85 * factors[:, :1]
    assert WGCNA(6, 20, merge_height=0.05).fit(X).n_modules_ == 3
    assert WGCNA(6, 20, merge_height=0.25).fit(X).n_modules_ == 2


def test_too_few_genes_for_a_module_give_no_eigengenes():
    X = np.random.default_rng(4).normal(size=(20, 10))
    X[:, 0], X[:, 1] = np.nan, 7.0
    assert WGCNA().fit_transform(X).shape == (20, 0)


def test_a_network_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="at most 60,000 genes"):
        WGCNA().fit(np.ones((3, 60_001)))


def test_mouse_liver_modules_equal_those_of_r(data_dir):
    X = pd.read_csv(data_dir / "mouse_liver/expression.csv.gz", index_col=0)
    theirs = pd.read_csv(data_dir / "mouse_liver/wgcna_modules.csv.gz")
    model = WGCNA(power=6, min_module_size=30).fit(X)
    assert np.bincount(model.unmerged_labels_)[:7].tolist() == [88, 614, 316, 311, 257, 235, 225]
    assert adjusted_rand_score(theirs["module_stepwise"], model.labels_) >= 0.95
    assert adjusted_rand_score(theirs["module"], model.labels_) >= 0.95
    fit = soft_threshold(X, [4, 5, 6])
    assert fit.index[(fit["r_squared"] > 0.85) & (fit["slope"] < 0)].tolist() == [6]  # the tutorial's choice


@pytest.mark.gpu
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_the_gpu_finds_the_cpus_network(gaps):
    X = with_gaps(blocks(np.random.default_rng(5), 80, [900, 600, 400], n_noise=400)[0], gaps)
    # Sums of float32 products, in another order.
    np.testing.assert_allclose(
        topological_overlap(X, 6, "cuda"), topological_overlap(X, 6, "cpu"), rtol=1e-4, atol=1e-7
    )
    pd.testing.assert_frame_equal(soft_threshold(X, [2, 6], "cuda"), soft_threshold(X, [2, 6], "cpu"))
    on_gpu, on_cpu = WGCNA(6, device="cuda").fit(CUDA.put(X)), WGCNA(6, device="cpu").fit(X)
    assert adjusted_rand_score(on_gpu.labels_, on_cpu.labels_) > 0.99
    np.testing.assert_allclose(on_gpu.transform(CUDA.put(X)), on_cpu.transform(X), atol=0.01)
