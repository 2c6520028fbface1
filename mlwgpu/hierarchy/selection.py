"""Information gain on Fayyad and Irani's (1993) MDL bins, with WEKA's count of candidate cuts."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy.special import xlogy
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from mlwgpu.kernels.cpu.compile import kernel
from mlwgpu.saving import Saveable

# n · entropy is a sum of terms c · log2(c). As whole multiples of this unit they add exactly, so equal cuts tie.
UNITS_PER_BIT = 2**26
CELLS_PER_TASK = 500_000


def information_gain(X: Any, y: Any, n_jobs: int | None = -1) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each column's gain in bits, and the cuts between its bins. A column with no accepted cut gains 0."""
    X, y = check_X_y(X, y, dtype=(np.float64, np.float32))
    check_classification_targets(y)
    classes = np.unique(y, return_inverse=True)[1].astype(np.int32)
    counts = np.arange(len(y) + 1)
    c_log_c = np.rint(xlogy(counts, counts) / np.log(2) * UNITS_PER_BIT).astype(np.int64)
    blocks = gen_batches(X.shape[1], max(1, CELLS_PER_TASK // len(y)))
    parts = Parallel(n_jobs, prefer="threads")(delayed(_bin_block)(X[:, block], classes, c_log_c) for block in blocks)
    return np.concatenate([gains for gains, _ in parts]), [edges for _, cuts in parts for edges in cuts]


@dataclass(eq=False, repr=False)
class InformationGainSelector(SelectorMixin, BaseEstimator, Saveable):
    """Keeps the columns whose information gain is above 0, or the best `max_features` of them.

    Attributes
    ----------
    scores_ : each column's gain, in bits.
    selected_ : the kept columns' numbers, best first.
    """

    max_features: int | None = None
    _: KW_ONLY
    n_jobs: int | None = -1

    def fit(self, X: Any, y: Any) -> Self:
        if self.max_features is not None:
            check_scalar(self.max_features, "max_features", Integral, min_val=1)
        X, y = validate_data(self, X, y, dtype=(np.float64, np.float32))
        self.scores_ = information_gain(X, y, self.n_jobs)[0]
        self.selected_ = np.argsort(-self.scores_, kind="stable")
        if informative := np.count_nonzero(self.scores_):
            self.selected_ = self.selected_[:informative][: self.max_features]
        else:
            warnings.warn("No column has any information gain, so all are kept.", stacklevel=2)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)

    def _check_state(self) -> None:
        if hasattr(self, "scores_") and not (
            self.scores_.shape == (self.n_features_in_,) and np.isin(self.selected_, range(len(self.scores_))).all()
        ):
            raise ValueError("The selector's gains do not fit its columns.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _bin_block(X: np.ndarray, classes: np.ndarray, c_log_c: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    columns = np.ascontiguousarray(X.T)
    order = np.argsort(columns, axis=1)
    values = np.take_along_axis(columns, order, axis=1).astype(np.float64, copy=False)
    starts_bin = np.zeros(values.shape, dtype=np.bool_)
    gains = _bin_columns(values, classes[order], int(classes.max()) + 1, c_log_c, starts_bin)
    cuts = [
        column[:-1][starts] / 2 + column[1:][starts] / 2
        for column, starts in zip(values, starts_bin[:, 1:], strict=True)
    ]
    return gains, cuts


@kernel
def _bin_columns(
    values: np.ndarray, classes: np.ndarray, n_classes: int, c_log_c: np.ndarray, starts_bin: np.ndarray
) -> np.ndarray:
    """Cuts each sorted column until no cut pays for itself. The accepted cuts' savings add up to its gain."""
    n_columns, n = values.shape
    gains = np.zeros(n_columns)
    counts = np.empty((2, n_classes), np.int64)
    for column in range(n_columns):
        intervals = [(0, n)]
        while intervals:
            start, stop = intervals.pop()
            labels = classes[column, start:stop]
            cut, candidates = _best_cut(values[column, start:stop], labels, c_log_c, counts)
            saving = _accepted_saving(labels, cut, candidates, c_log_c, counts[0]) if candidates else 0.0
            if saving > 0:
                gains[column] += saving / n
                starts_bin[column, start + cut] = True
                intervals.append((start, start + cut))
                intervals.append((start + cut, stop))
    return gains


@kernel
def _best_cut(values: np.ndarray, labels: np.ndarray, c_log_c: np.ndarray, counts: np.ndarray) -> tuple[int, int]:
    """The first cut that leaves the least entropy, and the number of candidates."""
    left, right = counts[0], counts[1]
    counts[:] = 0
    for label in labels:
        right[label] += 1
    n = len(labels)
    best, least, candidates = 0, 0, 0
    purity = 0  # Σ c·log2(c) over both sides' classes, less its value with nothing on the left
    for size in range(1, n):
        label = labels[size - 1]
        purity += c_log_c[left[label] + 1] - c_log_c[left[label]] + c_log_c[right[label] - 1] - c_log_c[right[label]]
        left[label] += 1
        right[label] -= 1
        if values[size - 1] < values[size]:
            remaining = c_log_c[size] + c_log_c[n - size] - purity
            if candidates == 0 or remaining < least:
                best, least = size, remaining
            candidates += 1
    return best, candidates


@kernel
def _accepted_saving(labels: np.ndarray, cut: int, candidates: int, c_log_c: np.ndarray, counts: np.ndarray) -> float:
    """The bits that a cut saves over all its rows, or 0 if describing it costs as many."""
    n = len(labels)
    k, entropy = _classes_and_entropy(labels, c_log_c, counts)
    k1, entropy1 = _classes_and_entropy(labels[:cut], c_log_c, counts)
    k2, entropy2 = _classes_and_entropy(labels[cut:], c_log_c, counts)
    saving = n * entropy - cut * entropy1 - (n - cut) * entropy2
    class_sets = k * np.log2(3.0) + np.log2(1 - 2 * 3.0 ** -float(k))  # log2(3^k - 2), which cannot overflow
    cost = np.log2(float(candidates)) + class_sets - (k * entropy - k1 * entropy1 - k2 * entropy2)
    return saving if saving > cost else 0.0


@kernel
def _classes_and_entropy(labels: np.ndarray, c_log_c: np.ndarray, counts: np.ndarray) -> tuple[int, float]:
    counts[:] = 0
    for label in labels:
        counts[label] += 1
    present, total = 0, c_log_c[len(labels)]
    for count in counts:
        present += count > 0
        total -= c_log_c[count]
    return present, total / UNITS_PER_BIT / len(labels)
