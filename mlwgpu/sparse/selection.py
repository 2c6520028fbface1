"""The top k columns by least-squares lasso."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path


def one_vs_rest_signs(y: np.ndarray) -> np.ndarray:
    """A row of ±1 for each class number in `y`; for two classes, only the second's."""
    classes = np.unique(y)
    return np.where(y == classes[1:, None] if len(classes) == 2 else y == classes[:, None], 1.0, -1.0)


def top_k_by_lasso(X: np.ndarray, y: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """For each size k, the k largest weights' columns at the first point of the path that has k, largest first.

    With several classes, their paths share λ and a column counts with its largest weight. A path that ends early,
    as it must with fewer samples than k, gives fewer columns.
    """
    centred = X - X.mean(axis=0)
    paths = [_path(centred, signs - signs.mean(), max(sizes)) for signs in one_vs_rest_signs(y)]
    columns = np.unique(np.concatenate([used for _, used, _ in paths]))
    knots = np.unique(np.concatenate([penalties for penalties, _, _ in paths]))[::-1]
    weights = np.zeros((len(columns), len(knots)))
    for penalties, used, path in paths:
        for row, values in zip(np.searchsorted(columns, used), path, strict=True):
            # The path is exactly linear between its knots.
            weights[row] = np.maximum(weights[row], np.abs(np.interp(-knots, -penalties, values)))

    counts = np.count_nonzero(weights, axis=0)
    points = [weights[:, np.argmax(counts >= min(size, counts.max()))] for size in sizes]
    return [
        columns[np.argsort(-point, kind="stable")[: min(size, np.count_nonzero(point))]]
        for point, size in zip(points, sizes, strict=True)
    ]


def _path(X: np.ndarray, target: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The knots' λ, the columns ever used, and their weights, at least until `size` are in use at once."""
    steps = size + size // 2 + 5  # some steps drop a column
    while True:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it passes over duplicate columns
            penalties, _, weights = lars_path(X, target, method="lasso", max_iter=steps, copy_X=True)
        if len(penalties) <= steps or np.count_nonzero(weights, axis=0).max() >= size:
            used = np.flatnonzero(weights.any(axis=1))
            return penalties, used, weights[used]
        steps *= 2
