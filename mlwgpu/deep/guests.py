"""Users' own scikit-learn estimators, as voters, in a cascade's layers or as its final predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from mlwgpu.device import Array, to_host
from mlwgpu.forest.importance import as_shares
from mlwgpu.forest.outcome import Outcome
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable


def _fit_keyword(estimator: Any, name: str) -> str | None:
    """How the estimator's `fit` takes `name`, if it does. A pipeline hands it to its last step."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        keyword = _fit_keyword(last, name)
        return keyword and f"{step}__{keyword}"
    return name if has_fit_parameter(estimator, name) else None


def check_guest(name: str, estimator: Any, outcome: Outcome) -> Any:
    needed = "predict" if outcome.labels is None else "predict_proba"
    if isinstance(estimator, type) or not hasattr(estimator, "fit") or not hasattr(estimator, needed):
        raise ValueError(f"{name} takes scikit-learn estimators that have {needed}, and {estimator!r} is not one.")
    weights = outcome.weights
    if weights is not None and np.ptp(weights[outcome.counted]) > 0 and not _fit_keyword(estimator, "sample_weight"):
        raise ValueError(
            f"{estimator!r} in {name} takes no sample_weight, so it would ignore the sample or class weights."
        )
    return estimator


def _fit_clone(estimator: Any, X: Any, outcome: Outcome, rows: Array, seed: int) -> Any:
    fitted = clone(estimator)
    unseeded = (name for name, value in fitted.get_params().items() if name.endswith("random_state") and value is None)
    fitted.set_params(**dict.fromkeys(unseeded, seed % 2**31))
    given = {"sample_weight": outcome.weights, "groups": outcome.groups}
    keywords = {name: _fit_keyword(fitted, name) for name, values in given.items() if values is not None}
    extras = {keyword: given[name][rows] for name, keyword in keywords.items() if keyword}
    return fitted.fit(_safe_indexing(X, rows), outcome.y[rows], **extras)


@dataclass(eq=False)
class Guest(Saveable):
    estimator: Any
    classes: Array  # None in regression
    centre: Array

    @classmethod
    def fit(cls, estimator: Any, X: Any, outcome: Outcome, seed: int, rows: Array = None) -> "Guest":
        rows = outcome.counted_samples if rows is None else rows
        with stage(type(estimator).__name__):
            return cls(_fit_clone(estimator, X, outcome, rows, seed), outcome.classes, outcome.centre)

    def predict(self, X: Any) -> Array:
        """Like a forest's: class shares in the order of all the classes, or targets less their centre."""
        if self.classes is None:
            predicted = self.estimator.predict(X)
            return np.asarray(predicted, np.float64).reshape(len(predicted), -1) - self.centre
        proba = self.estimator.predict_proba(X)
        vectors = np.zeros((len(proba), len(self.classes)))
        vectors[:, np.searchsorted(self.classes, self.estimator.classes_)] = proba
        return vectors

    def importances(self, n_columns: int) -> Array:
        """All zero if the estimator does not say."""
        found = getattr(self.estimator, "feature_importances_", None)
        if found is None:
            found = np.abs(np.atleast_2d(getattr(self.estimator, "coef_", 0))).sum(axis=0)
        return as_shares(found) if len(found) == n_columns else np.zeros(n_columns)


def held_out_vectors(estimator: Any, X: Any, outcome: Outcome, seed: int) -> Array:
    """On the folds that the trees use."""
    vectors = np.zeros((len(outcome), outcome.n_outputs))
    for fold in np.unique(outcome.folds):
        train, test = outcome.samples_outside(fold), np.flatnonzero(outcome.folds == fold)
        seen = None if outcome.labels is None else np.unique(to_host(outcome.labels)[train])
        if seen is not None and len(seen) == 1:  # which most classifiers refuse
            vectors[test, seen[0]] = 1
        else:
            vectors[test] = Guest.fit(estimator, X, outcome, seed, train).predict(_safe_indexing(X, test))
    return vectors
