"""Penalised logistic regression. Weights carry the intercept as their last value; labels are ±1.

A solver sees a few promising columns at a time, and one matrix product then tells whether any other should enter.
Only the hybrid penalty goes to skglm, which compiles anew in every process; SciPy is as quick on the convex ones.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, log_expit

from mlwgpu.extras import require

SPARE_COLUMNS, SPARE_HYBRID_COLUMNS = 100, 10

Solver = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from some columns and their first weights, to their last


def solve_elastic_net(
    X: np.ndarray, signs: np.ndarray, l1: float, l2: float, start: np.ndarray, tol: float
) -> np.ndarray:
    """Minimises the mean logistic loss + l1·Σ|w| + l2·Σw²."""
    precision = tol / 10 if l1 else tol  # at `tol` itself, a few columns are still on their way out

    def joined(parts: np.ndarray) -> np.ndarray:
        """Each weight is a positive part less a negative one, which makes Σ|w| smooth and leaves exact zeros."""
        half = len(parts) // 2
        return parts[:half] - parts[half:-1]

    def objective(parts: np.ndarray, columns: np.ndarray) -> tuple[float, np.ndarray]:
        weights = joined(parts)
        log_right = log_expit(signs * (columns @ weights + parts[-1]))
        errors = signs * np.expm1(log_right) / len(signs)
        pull = errors @ columns + 2 * l2 * weights
        value = l1 * parts[:-1].sum() + l2 * weights @ weights - log_right.mean()
        return value, np.concatenate([l1 + pull, l1 - pull, [errors.sum()]])

    def solve(columns: np.ndarray, first: np.ndarray) -> np.ndarray:
        parts = np.concatenate([np.maximum(first[:-1], 0), np.maximum(-first[:-1], 0), first[-1:]])
        bounds, options = Bounds(np.append(np.zeros(len(parts) - 1), -np.inf)), {"gtol": precision, "ftol": 0}
        parts = minimize(objective, parts, (columns,), "L-BFGS-B", jac=True, bounds=bounds, options=options).x
        weights = joined(parts)
        weights[np.abs(weights) <= precision * bool(l1)] = 0  # the solver takes a part this near its bound as on it
        return np.append(weights, parts[-1])

    return _solve_by_working_set(X, signs, solve, start, l1 + tol, SPARE_COLUMNS if l1 else X.shape[1])


def solve_hybrid(X: np.ndarray, signs: np.ndarray, l1: float, l2: float, start: np.ndarray, tol: float) -> np.ndarray:
    """A coordinate-wise fixed point of the mean logistic loss + l1·Σ√|w| + l2·Σw², reached from `start`."""
    skglm = require("skglm", "sparse")
    from mlwgpu.sparse.objective import HybridPenalty, LogisticLoss

    # Zero is always stationary for L1/2, so the default strategy, by subdifferential, would never leave it.
    # It measures steps, which on standardised columns are four times the gradient.
    solver = skglm.solvers.AndersonCD(max_iter=100, max_epochs=1000, tol=4 * tol, ws_strategy="fixpoint")

    def solve(columns: np.ndarray, first: np.ndarray) -> np.ndarray:
        # With a column of zeros: Numba takes a lone column for a row-major array, and would compile all again.
        padded, scores = np.asfortranarray(np.pad(columns, [(0, 0), (0, 1)])), columns @ first[:-1] + first[-1]
        penalty = HybridPenalty(float(l1), float(l2))
        return np.delete(solver.solve(padded, signs, LogisticLoss(), penalty, np.insert(first, -1, 0), scores)[0], -2)

    curvature = np.einsum("ij,ij->j", X, X) / (4 * len(X)) + 2 * l2
    entry = 1.5 * np.cbrt(curvature * l1**2)  # the gradient at which the proximal step leaves zero
    return _solve_by_working_set(X, signs, solve, start, entry, SPARE_HYBRID_COLUMNS)


def gradient(X: np.ndarray, signs: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Of the mean logistic loss, with respect to the weights."""
    return -(signs * expit(-signs * scores)) @ X / len(X)


def intercept_only(signs: np.ndarray, n_columns: int) -> np.ndarray:
    return np.append(np.zeros(n_columns), np.log(np.sum(signs > 0) / np.sum(signs < 0)))


def _solve_by_working_set(
    X: np.ndarray, signs: np.ndarray, solve: Solver, start: np.ndarray, entry: Any, spare: int
) -> np.ndarray:
    """A column at zero should enter if its gradient exceeds `entry`."""
    weights, offered = start.copy(), start[:-1] != 0
    excess = np.abs(gradient(X, signs, X[:, offered] @ weights[:-1][offered] + weights[-1])) - entry
    while True:
        n_new = min(max(spare, int(np.count_nonzero(weights))), X.shape[1])
        offered[np.argpartition(np.where(offered, np.inf, -excess), n_new - 1)[:n_new]] = True
        columns, places = X[:, offered], np.append(np.flatnonzero(offered), -1)
        weights[places] = solved = solve(columns, weights[places])
        excess = np.abs(gradient(X, signs, columns @ solved[:-1] + solved[-1])) - entry
        if not (excess[~offered] > 0).any():
            return weights
