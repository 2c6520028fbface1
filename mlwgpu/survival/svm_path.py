"""The path of SVM-RFE, one gene at a time.

Dropping one of thousands of genes barely moves a linear SVM. So the Gram matrix is downdated instead of rebuilt,
and each fit starts from the last one's solution: a step takes a few SMO updates (Fan, Chen and Lin 2005).
With fewer genes than samples SMO alone crawls, so Newton steps on the free coefficients come between its rounds.
"""

import numpy as np

from mlwgpu.kernels.cpu.compile import kernel

TOLERANCE = 1e-7  # on the optimality gap; LIBSVM's 1e-3 would leave the order of near ties to the starting point
UPDATES_PER_SAMPLE = 2  # in a round
MAX_ROUNDS = 500
RIDGE = 1e-7  # lets the Gram matrix of fewer genes than samples be inverted


@kernel
def _curvature(gram: np.ndarray, i: int, j: int) -> float:
    return max(gram[i, i] + gram[j, j] - 2 * gram[i, j], 1e-12)


@kernel
def _working_pair(gram: np.ndarray, dual: np.ndarray, low: np.ndarray, high: np.ndarray, residual: np.ndarray) -> tuple:
    """(A coefficient to raise, the partner whose lowering gains most, the bounds that optimality puts on the bias)."""
    i, j, top, bottom, best_gain = -1, -1, -np.inf, np.inf, 0.0
    for t in range(len(dual)):
        if dual[t] < high[t] and residual[t] > top:
            i, top = t, residual[t]
    for t in range(len(dual)):
        if dual[t] > low[t]:
            bottom = min(bottom, residual[t])
            if residual[t] < top:
                gain = (top - residual[t]) ** 2 / _curvature(gram, i, t)
                if gain > best_gain:
                    j, best_gain = t, gain
    return i, j, top, bottom


@kernel
def _update_pairs(gram: np.ndarray, dual: np.ndarray, low: np.ndarray, high: np.ndarray, residual: np.ndarray) -> tuple:
    """A round of SMO. Returns (whether the solution is optimal, the bias)."""
    for _ in range(UPDATES_PER_SAMPLE * len(dual)):
        i, j, top, bottom = _working_pair(gram, dual, low, high, residual)
        if j < 0 or top - bottom < TOLERANCE:
            return True, (top + bottom) / 2
        room_i, room_j = high[i] - dual[i], dual[j] - low[j]
        step = min((residual[i] - residual[j]) / _curvature(gram, i, j), room_i, room_j)
        dual[i] = high[i] if step == room_i else dual[i] + step
        dual[j] = low[j] if step == room_j else dual[j] - step
        for t in range(len(dual)):
            residual[t] -= step * (gram[i, t] - gram[j, t])
    return False, (top + bottom) / 2


@kernel
def _downdate(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            matrix[i, j] -= rows[i] * columns[j]


@kernel
def _inverse_at_zero_sum(gram: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Maps the free residuals to Newton's direction, among the directions that keep the coefficients' sum."""
    block = np.empty((len(free), len(free)))
    for i in range(len(free)):
        for j in range(len(free)):
            block[i, j] = gram[free[i], free[j]]
        block[i, i] += RIDGE * (1 + abs(block[i, i]))
    inverse = np.ascontiguousarray(np.linalg.inv(block))
    sums = inverse @ np.ones(len(free))
    _downdate(inverse, sums, sums / sums.sum())
    return inverse


@kernel
def _update_free(gram: np.ndarray, dual: np.ndarray, low: np.ndarray, high: np.ndarray, residual: np.ndarray) -> None:
    """Newton steps on the coefficients inside their bounds. One that reaches a bound stays there."""
    free = np.flatnonzero((dual > low) & (dual < high))
    if len(free) < 2:
        return
    inverse, moving = _inverse_at_zero_sum(gram, free), np.ones(len(free))
    for left in range(len(free), 1, -1):
        direction = np.zeros(len(dual))
        towards = moving * (inverse @ residual[free])
        towards -= moving * towards.sum() / left  # rounding must not break the zero sum
        for k in range(len(free)):
            direction[free[k]] = towards[k]
        change, slope = gram @ direction, residual @ direction
        step, blocked = slope / max(direction @ change, 1e-300), -1
        if not slope > 0:
            return
        for k, t in enumerate(free):
            room = (high[t] if towards[k] > 0 else low[t]) - dual[t]
            if towards[k] != 0 and room / towards[k] < step:
                step, blocked = room / towards[k], k
        dual += step * direction
        residual -= step * change
        if blocked < 0:
            return
        t, column = free[blocked], inverse[blocked].copy()
        dual[t], moving[blocked] = high[t] if towards[blocked] > 0 else low[t], 0.0
        _downdate(inverse, column, column / column[blocked])


@kernel
def _solve(gram: np.ndarray, dual: np.ndarray, low: np.ndarray, high: np.ndarray, residual: np.ndarray) -> float:
    """Improves the signed dual coefficients in place, with residual = label − gram·dual. Returns the bias."""
    for _ in range(MAX_ROUNDS):
        optimal, bias = _update_pairs(gram, dual, low, high, residual)
        if optimal:
            break
        _update_free(gram, dual, low, high, residual)
    return bias


@kernel
def _weights(X: np.ndarray, dual: np.ndarray, size: int) -> np.ndarray:
    weights = np.zeros(size)
    for sample in range(len(dual)):
        if dual[sample] != 0:
            coefficient, row = dual[sample], X[sample]
            for gene in range(size):
                weights[gene] += coefficient * row[gene]
    return weights


@kernel
def _eliminate(
    X: np.ndarray, labels: np.ndarray, gram: np.ndarray, C: float, genes: np.ndarray, decisions: np.ndarray
) -> None:
    """The first len(labels) rows of X train, and the rest are held out. Overwrites X and `gram`.

    It fills `genes` and `decisions`: Numba turns a Ctrl-C that meets returned arrays into a SystemError.
    """
    n, n_genes = len(labels), X.shape[1]
    low, high = np.minimum(C * labels, 0.0), np.maximum(C * labels, 0.0)
    dual = np.zeros(n)
    for size in range(n_genes, 0, -1):
        bias = _solve(gram[:n], dual, low, high, labels - gram[:n] @ dual)
        decisions[size - 1] = (gram @ dual)[n:] + bias
        weakest, last = np.abs(_weights(X, dual, size)).argmin(), size - 1
        dropped = X[:, weakest].copy()
        _downdate(gram, dropped, dropped[:n])
        X[:, weakest] = X[:, last]
        genes[weakest], genes[last] = genes[last], genes[weakest]


def elimination_path(X: np.ndarray, y: np.ndarray, C: float, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(The genes from last dropped to first, the decisions on `held_out` rows with 1, 2, ... genes left).

    `y` is boolean, with both values present.
    """
    rows = np.array(np.vstack([X, held_out]), dtype=np.float64, order="C")
    genes, decisions = np.arange(X.shape[1]), np.empty((X.shape[1], len(held_out)))
    _eliminate(rows, np.where(y, 1.0, -1.0), rows @ rows[: len(X)].T, float(C), genes, decisions)
    return genes, decisions
