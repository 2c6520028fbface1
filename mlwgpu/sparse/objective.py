"""The hybrid penalty and the loss, in the form that skglm compiles. Importing this module needs skglm.

skglm compiles anew in every process, and loops compile several times faster than array expressions.
"""

from typing import Any

import numpy as np
from numba import float64, njit
from skglm.datafits import Logistic
from skglm.penalties import BasePenalty
from skglm.utils.prox_funcs import prox_05


@njit(fastmath=True, error_model="numpy")
def _mean_pull(column: np.ndarray, y: np.ndarray, Xw: np.ndarray) -> float:
    """The mean of -x·y / (1 + exp(y·Xw)), to 1e-10. A series for exp makes vector code, which a call does not."""
    total = 0.0
    for row in range(len(y)):
        small, power = min(max(y[row] * Xw[row], -32.0), 32.0) / 64, 1.0
        for order in range(8, 0, -1):
            power = 1 + power * small * (1 / order)
        for _ in range(6):
            power *= power
        total -= column[row] * y[row] / (1 + power)
    return total / len(y)


class HybridPenalty(BasePenalty):
    """l1 · Σ√|w| + l2 · Σw²."""

    def __init__(self, l1: float, l2: float) -> None:
        self.l1 = l1
        self.l2 = l2

    def get_spec(self) -> tuple[tuple[str, Any], ...]:
        return ("l1", float64), ("l2", float64)

    def params_to_dict(self) -> dict[str, float]:
        return {"l1": self.l1, "l2": self.l2}

    def value(self, w: np.ndarray) -> float:
        total = 0.0
        for weight in w:
            total += self.l1 * np.sqrt(abs(weight)) + self.l2 * weight * weight
        return total

    def prox_1d(self, value: float, stepsize: float, j: int) -> float:
        """The squared term only rescales the problem, which leaves half thresholding."""
        shrink = 1 + 2 * stepsize * self.l2
        if self.l1 == 0:
            return value / shrink
        return prox_05(value / shrink, stepsize * self.l1 / shrink)

    def is_penalized(self, n_features: int) -> np.ndarray:
        return np.ones(n_features, np.bool_)

    def generalized_support(self, w: np.ndarray) -> np.ndarray:
        return w != 0


class LogisticLoss(Logistic):
    """skglm's in loops, with a full intercept step: its own multiplies by the curvature's bound, 1/4, not by 4."""

    def value(self, y: np.ndarray, w: np.ndarray, Xw: np.ndarray) -> float:
        total = 0.0
        for row in range(len(y)):
            total += np.log1p(np.exp(-y[row] * Xw[row]))
        return total / len(y)

    def gradient_scalar(self, X: np.ndarray, y: np.ndarray, w: np.ndarray, Xw: np.ndarray, j: int) -> float:
        return _mean_pull(X[:, j], y, Xw)

    def get_lipschitz(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        bounds = np.zeros(X.shape[1])
        for j in range(X.shape[1]):
            for row in range(len(y)):
                bounds[j] += X[row, j] * X[row, j] / (4 * len(y))
        return bounds

    def intercept_update_step(self, y: np.ndarray, Xw: np.ndarray) -> float:
        return 4 * _mean_pull(np.ones_like(y), y, Xw)
