"""One modality's model. Every weight comes from inner folds that repeat the selection.

After a lasso on the same rows, a model's own held-out vectors are not held out: on shuffled labels they look accurate.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from mlwgpu.deep import MLWGCForestClassifier
from mlwgpu.deep.vote import fit_vote
from mlwgpu.omics.selection import MOST_MISSING, LassoSelector, check_columns
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable
from mlwgpu.study.base import groups_if_taken
from mlwgpu.study.folds import inner_splits
from mlwgpu.study.linear import impute

INNER_TREES = 50


class Samples(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # class numbers
    groups: np.ndarray
    rows: np.ndarray  # their positions among the samples of all modalities

    def take(self, rows: np.ndarray) -> "Samples":
        return self if len(rows) == len(self.y) else Samples(*(values[rows] for values in self))


@dataclass(frozen=True)
class Training:
    """A training set after selection, and its inner (train, test) pairs, each after a selection of its own."""

    selector: LassoSelector
    whole: Samples
    inner: list[tuple[Samples, Samples]]
    seed: int

    @property
    def held_out_y(self) -> np.ndarray:
        return np.concatenate([test.y for _, test in self.inner])

    @property
    def held_out_rows(self) -> np.ndarray:
        return np.concatenate([test.rows for _, test in self.inner])


def usable_parts(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows and the columns to keep. An empty row lacks the modality, and counts against no column."""
    present = ~np.isnan(X)
    columns = present.sum(axis=0) >= (1 - MOST_MISSING) * max(1, present.any(axis=1).sum())
    present &= columns
    return present.sum(axis=1) >= (1 - MOST_MISSING) * max(1, columns.sum()), columns


def select(name: str, samples: Samples, selector: LassoSelector, n_inner_folds: int, seed: int) -> Training:
    samples = samples.take(np.flatnonzero(usable_parts(samples.X)[0]))
    splits = inner_splits(samples.y, n_inner_folds, samples.groups, seed) if len(np.unique(samples.y)) > 1 else []
    if not splits:
        raise ValueError(
            f"Modality {name!r} has {len(samples.y)} usable training samples in {len(np.unique(samples.y))} classes. "
            "It needs at least 2 classes, and a class with 2 independent samples."
        )

    def reduced(part: Samples, fitted: LassoSelector) -> Samples:
        return part._replace(X=impute(part.X[:, fitted.columns_], fitted.medians_))

    with stage("selection"):
        inner = []
        for train, test in splits:
            part = samples.take(train)
            fitted = clone(selector).fit(part.X, part.y, part.groups)
            inner.append((reduced(part, fitted), reduced(samples.take(test), fitted)))
        fitted = clone(selector).fit(samples.X, samples.y, samples.groups)
    return Training(fitted, reduced(samples, fitted), inner, seed)


def fit_clone(estimator: Any, samples: Samples, seed: int) -> Any:
    """Whatever has no seed of its own gets the study's."""
    unseeded = (
        name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
    )
    seeded = clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
    shared_groups = len(np.unique(samples.groups)) < len(samples.y)
    return seeded.fit(samples.X, samples.y, **groups_if_taken(estimator, samples.groups if shared_groups else None))


def _voter_proba(forest: MLWGCForestClassifier, train: Samples, X: np.ndarray, seed: int) -> np.ndarray:
    """With few trees. Extra voters are fitted apart, since inside the forest each would also be fitted on its folds."""
    small = clone(forest).set_params(
        n_trees=min(forest.n_trees, INNER_TREES),
        n_cascade_trees=min(forest.n_cascade_trees or forest.n_trees, INNER_TREES),
        extra_voters=(),
    )
    voters = (voter[1] if isinstance(voter, tuple | list) else voter for voter in forest.extra_voters)
    extra = (fit_clone(voter, train, seed).predict_proba(X) for voter in voters)
    return np.stack([*fit_clone(small, train, seed).voter_proba(X), *extra])


class ModalityModel(Saveable):
    """A fitted estimator with the columns that it reads.

    Attributes
    ----------
    estimator_ : fitted on the selected, imputed columns, with class numbers as labels.
    columns_, medians_ : the positions of those columns, and their training medians.
    lowest_, highest_ : their ranges in training.
    accuracy_ : over the inner folds; 1 until `weigh` has run them.
    voter_accuracies_ : the same for each voter of a deep forest; otherwise empty.
    """

    def __init__(self, estimator: Any, training: Training, n_classes: int) -> None:
        self.n_classes_, self.n_columns_ = n_classes, training.selector.n_features_in_
        self.columns_, self.medians_ = training.selector.columns_, training.selector.medians_
        self.lowest_, self.highest_ = training.whole.X.min(axis=0), training.whole.X.max(axis=0)
        self.accuracy_, self.voter_accuracies_ = 1.0, np.empty(0)
        with stage("model"):
            self.estimator_ = fit_clone(estimator, training.whole, training.seed)

    def weigh(self, estimator: Any, training: Training, n_samples: int) -> np.ndarray:
        """Runs the inner folds. Returns the held-out vectors of all samples, with NaN for those not held out."""
        y = np.searchsorted(self.estimator_.classes_, training.held_out_y)
        with stage("inner folds"):
            if isinstance(estimator, MLWGCForestClassifier):
                held_out = self._refit_vote(estimator, training, y)
            else:
                held_out = np.concatenate(
                    [fit_clone(estimator, a, training.seed).predict_proba(b.X) for a, b in training.inner]
                )
        self.accuracy_ = float(np.mean(held_out.argmax(axis=1) == y))
        return self._spread(held_out, training.held_out_rows, n_samples)

    def _spread(self, vectors: np.ndarray, rows: np.ndarray, n_samples: int) -> np.ndarray:
        """Over all the study's classes, of which this modality may lack some, and with NaN in the other rows."""
        proba = np.full((n_samples, self.n_classes_), np.nan)
        proba[rows] = 0
        proba[np.ix_(rows, self.estimator_.classes_)] = vectors
        return proba

    def _refit_vote(self, forest: MLWGCForestClassifier, training: Training, y: np.ndarray) -> np.ndarray:
        # The inner forests stand for the fitted one, so they keep what it chose from more samples.
        chosen = {"n_folds": self.estimator_.n_folds_, "min_samples_split": self.estimator_.min_samples_split_}
        forest = clone(forest).set_params(**chosen)
        vectors = np.concatenate(
            [_voter_proba(forest, train, test.X, training.seed) for train, test in training.inner], axis=1
        )
        self.voter_accuracies_ = np.mean(vectors.argmax(axis=2) == y, axis=1)
        if forest.voting == "weighted":
            self.estimator_.vote_ = fit_vote(list(vectors), y)
        return self.estimator_.vote_.combine(vectors)

    def proba(self, selected: np.ndarray, predict: Any = None) -> np.ndarray:
        """Probabilities of all the study's classes from the selected columns; NaN for a row over half missing."""
        rows = np.flatnonzero(np.isnan(selected).mean(axis=1) <= MOST_MISSING)
        if not len(rows):
            return np.full((len(selected), self.n_classes_), np.nan)
        known = (predict or self.estimator_.predict_proba)(impute(selected[rows], self.medians_))
        return self._spread(known, rows, len(selected))

    def _chosen(self, by_column: np.ndarray) -> np.ndarray:
        return by_column[getattr(self.estimator_, "selected_", slice(None))]

    @property
    def used_columns(self) -> np.ndarray:
        return self._chosen(self.columns_)

    def used(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the columns that the estimator uses, and their importances."""
        return self.used_columns, self._chosen(np.asarray(self.estimator_.feature_importances_))

    def _check_state(self) -> None:
        check_columns(self.columns_, self.medians_, self.n_columns_)
        if not self.lowest_.shape == self.highest_.shape == self.columns_.shape:
            raise ValueError("A modality's ranges do not match its columns.")
        if not np.isin(self.estimator_.classes_, np.arange(self.n_classes_)).all():
            raise ValueError("A modality's classes do not match the model's.")
