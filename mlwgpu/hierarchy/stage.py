"""What one fork of the tree does with descriptors: scale, select, embed, classify."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mlwgpu.hierarchy.classifier import class_vectors, or_our_forest, seeded_copy
from mlwgpu.hierarchy.selection import InformationGainSelector
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable
from mlwgpu.study.base import AcceptsMissing, ProbabilisticClassifier, groups_if_taken
from mlwgpu.study.linear import column_medians, impute


class RangeScaler(AcceptsMissing, OneToOneFeatureMixin, TransformerMixin, BaseEstimator, Saveable):
    """Fills missing values with the training median, then takes (x - min) / (max - min), held within 0 to 1.

    Some descriptors span thirty orders of magnitude, so one new molecule beyond the range would swamp a network.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._validated(X)
        self.median_ = column_medians(X)
        filled = impute(X, self.median_)
        self.min_, self.max_ = filled.min(axis=0), filled.max(axis=0)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        held = np.clip(impute(self._validated(X, reset=False), self.median_), self.min_, self.max_)
        return (held - self.min_) / np.where(self.max_ > self.min_, self.max_ - self.min_, 1)

    def _check_state(self) -> None:
        if hasattr(self, "min_") and not self.median_.shape == self.min_.shape == self.max_.shape == (
            self.n_features_in_,
        ):
            raise ValueError("A scaler's arrays do not match its columns.")


@dataclass(eq=False, repr=False)
class StageClassifier(AcceptsMissing, ProbabilisticClassifier):
    """Min-max scaling, selection by information gain, an optional embedding, then `classifier`.

    Parameters
    ----------
    classifier : any scikit-learn classifier; by default our random forest.
    embedding : a transformer such as `PCAEmbedding` or `TSNEEmbedding`, or None.
    max_features : the most columns to keep; None keeps all that gain anything.
    n_jobs : threads for the information gain.
    random_state : if given, seeds the classifier and the embedding in place of their own seeds.
    """

    classifier: Any = None
    embedding: Any = None
    _: KW_ONLY
    max_features: int | None = None
    n_jobs: int | None = -1
    random_state: Any = None

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = self._validated(X, y)
        random = None if self.random_state is None else check_random_state(self.random_state)
        with stage("information gain"):
            self.scaler_ = RangeScaler().set_output(transform="default")
            self.selector_ = InformationGainSelector(self.max_features, n_jobs=self.n_jobs)
            rows = self.selector_.set_output(transform="default").fit_transform(self.scaler_.fit_transform(X), y)
        self.embedding_ = None if self.embedding is None else seeded_copy(self.embedding, random)
        if self.embedding_ is not None:
            with stage("embedding"):
                rows = self.embedding_.fit_transform(rows, y)
        self.classifier_ = seeded_copy(or_our_forest(self.classifier), random)
        with stage("classifier"):
            self.classifier_.fit(rows, y, **groups_if_taken(self.classifier_, groups))
        self.classes_ = np.unique(y)
        return self

    def selected_columns(self, X: Any) -> np.ndarray:
        """The scaled columns that the stage kept."""
        check_is_fitted(self)
        return self.selector_.transform(self.scaler_.transform(self._validated(X, reset=False)))

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self.selected_columns(X)
        return class_vectors(self.classifier_, rows if self.embedding_ is None else self.embedding_.transform(rows))
