"""Weighted gene co-expression network analysis (Langfelder and Horvath 2008), as a transformer."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from mlwgpu.device import to_host
from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing
from mlwgpu.survival.network import MIN_SHARED_SAMPLES, standardize, topological_overlap
from mlwgpu.survival.state import check_shapes
from mlwgpu.survival.tree_cut import dynamic_tree_cut, number_by_size


def _cluster(similarity: np.ndarray) -> np.ndarray:
    """Average linkage on 1 − similarity. Filled by rows, since `squareform` would need a square float64 copy."""
    n = len(similarity)
    distances, start = np.empty(n * (n - 1) // 2), 0
    for row in range(n - 1):
        distances[start : start + n - row - 1] = similarity[row, row + 1 :]
        start += n - row - 1
    np.subtract(1.0, distances, out=distances)
    return hierarchy.linkage(np.maximum(distances, 0.0, out=distances), method="average")


def _loadings(Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each gene's weight in its module's eigengene: the first component, of unit variance, rising with the mean."""
    loadings = np.zeros(len(labels))
    for module in range(1, labels.max() + 1):
        genes = Z[:, labels == module]
        left, singular, right = np.linalg.svd(genes, full_matrices=False)
        sign = -1.0 if left[:, 0] @ genes.mean(axis=1) < 0 else 1.0
        loadings[labels == module] = sign * right[0] * np.sqrt(len(Z)) / singular[0]
    return loadings


def _eigengenes(Z: np.ndarray, labels: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    return Z @ (loadings[:, None] * (labels[:, None] == np.arange(1, labels.max() + 1)))


def _merge_close_modules(Z: np.ndarray, labels: np.ndarray, height: float) -> np.ndarray:
    while labels.max() > 1:
        correlation = np.corrcoef(_eigengenes(Z, labels, _loadings(Z, labels)), rowvar=False)
        groups = hierarchy.fcluster(_cluster(np.asarray(correlation)), height, criterion="distance")
        if groups.max() == labels.max():
            break
        labels = np.concatenate([[0], groups])[labels]
    return number_by_size(labels)


@dataclass(eq=False, repr=False)
class WGCNA(AcceptsMissing, TransformerMixin, BaseEstimator, Saveable):
    """Finds modules of co-expressed genes, and turns samples into the modules' eigengenes.

    X is samples by genes, and may have missing values. The network is unsigned.

    Parameters
    ----------
    power : the soft threshold that |correlation| is raised to; `soft_threshold` helps to choose it.
    min_module_size : the fewest genes in a module.
    merge_height : modules whose eigengenes are closer than this, in 1 − correlation, are merged.
    device : where correlations and the topological overlap are computed: "auto", "cpu" or "cuda".

    Attributes
    ----------
    labels_ : each gene's module, from 1 for the largest; 0 for genes in none.
    unmerged_labels_ : the same before merging.
    n_modules_ : the number of modules, and of columns that `transform` returns.
    linkage_ : the genes' dendrogram, in SciPy's form.
    """

    power: float = 5
    min_module_size: int = 50
    merge_height: float = 0.25
    _: KW_ONLY
    device: str = "auto"

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        check_scalar(self.min_module_size, "min_module_size", Integral, min_val=2)
        check_scalar(self.merge_height, "merge_height", Real, min_val=0, max_val=1)
        X = self._validated(to_host(X), ensure_min_samples=MIN_SHARED_SAMPLES, ensure_min_features=2)
        overlap = topological_overlap(X, self.power, self.device)
        self.linkage_ = _cluster(overlap)
        self.unmerged_labels_ = dynamic_tree_cut(self.linkage_, overlap, self.min_module_size)
        Z = standardize(X)
        self.labels_ = _merge_close_modules(Z, self.unmerged_labels_, self.merge_height)
        self.n_modules_ = int(self.labels_.max())
        self.loadings_ = _loadings(Z, self.labels_)
        scaler = StandardScaler().fit(np.where(np.isnan(X).all(axis=0), 0.0, X))
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The eigengenes, samples by modules. A missing value counts as the gene's training mean."""
        check_is_fitted(self)
        Z = np.nan_to_num((self._validated(to_host(X), reset=False) - self.mean_) / self.scale_)
        return _eigengenes(Z, self.labels_, self.loadings_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"ME{module}" for module in range(1, self.n_modules_ + 1)], dtype=object)

    def _check_state(self) -> None:
        if not hasattr(self, "labels_"):
            return
        check_shapes(self, (self.n_features_in_,), "labels_", "loadings_", "mean_", "scale_")
        if self.labels_.min() < 0 or not self.labels_.max() == self.n_modules_ <= self.n_features_in_:
            raise ValueError("The module numbers of a WGCNA do not match its number of modules.")
