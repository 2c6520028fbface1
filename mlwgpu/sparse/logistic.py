"""Logistic regression with five penalties. More than two classes are fitted one against the rest."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from mlwgpu.sparse.selection import one_vs_rest_signs
from mlwgpu.sparse.solving import gradient, intercept_only, solve_elastic_net, solve_hybrid
from mlwgpu.sparse.training import TrainedInSteps
from mlwgpu.study.linear import LinearClassifier

L1_SHARES = np.geomspace(1, 0.01, 10)  # of the least l1 at which the lasso uses no column
L1_PATIENCE = 3  # of those values; the weakest are by far the slowest to solve
L2_PER_L1 = (1.0, 0.1)
RIDGE_L2 = np.geomspace(10, 1e-4, 11)

Penalties = tuple[float, float]


class _OneVsRest(LinearClassifier):
    """One point of a path. It reads rows that are already prepared."""

    _one_vs_rest = True

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights

    def decision_function(self, X: Any) -> np.ndarray:
        scores = X @ self.weights[:, :-1].T + self.weights[:, -1]
        return scores[:, 0] if len(self.weights) == 1 else scores


@dataclass(eq=False, repr=False)
class PenalisedLogistic(TrainedInSteps, LinearClassifier):
    """Minimises the mean logistic loss plus a penalty, on imputed and standardised columns.

    Parameters
    ----------
    l1, l2 : the weights of the penalty's sparse term and of Σw². Each is a number, several for the inner folds to
        choose among, or "auto".
    smote : True makes the classes equally large; a dict gives the number of rows wanted for a class.
    noise, noise_share : the standard deviation of the Gaussian noise, and the share of training rows that get it.
    top_k : how many columns a lasso selects first: a number, several, "auto" (10, 20, 35 or 50), or None for all.
    cv : the number of inner folds.
    tol : the solver's tolerance.

    Attributes
    ----------
    l1_, l2_, top_k_ : the chosen values.
    coef_, intercept_ : for standardised columns; one row for two classes, otherwise one a class.
    selected_ : the numbers of the columns in use, strongest first.
    """

    _one_vs_rest = True
    _: KW_ONLY
    tol: float = 1e-4

    def _settings(self, X: np.ndarray, y: np.ndarray) -> list[Penalties]:
        check_scalar(self.tol, "tol", Real, min_val=0, include_boundaries="neither")
        l1_values, l2_values = (_values(getattr(self, name, 0), name) for name in ("l1", "l2"))
        if l1_values is None:
            pulls = [gradient(X, signs, intercept_only(signs, 0)) for signs in one_vs_rest_signs(y)]
            l1_values = (L1_SHARES * (np.abs(pulls).max() or 1.0)).tolist()
        if l2_values is not None:
            return [(l1, l2) for l1 in l1_values for l2 in l2_values]
        if not any(l1_values):
            return [(0.0, l2) for l2 in RIDGE_L2.tolist()]
        return [(l1, ratio * l1) for l1 in l1_values for ratio in L2_PER_L1]

    def _patience(self, settings: list[Penalties]) -> int:
        automatic = _values(getattr(self, "l1", 0), "l1") is None
        return L1_PATIENCE * len(settings) // len(L1_SHARES) if automatic else len(settings)

    def _fit_each(self, X: np.ndarray, y: np.ndarray, settings: list[Penalties], seed: int) -> Iterator[_OneVsRest]:
        paths = [self._path(X, signs, settings) for signs in one_vs_rest_signs(y)]
        return (_OneVsRest(np.array(weights)) for weights in zip(*paths, strict=True))

    def _path(self, X: np.ndarray, signs: np.ndarray, settings: list[Penalties]) -> Iterator[np.ndarray]:
        weights = intercept_only(signs, X.shape[1])
        for l1, l2 in settings:
            weights = solve_elastic_net(X, signs, l1, l2, weights, self.tol)
            yield weights

    def _keep(self, fitted: _OneVsRest, setting: Penalties, columns: np.ndarray) -> None:
        self.l1_, self.l2_ = setting
        self.coef_ = np.zeros((len(fitted.weights), self.n_features_in_))
        self.coef_[:, columns], self.intercept_ = fitted.weights[:, :-1], fitted.weights[:, -1].copy()
        strength = self.feature_importances_
        self.selected_ = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]


@dataclass(eq=False, repr=False)
class ElasticNetClassifier(PenalisedLogistic):
    """Logistic regression with the penalty l1·Σ|w| + l2·Σw². `PenalisedLogistic` lists the parameters."""

    l1: Any = "auto"
    l2: Any = "auto"
    _: KW_ONLY
    top_k: Any = None


class HLRClassifier(ElasticNetClassifier):
    """Logistic regression with the hybrid penalty l1·Σ√|w| + l2·Σw². `PenalisedLogistic` lists the parameters.

    The problem is not convex. The solver starts from the elastic net's solution and ends where no single weight's
    proximal step moves it, which need not be the global minimum.
    """

    def _path(self, X: np.ndarray, signs: np.ndarray, settings: list[Penalties]) -> Iterator[np.ndarray]:
        for (l1, l2), start in zip(settings, super()._path(X, signs, settings), strict=True):
            yield solve_hybrid(X, signs, l1, l2, start, self.tol)


@dataclass(eq=False, repr=False)
class LassoClassifier(PenalisedLogistic):
    """Logistic regression with the penalty l1·Σ|w|. `PenalisedLogistic` lists the parameters."""

    l1: Any = "auto"
    _: KW_ONLY
    top_k: Any = None


@dataclass(eq=False, repr=False)
class RidgeClassifier(PenalisedLogistic):
    """Logistic regression on the top k columns, with the penalty l2·Σw². `PenalisedLogistic` lists the parameters."""

    l2: Any = "auto"


class LogisticClassifier(PenalisedLogistic):
    """Logistic regression on the top k columns, with no penalty. `PenalisedLogistic` lists the parameters.

    On separable classes there is no minimum, and the weights stop growing once the gradient is below `tol`.
    """


def _values(setting: Any, name: str) -> list[float] | None:
    """A penalty's values from the largest down, or None for "auto"."""
    if isinstance(setting, str) and setting == "auto":
        return None
    values = np.ravel(setting)
    if not (len(values) and values.dtype.kind in "iuf" and ((values >= 0) & (values < np.inf)).all()):
        raise ValueError(f"{name} must be 'auto', or one or more numbers of 0 or more, not {setting!r}.")
    return np.unique(values.astype(float))[::-1].tolist()
