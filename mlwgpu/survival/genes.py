"""Preparing expression without reading outcomes: which genes to keep, and a scale on which no outlier dominates."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing
from mlwgpu.survival.state import check_masks

MAX_QUANTILES = 200
HIGHEST_LOGARITHM = 100


def _on_a_log_scale(values: np.ndarray) -> np.ndarray:
    """Among counts or TPM as they come, the largest variances are merely those of the most expressed genes."""
    return np.log1p(values) if np.nanmin(values) >= 0 and np.nanmax(values) > HIGHEST_LOGARITHM else values


@dataclass(eq=False, repr=False)
class GeneFilter(AcceptsMissing, SelectorMixin, BaseEstimator, Saveable):
    """Drops genes that are seldom expressed, then keeps the most variable of the rest.

    A gene is expressed where it is above 0. In a table with negative values, such as z-scores, zero counts have
    become each gene's lowest value, so there it must be above that. Variances are those of log(1 + x) if no value
    is negative and some exceed 100, which no logarithm of expression does.

    Parameters
    ----------
    min_expressed : the least share of patients that must express a gene.
    top_variance : the share of the expressed genes to keep.

    Attributes
    ----------
    expressed_, support_ : masks of the genes that pass the first step, and both.
    """

    min_expressed: float = 0.2
    top_variance: float = 0.25

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        check_scalar(self.min_expressed, "min_expressed", Real, min_val=0, max_val=1)
        check_scalar(self.top_variance, "top_variance", Real, min_val=0, max_val=1, include_boundaries="right")
        values = self._validated(X, ensure_min_samples=2)
        lowest = np.fmin.reduce(values, axis=0)
        floor = lowest if (lowest < 0).any() else 0.0
        self.expressed_ = ((values > floor).mean(axis=0) >= self.min_expressed) & (values > lowest).any(axis=0)
        if not self.expressed_.any():
            raise ValueError(
                f"The gene filter left nothing: none of the {len(lowest)} genes varies and is expressed in at least "
                f"{self.min_expressed:.0%} of the patients."
            )
        candidates = np.flatnonzero(self.expressed_)
        by_variance = candidates[np.argsort(-np.nanvar(_on_a_log_scale(values[:, candidates]), axis=0), kind="stable")]
        self.support_ = np.zeros_like(self.expressed_)
        self.support_[by_variance[: max(2, round(self.top_variance * len(candidates)))]] = True
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _check_state(self) -> None:
        if hasattr(self, "support_"):
            check_masks(self, self.n_features_in_, "expressed_", "support_")


def _normal_scores(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    levels, counts = np.unique(quantiles[~np.isnan(quantiles)], return_counts=True)
    if len(levels) == 0:
        return np.zeros(len(values))
    return np.interp(values, levels, ndtri((counts.cumsum() - counts / 2) / counts.sum()))


class NormalScores(AcceptsMissing, OneToOneFeatureMixin, TransformerMixin, BaseEstimator, Saveable):
    """Replaces each value by the normal quantile of its rank among the training values; a missing one by 0.

    Unlike scikit-learn's `QuantileTransformer`, which sends the extremes to ±5.2, it gives the highest of n
    training values, and anything above it, the quantile of 1 − 1/2n.
    """

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        ordered = np.sort(self._validated(X), axis=0)  # NaN sorts last
        self.quantiles_ = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), MAX_QUANTILES)).astype(int)]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = self._validated(X, reset=False)
        scores = np.column_stack([_normal_scores(*gene) for gene in zip(values.T, self.quantiles_.T, strict=True)])
        return np.nan_to_num(scores, copy=False)

    def _check_state(self) -> None:
        if hasattr(self, "quantiles_") and self.quantiles_.shape[1:] != (self.n_features_in_,):
            raise ValueError("The quantiles of a NormalScores do not match its columns.")
