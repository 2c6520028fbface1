"""Penalised logistic regression by skglm. Weights carry the intercept as their last value; labels are ±1.

skglm sees a few promising columns at a time. One matrix product then tells whether any other column should enter,
which on wide data is many times quicker than skglm's own pass over them.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from mlwgpu.extras import require

SPARE_COLUMNS = 100
MOST_ROUNDS = 100


def solve_elastic_net(
    X: np.ndarray, signs: np.ndarray, l1: float, l2: float, start: np.ndarray, tol: float
) -> np.ndarray:
    """Minimises the mean logistic loss + l1·Σ|w| + l2·Σw²."""
    if not l1:
        return _solve_smooth(X, signs, l2, start, tol)
    skglm = require("skglm", "sparse")
    strength = l1 + 2 * l2
    penalty = skglm.penalties.L1_plus_L2(float(strength), float(l1 / strength))
    solver = skglm.solvers.ProxNewton(p0=SPARE_COLUMNS, max_iter=MOST_ROUNDS, tol=tol)
    return _solve(X, signs, solver, penalty, start, entry=l1 + tol, spare=SPARE_COLUMNS)


def _solve_smooth(X: np.ndarray, signs: np.ndarray, l2: float, start: np.ndarray, tol: float) -> np.ndarray:
    """Without a sparse term SciPy will do, and nobody waits for skglm to compile."""
    padded, penalised = np.pad(X, [(0, 0), (0, 1)], constant_values=1), np.append(np.full(X.shape[1], l2), 0)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, shrunk = padded @ weights, penalised * weights
        return shrunk @ weights - log_expit(signs * scores).mean(), gradient(padded, signs, scores) + 2 * shrunk

    return minimize(objective, start, jac=True, method="L-BFGS-B", options={"gtol": tol, "ftol": 0}).x


def solve_hybrid(X: np.ndarray, signs: np.ndarray, l1: float, l2: float, start: np.ndarray, tol: float) -> np.ndarray:
    """A coordinate-wise fixed point of the mean logistic loss + l1·Σ√|w| + l2·Σw², reached from `start`."""
    skglm = require("skglm", "sparse")
    from mlwgpu.sparse.objective import HybridPenalty

    # Zero is always stationary for L1/2, so the default strategy, by subdifferential, would never leave it.
    # It measures steps, which on standardised columns are four times the gradient.
    solver = skglm.solvers.AndersonCD(max_iter=MOST_ROUNDS, max_epochs=1000, tol=4 * tol, ws_strategy="fixpoint")
    curvature = np.einsum("ij,ij->j", X, X) / (4 * len(X)) + 2 * l2
    entry = 1.5 * np.cbrt(curvature * l1**2)  # the gradient at which the proximal step leaves zero
    return _solve(X, signs, solver, HybridPenalty(float(l1), float(l2)), start, entry, spare=10)


def gradient(X: np.ndarray, signs: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Of the mean logistic loss, with respect to the weights."""
    return -(signs * expit(-signs * scores)) @ X / len(X)


def intercept_only(signs: np.ndarray, n_columns: int) -> np.ndarray:
    return np.append(np.zeros(n_columns), np.log(np.sum(signs > 0) / np.sum(signs < 0)))


def _solve(
    X: np.ndarray, signs: np.ndarray, solver: Any, penalty: Any, start: np.ndarray, entry: Any, spare: int
) -> np.ndarray:
    """A column at zero should enter if its gradient exceeds `entry`."""
    from mlwgpu.sparse.objective import LogisticLoss

    weights, offered = start.copy(), start[:-1] != 0
    scores = X[:, offered] @ weights[:-1][offered] + weights[-1]
    excess = np.abs(gradient(X, signs, scores)) - entry
    while True:
        n_new = min(max(spare, int(np.count_nonzero(weights))), X.shape[1])
        offered[np.argpartition(np.where(offered, np.inf, -excess), n_new - 1)[:n_new]] = True
        places = np.append(np.flatnonzero(offered), -1)
        columns = _for_skglm(X, places[:-1])
        padded = np.concatenate([weights[places[:-1]], [0.0], weights[-1:]])
        solved = solver.solve(columns, signs, LogisticLoss(), penalty, padded, scores)[0]
        weights[places] = np.delete(solved, -2)
        scores = columns @ solved[:-1] + solved[-1]
        excess = np.abs(gradient(X, signs, scores)) - entry
        if not (excess[~offered] > 0).any():
            return weights


def _for_skglm(X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The columns and one of zeros: Numba takes a lone column for a row-major array, and would compile all again."""
    padded = np.zeros((len(X), len(columns) + 1), order="F")
    padded[:, :-1] = X[:, columns]
    return padded
