"""From genes to image features: which modules go with a feature, what they do, and a lasso on their genes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import pearsonr
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.utils.validation import check_is_fitted

from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing
from mlwgpu.study.enrichment import enrich
from mlwgpu.study.linear import Standardiser
from mlwgpu.survival.state import check_shapes


class Links(NamedTuple):
    """Pearson's r and its p-value, each as (features, modules)."""

    r: np.ndarray
    p: np.ndarray

    def pools(self, labels: np.ndarray, max_p: float = 0.05) -> np.ndarray:
        """(features, genes): whether the gene's module, as in `WGCNA.labels_`, is linked to the feature."""
        return np.pad(self.p < max_p, [(0, 0), (1, 0)])[:, labels]


def link_modules(eigengenes: ArrayLike, features: ArrayLike) -> Links:
    """Correlates each image feature with each eigengene, over the patients who have that feature."""
    eigengenes, features = np.asarray(eigengenes, dtype=np.float64), np.asarray(features, dtype=np.float64)
    if eigengenes.ndim != 2 or features.ndim != 2 or len(eigengenes) != len(features):
        raise ValueError(f"Both tables need a row for each patient, but are {eigengenes.shape} and {features.shape}.")
    r = np.zeros((features.shape[1], eigengenes.shape[1]))
    p = np.ones_like(r)
    for row, feature in enumerate(features.T):
        seen = ~np.isnan(feature)
        if r.size and seen.sum() > 2 and np.ptp(feature[seen]) > 0:
            r[row], p[row] = pearsonr(feature[seen, None], eigengenes[seen], axis=0)
    return Links(r, p)


def enrich_pools(
    pools: Mapping[str, Collection[str]], sets: Mapping[str, Collection[str]], universe: Collection[str]
) -> pd.DataFrame:
    """Each named pool of genes against each gene set, as one table whose first column is `pool`."""
    tables = [enrich(genes, sets, universe).assign(pool=name) for name, genes in pools.items() if len(genes)]
    if not tables:
        return pd.DataFrame(columns=["pool", "set", "p", "adjusted_p", "members"])
    return pd.concat(tables).set_index("pool").reset_index()


@dataclass(eq=False, repr=False)
class GeneLasso(AcceptsMissing, RegressorMixin, BaseEstimator, Saveable):
    """Predicts one image feature from standardised genes, with the penalty of least cross-validated error.

    Attributes
    ----------
    coef_, intercept_ : in the feature's unit. All coefficients are 0 if no gene helped.
    alpha_ : the penalty, as in scikit-learn's `Lasso`.
    """

    n_folds: int = 5
    random_state: Any = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, target = self._validated(X, y, y_numeric=True, ensure_min_samples=2)
        self.scaler_ = Standardiser().fit(values)
        folds = KFold(min(self.n_folds, len(values)), shuffle=True, random_state=self.random_state)
        # With more genes than patients, penalties under 1% of the largest only interpolate, and slowly.
        lasso = LassoCV(eps=0.01, cv=folds, max_iter=20_000).fit(self.scaler_.apply(values), target)
        # At the largest penalty, rounding can leave a coefficient of 1e-17.
        self.coef_ = np.where(np.abs(lasso.coef_) > 1e-10 * target.std(), lasso.coef_, 0.0)
        self.intercept_, self.alpha_ = float(lasso.intercept_), float(lasso.alpha_)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.scaler_.apply(self._validated(X, reset=False)) @ self.coef_ + self.intercept_

    def _check_state(self) -> None:
        if hasattr(self, "coef_"):
            check_shapes(self, (self.n_features_in_,), "coef_")
