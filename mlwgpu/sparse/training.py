"""The steps that every model of the study shares: scale, SMOTE, noise, select, fit."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets

from mlwgpu.profiling import stage
from mlwgpu.sparse.resampling import add_noise, oversample
from mlwgpu.sparse.selection import top_k_by_lasso
from mlwgpu.study.base import AcceptsMissing, one_blas_thread
from mlwgpu.study.folds import inner_splits
from mlwgpu.study.linear import Standardiser

AUTO_TOP_K = (10, 20, 35, 50)  # the last two are the paper's
CLEARLY_WORSE = 1.05  # times the least held-out loss


class TrainingRows(NamedTuple):
    scaler: Standardiser
    X: np.ndarray
    y: np.ndarray


class InnerFold(NamedTuple):
    rows: TrainingRows
    selections: list[np.ndarray]  # the columns for each k
    X: np.ndarray  # held out
    y: np.ndarray
    weights: np.ndarray  # to the class shares that the model sees after SMOTE


@dataclass(eq=False, repr=False)
class TrainedInSteps(AcceptsMissing):
    """Inner folds repeat every step, so the rows that choose k and the penalties are real and unseen."""

    _: KW_ONLY
    smote: bool | Mapping[Any, int] = False
    noise: float = 0.0
    noise_share: float = 0.4
    top_k: Any = "auto"
    cv: int = 3
    random_state: Any = None

    def _settings(self, X: np.ndarray, y: np.ndarray) -> list[Any]:
        """What the inner folds choose among, the simplest first."""
        raise NotImplementedError

    def _patience(self, settings: list[Any]) -> int:
        """How many settings past the best one are tried before a clearly worse one ends the search."""
        return len(settings)

    def _fit_each(self, X: np.ndarray, y: np.ndarray, settings: list[Any], seed: int) -> Iterator[Any]:
        """For each setting, an object with `predict_proba`."""
        raise NotImplementedError

    def _keep(self, fitted: Any, setting: Any, columns: np.ndarray) -> None:
        """Sets the fitted attributes, `selected_` among them."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps each patient's samples on one side of the inner folds."""
        X, y = self._validated(X, y)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        self._check_shared_settings()
        seed = int(check_random_state(self.random_state).randint(2**31))
        wanted = self._wanted_counts(np.bincount(y))

        rows = self._training_rows(X, y, wanted, seed)
        with one_blas_thread():
            with stage("inner folds"):
                self.top_k_, setting = self._choose(X, y, groups, wanted, self._settings(rows.X, rows.y), seed)
            (columns,) = _select(rows, [self.top_k_])
            (fitted,) = self._fit_each(rows.X[:, columns], rows.y, [setting], seed)
        self.scaler_ = rows.scaler
        self._keep(fitted, setting, columns)
        return self

    def _training_rows(self, X: np.ndarray, y: np.ndarray, wanted: np.ndarray, seed: int) -> TrainingRows:
        random = np.random.RandomState(seed)
        scaler = Standardiser().fit(X)
        X, y = oversample(scaler.apply(X), y, wanted, random)
        return TrainingRows(scaler, add_noise(X, self.noise, self.noise_share, random) if self.noise else X, y)

    def _choose(
        self, X: np.ndarray, y: np.ndarray, groups: Any, wanted: np.ndarray, settings: list[Any], seed: int
    ) -> tuple[int | None, Any]:
        """The size and setting of least held-out log loss; the middle ones if no row can be held out."""
        sizes = self._sizes(X.shape[1])
        splits = inner_splits(y, self.cv, groups, seed) if len(sizes) * len(settings) > 1 else []
        if not splits:
            return sizes[len(sizes) // 2], settings[len(settings) // 2]

        growth, folds = wanted / np.bincount(y), []
        for train, test in splits:
            rows = self._training_rows(X[train], y[train], np.rint(wanted * len(train) / len(y)) * (growth > 1), seed)
            folds.append(InnerFold(rows, _select(rows, sizes), rows.scaler.apply(X[test]), y[test], growth[y[test]]))
        losses = np.full((len(sizes), len(settings)), np.inf)
        for size, found in enumerate(losses):
            paths = [self._held_out_losses(fold, fold.selections[size], settings, seed) for fold in folds]
            for step, loss in enumerate(map(sum, zip(*paths, strict=True))):
                found[step] = loss
                if step - found.argmin() >= self._patience(settings) and loss > CLEARLY_WORSE * found.min():
                    break
        best_size, best_setting = np.unravel_index(losses.argmin(), losses.shape)
        return sizes[best_size], settings[best_setting]

    def _held_out_losses(self, fold: InnerFold, columns: np.ndarray, settings: list[Any], seed: int) -> Iterator[float]:
        unseen = fold.X[:, columns]
        for fitted in self._fit_each(fold.rows.X[:, columns], fold.rows.y, settings, seed):
            right = fitted.predict_proba(unseen)[np.arange(len(unseen)), fold.y]
            yield -fold.weights @ np.log(np.maximum(right, 1e-15))

    def _sizes(self, n_columns: int) -> list[int | None]:
        """The values of k to try; None stands for every column."""
        if self.top_k is None:
            return [None]
        sizes = AUTO_TOP_K if isinstance(self.top_k, str) and self.top_k == "auto" else np.ravel(self.top_k).tolist()
        if not sizes or not all(type(size) is int and size > 0 for size in sizes):
            raise ValueError(f"top_k must be None, 'auto', or one or more positive integers, not {self.top_k!r}.")
        return list(dict.fromkeys(size if size < n_columns else None for size in sorted(sizes)))

    def _wanted_counts(self, counts: np.ndarray) -> np.ndarray:
        """Each class's number of rows after SMOTE."""
        labels = self.classes_.tolist()
        if not isinstance(self.smote, Mapping):
            wanted = np.full_like(counts, counts.max()) if self.smote else counts
        elif unknown := [label for label in self.smote if label not in labels]:
            raise ValueError(f"smote names the class {unknown[0]!r}, and the classes are {labels}.")
        else:
            wanted = np.array([self.smote.get(label, count) for label, count in zip(labels, counts, strict=True)])
        for label, count, target in zip(labels, counts, wanted, strict=True):
            if target < count:
                raise ValueError(f"SMOTE only adds rows, and the class {label!r} has {count}, more than {target}.")
            if count == 1 < target:
                raise ValueError(f"SMOTE needs two samples of each class, and {label!r} has one. Merge or drop it.")
        return wanted

    def _check_shared_settings(self) -> None:
        if len(self.classes_) < 2:
            raise ValueError(f"Two classes are needed, and y has 1 class: {self.classes_.tolist()}.")
        if not (isinstance(self.noise, Real) and 0 <= self.noise < np.inf):
            raise ValueError(f"noise is a standard deviation, 0 or more, not {self.noise!r}.")
        check_scalar(self.noise_share, "noise_share", Real, min_val=0, max_val=1)
        check_scalar(self.cv, "cv", Integral, min_val=2)


def _select(rows: TrainingRows, sizes: list[int | None]) -> list[np.ndarray]:
    limited = [size for size in sizes if size is not None]
    chosen = top_k_by_lasso(rows.X, rows.y, limited) if limited else []
    everything = np.arange(rows.X.shape[1])
    # No column enters the path if none varies with the labels. Any one then serves, for the intercept's sake.
    return [columns if len(columns) else everything[:1] for columns in chosen] + [everything] * (None in sizes)
