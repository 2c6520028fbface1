"""Cox's model with a ridge penalty, for more genes than patients."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing, one_blas_thread
from mlwgpu.study.folds import inner_splits
from mlwgpu.study.linear import Standardiser
from mlwgpu.survival.metrics import concordance_index
from mlwgpu.survival.outcomes import check_outcome
from mlwgpu.survival.state import check_shapes

PENALTIES = np.geomspace(10, 1e-3, 13)  # times the number of columns, which is their total variance


class _PartialLikelihood:
    """Efron's, without the loop over event times that makes statsmodels' too slow for a path of penalties."""

    def __init__(self, y: np.ndarray) -> None:
        self.event = y["event"]
        _, self.moment = np.unique(y["time"], return_inverse=True)
        self.event_moment = np.sort(self.moment[self.event])
        tied_before = np.arange(len(self.event_moment)) - np.searchsorted(self.event_moment, self.event_moment)
        self.share_gone = tied_before / np.bincount(self.event_moment)[self.event_moment]

    def __call__(self, score: np.ndarray) -> tuple[float, np.ndarray]:
        """The log partial likelihood of the patients' scores, and its gradient."""
        score = np.maximum(score - score.max(), -600)  # keeps every hazard above 0
        hazard = np.exp(score)
        at_risk = np.bincount(self.moment, hazard)[::-1].cumsum()[::-1]
        tied = np.bincount(self.moment, hazard * self.event)
        total = at_risk[self.event_moment] - self.share_gone * tied[self.event_moment]
        exposure = np.bincount(self.event_moment, 1 / total, len(tied)).cumsum()
        spared = np.bincount(self.event_moment, self.share_gone / total, len(tied))
        gradient = self.event - hazard * (exposure[self.moment] - self.event * spared[self.moment])
        return score[self.event].sum() - np.log(total).sum(), gradient


def _solve(X: np.ndarray, likelihood: _PartialLikelihood, penalty: float, start: np.ndarray) -> np.ndarray:
    # X's columns are nearly orthogonal, so this scaling makes the problem nearly round.
    unit = 1 / np.sqrt(likelihood.event.mean() * (X**2).sum(axis=0) + len(X) * penalty)

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coef = scaled * unit
        value, gradient = likelihood(X @ coef)
        return len(X) * penalty / 2 * coef @ coef - value, (len(X) * penalty * coef - gradient @ X) * unit

    return minimize(loss, start / unit, jac=True, method="L-BFGS-B", options={"ftol": 1e-12}).x * unit


def _cross_validate(X: np.ndarray, y: np.ndarray, penalties: np.ndarray, splits: list) -> np.ndarray:
    """Each penalty's cross-validated log partial likelihood (Verweij and van Houwelingen 1993)."""
    everyone, scores = _PartialLikelihood(y), np.zeros(len(penalties))
    for train, _ in splits:
        training, coef = _PartialLikelihood(y[train]), np.zeros(X.shape[1])
        for number, penalty in enumerate(penalties):
            coef = _solve(X[train], training, penalty, coef)
            scores[number] += everyone(X @ coef)[0] - training(X[train] @ coef)[0]
    return scores


@dataclass(eq=False, repr=False)
class RidgeCox(AcceptsMissing, BaseEstimator, Saveable):
    """Maximises (1/n)·log partial likelihood − (penalty/2)·‖β‖², on imputed and standardised columns.

    Parameters
    ----------
    penalty : by default, the one with the best partial likelihood in `n_folds` folds.

    Attributes
    ----------
    coef_ : the log hazard ratio of each column, per standard deviation.
    penalty_ : the penalty used.
    """

    penalty: float | None = None
    n_folds: int = 5
    random_state: Any = None

    def fit(self, X: ArrayLike, y: Any) -> Self:
        if self.penalty is not None:
            check_scalar(self.penalty, "penalty", Real, min_val=0, include_boundaries="neither")
        values = self._validated(X)
        y = check_outcome(y, len(values))
        self.scaler_ = Standardiser().fit(values)
        # The solution lies in the span of the patients, so it is found there, whatever the number of genes.
        left, singular, right = np.linalg.svd(self.scaler_.apply(values), full_matrices=False)
        components = left * singular
        with one_blas_thread():
            self.penalty_ = self._choose_penalty(components, y) if self.penalty is None else float(self.penalty)
            self.coef_ = _solve(components, _PartialLikelihood(y), self.penalty_, np.zeros(len(singular))) @ right
        return self

    def _choose_penalty(self, components: np.ndarray, y: np.ndarray) -> float:
        penalties = PENALTIES * self.n_features_in_
        splits = inner_splits(y["event"], self.n_folds, seed=self.random_state)
        return float(penalties[_cross_validate(components, y, penalties, splits).argmax()])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The log hazard ratio against an average training patient."""
        check_is_fitted(self)
        return self.scaler_.apply(self._validated(X, reset=False)) @ self.coef_

    def score(self, X: ArrayLike, y: Any) -> float:
        """The C-index."""
        return concordance_index(y, self.predict(X))

    def _check_state(self) -> None:
        if hasattr(self, "coef_"):
            check_shapes(self, (self.n_features_in_,), "coef_")
