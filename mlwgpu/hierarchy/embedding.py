"""PCA and t-SNE that place new points, kept as arrays."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from mlwgpu.extras import require
from mlwgpu.saving import Saveable

# What openTSNE's own `transform` uses. Barnes-Hut, unlike its grid, moves each new point without regard to the others.
PLACING_PERPLEXITY = 5
PLACING = {
    "n_iter": 250,
    "learning_rate": 0.1,
    "exaggeration": 1.5,
    "momentum": 0.8,
    "max_grad_norm": 0.25,
    "max_step_norm": None,
    "negative_gradient_method": "bh",
}


@dataclass(eq=False, repr=False)
class PCAEmbedding(TransformerMixin, BaseEstimator, Saveable):
    """The first principal components; fewer than `n_components` if the data has no more."""

    n_components: int = 2
    _: KW_ONLY
    random_state: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        with np.errstate(invalid="ignore"):  # constant data has no share of variance, which we do not use
            pca = PCA(min(self.n_components, *X.shape), random_state=self.random_state).fit(X)
        self.mean_, self.components_ = pca.mean_, np.ascontiguousarray(pca.components_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (validate_data(self, X, reset=False) - self.mean_) @ self.components_.T

    def _check_state(self) -> None:
        if hasattr(self, "mean_") and not self.mean_.shape == self.components_.shape[1:] == (self.n_features_in_,):
            raise ValueError("The principal components do not fit their columns.")


@dataclass(eq=False, repr=False)
class TSNEEmbedding(TransformerMixin, BaseEstimator, Saveable):
    """A t-SNE map of the training rows (openTSNE), into which `transform` places new rows without moving it.

    Placing needs the training rows, so a fitted embedding and its model file contain them.

    Parameters
    ----------
    n_components : 1, 2 or 3.
    perplexity : at most (n - 1) / 3 is used.
    """

    n_components: int = 2
    _: KW_ONLY
    perplexity: float = 30
    n_jobs: int | None = -1
    random_state: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        check_scalar(self.n_components, "n_components", Integral, min_val=1, max_val=3)
        check_scalar(self.perplexity, "perplexity", Real, min_val=1)
        self.rows_ = validate_data(self, X, dtype=np.float32, ensure_min_samples=4, order="C", copy=True)
        self.perplexity_ = min(self.perplexity, (len(self.rows_) - 1) / 3)
        random = check_random_state(self.random_state)
        tsne = require("openTSNE", "hierarchy").TSNE(
            self.n_components,
            perplexity=self.perplexity_,
            neighbors="exact",
            negative_gradient_method="bh" if self.n_components == 3 else "auto",
            n_jobs=effective_n_jobs(self.n_jobs),
            random_state=random,
        )
        self.embedding_ = np.array(tsne.fit(self.rows_, initialization=self._start(random)))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """The training rows' own places on the map."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Start each row at the median of its neighbours' places, then let it settle."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        tsne = require("openTSNE", "hierarchy")
        perplexity = min(PLACING_PERPLEXITY, self.perplexity_)
        distances, neighbours = NearestNeighbors(n_neighbors=int(3 * perplexity)).fit(self.rows_).kneighbors(X)
        affinities = tsne.affinity.joint_probabilities_nn(
            neighbours,
            distances,
            [perplexity],
            symmetrize=False,
            normalization="point-wise",
            n_reference_samples=len(self.rows_),
        )
        start = tsne.initialization.median(self.embedding_, neighbours)
        unused = tsne.affinity.PrecomputedAffinities(sparse.identity(len(self.rows_)))  # the map itself never moves
        placed = tsne.PartialTSNEEmbedding(start, tsne.TSNEEmbedding(self.embedding_, unused), affinities)
        return np.array(placed.optimize(n_jobs=effective_n_jobs(self.n_jobs), **PLACING))

    def _start(self, random: np.random.RandomState) -> np.ndarray:
        """The principal components, shrunk and jittered, as in openTSNE; its own start needs a column for each."""
        components = PCAEmbedding(self.n_components, random_state=random).fit_transform(self.rows_)
        start = random.normal(scale=1e-6, size=(len(components), self.n_components))
        start[:, : components.shape[1]] += 1e-4 * components / (components[:, 0].std() or 1)
        return start

    def _check_state(self) -> None:
        """openTSNE's compiled loops check no bounds."""
        if not hasattr(self, "rows_"):
            return
        n = len(self.rows_)
        fits = self.rows_.shape == (n, self.n_features_in_) and self.embedding_.shape in [(n, 1), (n, 2), (n, 3)]
        if not (fits and 1 <= self.perplexity_ <= (n - 1) / 3 and (np.abs(self.embedding_) < 1e6).all()):
            raise ValueError("The t-SNE map does not fit its training rows.")
