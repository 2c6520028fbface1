"""What the studies' estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import has_fit_parameter, validate_data
from threadpoolctl import threadpool_limits

from mlwgpu.saving import Saveable


class AcceptsMissing:
    """For estimators that take NaN. List it before scikit-learn's base classes."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, *arrays: ArrayLike, **options: Any) -> Any:
        return validate_data(self, *arrays, **{"dtype": np.float64, "ensure_all_finite": "allow-nan", **options})


class ProbabilisticClassifier(ClassifierMixin, BaseEstimator, Saveable):
    """Predicts the likeliest class of a subclass's `predict_proba`."""

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)  # first, so that an unfitted model says so
        return self.classes_[best]


def one_blas_thread() -> threadpool_limits:
    """For many products of small matrices, where NumPy's, SciPy's and our own threads would only fight each other."""
    return threadpool_limits(1, "blas")


def groups_if_taken(estimator: Any, groups: Any) -> dict[str, Any]:
    """The keyword for `fit`, if there are groups and the estimator has inner folds to keep them together in."""
    return {"groups": groups} if groups is not None and has_fit_parameter(estimator, "groups") else {}
