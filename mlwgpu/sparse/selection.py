"""The top k columns by least-squares lasso."""

from collections.abc import Sequence

import numpy as np

from mlwgpu.study.lasso import Knot, class_indicators, entry_order, lasso_paths


def one_vs_rest_signs(y: np.ndarray) -> np.ndarray:
    """A row of ±1 for each class in `y`; for two classes, only the second's."""
    return 2 * class_indicators(y) - 1


def top_k_by_lasso(X: np.ndarray, y: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """For each size k, the columns of standardised `X` in use at the first point of the path that has k.

    The exact path adds one column at a time, so it never overshoots. With several classes, their paths share λ. A
    path that ends early, as it must with fewer samples than k, gives fewer columns.
    """
    columns, signs = np.ascontiguousarray((X - X.mean(axis=0)).T), one_vs_rest_signs(np.asarray(y))
    entries = max(sizes) * 3 // 2  # some columns enter and leave again
    while True:
        knots = lasso_paths(columns, signs - signs.mean(axis=1, keepdims=True), entries)
        first = _first_of_each_size(knots)
        if max(first) >= max(sizes) or len(entry_order(knots)) < entries:
            return [first[min(size, max(first))] for size in sizes]
        entries *= 2


def _first_of_each_size(knots: list[Knot]) -> dict[int, np.ndarray]:
    first, by_class = {0: np.empty(0, dtype=np.intp)}, {}
    for knot in knots:
        by_class[knot.target] = knot.columns
        in_use = np.unique(np.concatenate(list(by_class.values())))
        first.setdefault(len(in_use), in_use)
    return first
