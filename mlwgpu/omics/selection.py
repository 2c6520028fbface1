"""Column selection by one lasso a class."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing
from mlwgpu.study.folds import inner_splits
from mlwgpu.study.lasso import class_indicators, entry_order, lasso_paths
from mlwgpu.study.linear import column_medians, impute

MOST_MISSING = 0.5
_BLOCK_CELLS = 400_000  # a block stays in the cache through all its passes
_CV_LONGEST_PATH = 500
_CV_FOLDS = 5


def _standardise_block(block: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    block = np.asfortranarray(block)
    missing = np.isnan(block)
    medians, usable = column_medians(block), missing.sum(axis=0) <= MOST_MISSING * len(block)
    centred = block - medians.astype(block.dtype)  # exactly 0 for a constant column
    centred[missing] = 0
    centred -= centred.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred, dtype=np.float64) / len(block))
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=usable & (spread > 1e-30))
    np.multiply(centred, factor.astype(block.dtype), out=out.T)
    return medians, usable


def _standardise(X: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One float32 row a column (zeros for an unusable one), the medians, and which columns are usable."""
    Z, width = np.empty(X.shape[::-1], dtype=np.float32), max(1, _BLOCK_CELLS // len(X))
    blocks = [slice(start, start + width) for start in range(0, X.shape[1], width)]
    threads = Parallel(1 if len(blocks) < 8 else n_jobs or -1, require="sharedmem")
    medians, usable = zip(*threads(delayed(_standardise_block)(X[:, at], Z[at]) for at in blocks), strict=True)
    return Z, np.concatenate(medians), np.concatenate(usable)


def _longest_path(Z: np.ndarray) -> int:
    """Once every column that varies has entered, a lower penalty would select the same."""
    return min(_CV_LONGEST_PATH, max(1, int(np.count_nonzero(np.ptp(Z, axis=1)))))


def _held_out_errors(Z: np.ndarray, Y: np.ndarray, split: tuple[np.ndarray, ...], penalties: np.ndarray) -> np.ndarray:
    """The squared error at each penalty, of paths fitted on the training part."""
    train, test = split
    Z_train = Z[:, train]
    centre, means = Z_train.mean(axis=1), Y[:, train].mean(axis=1, keepdims=True)
    Z_train -= centre[:, None]
    knots = lasso_paths(Z_train, Y[:, train] - means, _longest_path(Z_train))
    Z_test, total = (Z[:, test] - centre[:, None]).astype(np.float64), np.zeros(len(penalties))
    for target, truth in enumerate(Y[:, test] - means):
        own = [knot for knot in reversed(knots) if knot.target == target]
        fitted = [knot.coefficients @ Z_test[knot.columns] for knot in own]
        errors = [np.square(truth - values).sum() for values in fitted]
        total += np.interp(penalties, [knot.penalty for knot in own], errors) if own else truth @ truth
    return total


@dataclass(eq=False, repr=False)
class LassoSelector(AcceptsMissing, SelectorMixin, BaseEstimator, Saveable):
    """Keeps the columns that one lasso a class selects, in their input order, with missing values imputed.

    Columns that are over half missing are dropped first. Each class's indicator is regressed on the standardised
    columns, and a column counts from the largest penalty at which it enters any class's path.

    Parameters
    ----------
    budget : int, "cv" or None
        How many columns to keep. Fewer are kept if the paths end sooner, and data within the budget is left whole.
        With "cv", five inner folds choose the penalty (up to 500 columns). None keeps every usable column.
    n_jobs : threads; None means all cores.
    random_state : seeds the folds of "cv".

    Attributes
    ----------
    columns_ : positions of the kept columns, ascending.
    entry_order_ : the same, in order of entry.
    medians_ : their training medians.
    penalty_ : the penalty at which the last one entered; 0 if no lasso was needed.
    """

    budget: int | str | None = 200
    _: KW_ONLY
    n_jobs: int | None = None
    random_state: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        if self.budget not in (None, "cv") and not (isinstance(self.budget, Integral) and int(self.budget) >= 1):
            raise ValueError(f"budget must be a positive number of columns, 'cv' or None, not {self.budget!r}.")
        values, labels = self._validated(X, y, dtype=(np.float64, np.float32))
        check_classification_targets(labels)
        Z, medians, usable = _standardise(values, self.n_jobs)
        if not usable.any():
            raise ValueError(f"All {len(usable)} columns are over half missing.")
        self.entry_order_, self.penalty_ = np.flatnonzero(usable), 0.0
        if self.budget == "cv" or (self.budget is not None and usable.sum() > self.budget):
            self._follow_paths(Z, labels, groups)
        self.columns_ = np.sort(self.entry_order_)
        self.medians_ = medians[self.columns_]
        return self

    def _follow_paths(self, Z: np.ndarray, y: np.ndarray, groups: ArrayLike | None) -> None:
        Y = class_indicators(y)
        if len(Y) == 1 and Y.all():
            raise ValueError("Selecting columns needs at least 2 classes, but y holds one class.")
        budget = _longest_path(Z) if self.budget == "cv" else int(self.budget or 0)
        knots = lasso_paths(Z, Y - Y.mean(axis=1, keepdims=True), budget)
        if not knots:  # no column is correlated with any class, so none is better than another
            self.entry_order_ = self.entry_order_[:budget]
            return
        if self.budget == "cv":
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            penalties = np.array([knot.penalty for knot in knots])
            splits = inner_splits(y, _CV_FOLDS, groups, seed)
            errors = sum((_held_out_errors(Z, Y, split, penalties) for split in splits), np.zeros(len(knots)))
            if (best := int(errors.argmin())) < len(knots) - 1:  # at the last knot, the error may still be falling
                knots = knots[: max(1, best)]
        self.entry_order_, self.penalty_ = entry_order(knots), knots[-1].penalty

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.columns_)

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return impute(self._validated(X, reset=False, dtype=(np.float64, np.float32))[:, self.columns_], self.medians_)

    def _check_state(self) -> None:
        if hasattr(self, "columns_"):
            check_columns(self.columns_, self.medians_, self.n_features_in_)


def check_columns(columns: np.ndarray, medians: np.ndarray, n_columns: int) -> None:
    """For a selection read from a model file."""
    if columns.dtype.kind != "i" or columns.shape != medians.shape or ((columns < 0) | (columns >= n_columns)).any():
        raise ValueError("The selected columns do not match the input's.")
