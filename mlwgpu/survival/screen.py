"""Which image features go with survival: log-rank tests, correlation pruning, then one Cox model."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import false_discovery_control
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from mlwgpu.io.log import examples
from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing
from mlwgpu.study.linear import column_medians, impute
from mlwgpu.survival.cox import COX_COLUMNS, CoxDivergedError, cox_regression
from mlwgpu.survival.curves import two_group_log_rank_p
from mlwgpu.survival.network import standardize
from mlwgpu.survival.outcomes import check_outcome
from mlwgpu.survival.state import check_masks

EVENTS_PER_COVARIATE = 10
MAX_COVARIATES = 50
PROPORTIONAL_P = 0.05


def _median_split_p(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    medians = column_medians(values)
    high = np.where(medians < np.fmax.reduce(values, axis=0), values > medians, values >= medians)
    return two_group_log_rank_p(y, high, ~np.isnan(values))


def _prune(X: np.ndarray, most: float) -> np.ndarray:
    """Going through the columns in order, those that correlate with none kept before."""
    Z = standardize(X)
    kept: list[int] = []
    for column in range(Z.shape[1]):
        if (np.abs(Z[:, column] @ Z[:, kept]) / len(Z) <= most + 1e-12).all():
            kept.append(column)
    return np.array(kept, dtype=np.intp)


def _largest_cox_model(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """The Cox model of as many of the first columns as the events can determine."""
    size = min(X.shape[1], y["event"].sum() - 1, MAX_COVARIATES)
    while size:
        try:
            return cox_regression(X[:, :size], y)
        except CoxDivergedError:
            size = size * 3 // 4
    return pd.DataFrame(columns=COX_COLUMNS, dtype=float)


@dataclass(eq=False, repr=False)
class ImageScreen(AcceptsMissing, SelectorMixin, BaseEstimator, Saveable):
    """Keeps the features that split survival, are not redundant, and stay significant side by side.

    The thresholds apply to uncorrected p-values, as published. A feature that most patients lack is not tested.
    Other gaps are left out of the log-rank test, and take the median in the later steps.

    Parameters
    ----------
    log_rank_p : keep features whose split at the median has a lower p-value.
    max_correlation : of two features with a higher |r|, drop the one with the larger p-value.
    cox_p : keep features with a lower p-value in one Cox model of all that remain.

    Attributes
    ----------
    table_ : a row for each feature that passed the log-rank test, strongest first, with its later results.
    selected_ : the columns that passed every step, strongest first.
    counts_ : the features left after each step.
    notes_ : what `fit` warned of.
    """

    log_rank_p: float = 0.01
    max_correlation: float = 0.8
    cox_p: float = 0.05

    def fit(self, X: ArrayLike, y: Any) -> Self:
        for note in self._screen(X, y).notes_:
            warnings.warn(note, stacklevel=2)
        return self

    def _screen(self, X: ArrayLike, y: Any) -> Self:
        """`fit` without the warnings, for a caller that reports `notes_` itself."""
        for name, value in self.get_params().items():
            check_scalar(value, name, Real, min_val=0, max_val=1)
        values = self._validated(X)
        y = check_outcome(y, len(values))
        self.names_ = [str(name) for name in getattr(X, "columns", (f"x{i}" for i in range(values.shape[1])))]
        self.counts_ = {"Image features": values.shape[1]}
        self.notes_: list[str] = []
        self.columns_: dict[str, np.ndarray] = {}

        passed = self._test_each(values, y)
        filled = impute(values, column_medians(values))
        distinct = passed[_prune(filled[:, passed], self.max_correlation)]
        self._count(f"Correlation pruning, |r| ≤ {self.max_correlation:g}", len(distinct))
        self.selected_ = self._test_together(filled, y, distinct)
        self.support_ = np.isin(np.arange(values.shape[1]), self.selected_)
        self.columns_ |= {"distinct": np.isin(passed, distinct), "selected": self.support_[passed]}
        return self

    def _count(self, step: str, left: int) -> None:
        before = list(self.counts_.values())[-1]
        if before and not left:
            self.notes_.append(f'The image screen left nothing at the step "{step}", which {before} features entered.')
        self.counts_[step] = int(left)

    def _test_each(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
        usable = np.flatnonzero(varies & (np.isnan(values).mean(axis=0) <= 0.5))
        self._count("Varying, and present in half of the patients", len(usable))
        p = _median_split_p(values[:, usable], y)
        best = np.argsort(p, kind="stable")[: (p < self.log_rank_p).sum()]
        self._count(f"Log-rank test, p < {self.log_rank_p:g}", len(best))
        self.passed_ = usable[best]
        self.columns_ |= {"log_rank_p": p[best], "adjusted_p": false_discovery_control(p)[best] if len(best) else p[:0]}
        return self.passed_

    def _test_together(self, filled: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        cox, n_events = _largest_cox_model(filled[:, candidates], y), y["event"].sum()
        cox.index = pd.Index(candidates[: len(cox)])
        if len(cox) < len(candidates):
            self.notes_.append(
                f"{len(candidates)} image features are too many for one Cox model of {n_events} events, "
                f"so it has the {len(cox)} with the lowest log-rank p-values."
            )
        if n_events < EVENTS_PER_COVARIATE * len(cox):
            self.notes_.append(
                f"The Cox model of the image features has {n_events} events for {len(cox)} covariates. With fewer "
                f"than {EVENTS_PER_COVARIATE} for each, its hazard ratios and p-values are fragile."
            )
        if drifting := [self.names_[column] for column in cox.index[cox["proportional_p"] < PROPORTIONAL_P]]:
            self.notes_.append(f"Hazards are not proportional (p < {PROPORTIONAL_P}) for {examples(drifting)}.")
        selected = cox.index[cox["p"] < self.cox_p].to_numpy(np.intp)
        self._count(f"Cox model, p < {self.cox_p:g}", len(selected))
        self.columns_ |= {name: column.to_numpy() for name, column in cox.reindex(self.passed_).items()}
        return selected

    @property
    def table_(self) -> pd.DataFrame:
        names = pd.Index([self.names_[column] for column in self.passed_], name="feature")
        return pd.DataFrame(self.columns_, index=names).rename(columns={"p": "cox_p"})

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def _check_state(self) -> None:
        if hasattr(self, "support_"):
            check_masks(self, self.n_features_in_, "support_")
