"""Imputation, scaling and linear classifiers, kept as plain arrays so that no library's version can lock a file."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing, ProbabilisticClassifier


def column_medians(X: np.ndarray) -> np.ndarray:
    """Medians of the values that are there; 0 for an empty column. Many times faster than `np.nanmedian`."""
    ordered = np.sort(X, axis=0)  # NaN sorts last
    present = len(X) - np.isnan(X).sum(axis=0)
    middle = np.take_along_axis(ordered, np.stack([(present - 1) // 2, present // 2]), axis=0)
    return np.where(present > 0, middle.mean(axis=0, dtype=np.float64), 0.0)


def impute(X: np.ndarray, medians: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(X), medians.astype(X.dtype), X)


class Standardiser(AcceptsMissing, OneToOneFeatureMixin, TransformerMixin, BaseEstimator, Saveable):
    """Fills missing values with the training median, then scales each column to mean 0 and variance 1.

    Attributes
    ----------
    median_, mean_, scale_ : one value a column. A constant column has scale 1.
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        values = self._validated(X)
        self.median_ = column_medians(values)
        filled = impute(values, self.median_)
        self.mean_ = filled.mean(axis=0)
        self.scale_ = np.where(np.ptp(filled, axis=0) > 0, filled.std(axis=0), 0.0)
        self.scale_[self.scale_ == 0] = 1.0
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.apply(self._validated(X, reset=False))

    def apply(self, X: np.ndarray) -> np.ndarray:
        """`transform` for an array that has been checked already."""
        return (impute(X, self.median_) - self.mean_) / self.scale_

    def _check_state(self) -> None:
        if hasattr(self, "mean_") and not (
            self.median_.shape == self.mean_.shape == self.scale_.shape == (self.n_features_in_,)
            and (self.scale_ > 0).all()
        ):
            raise ValueError("A standardiser's arrays do not match its columns.")


class LinearClassifier(AcceptsMissing, ProbabilisticClassifier):
    """Base of the logistic models. A subclass's `fit` sets `scaler_`, `classes_`, `coef_` and `intercept_`.

    `coef_` has one row for two classes, and otherwise one a class.
    """

    scaler_: Standardiser
    classes_: np.ndarray
    coef_: np.ndarray
    intercept_: np.ndarray
    _one_vs_rest = False  # whether the rows are separate binary models, whose probabilities need normalising

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        scores = self.scaler_.apply(self._validated(X, reset=False)) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return expit(np.column_stack([-scores, scores]))
        return softmax(log_expit(scores) if self._one_vs_rest else scores, axis=1)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the absolute standardised coefficients."""
        size = np.abs(self.coef_).sum(axis=0)
        return size / (size.sum() or 1.0)

    def _check_state(self) -> None:
        if not hasattr(self, "coef_"):
            return
        rows = 1 if len(self.classes_) == 2 else len(self.classes_)
        if self.coef_.ndim != 2 or len(self.coef_) != rows or self.intercept_.shape != (rows,):
            raise ValueError("A linear model's coefficients do not match its classes.")


@dataclass(eq=False, repr=False)
class RidgeLogisticClassifier(LinearClassifier):
    """Multinomial logistic regression with an L2 penalty, on imputed and standardised columns.

    Parameters
    ----------
    C : the inverse of the penalty's strength, as in scikit-learn.
    """

    C: float = 0.05

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = self._validated(X, y)
        self.scaler_ = Standardiser().fit(X)
        solved = LogisticRegression(C=self.C, max_iter=1000).fit(self.scaler_.apply(X), y)
        self.classes_, self.coef_, self.intercept_ = solved.classes_, solved.coef_, solved.intercept_
        return self
