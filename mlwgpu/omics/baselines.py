"""The papers' baselines, fitted on the same folds and selected columns as the deep forest."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from mlwgpu.forest import RandomForestClassifier
from mlwgpu.study.linear import RidgeLogisticClassifier, Standardiser

BASELINES = ("svm", "knn", "logistic_regression", "random_forest")


class _MarginVotes(OneVsRestClassifier):
    """Probabilities that rank as the margins do. Platt's fit would be misled by a selection made on the same rows."""

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        margins = self.decision_function(X)
        return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else 2 * margins, axis=1)


def baselines(fewest_samples: int, **forest_options: Any) -> dict[str, Any]:
    """Each at scikit-learn's usual settings."""
    estimators = (
        make_pipeline(Standardiser(), _MarginVotes(SVC())),
        make_pipeline(Standardiser(), KNeighborsClassifier(min(5, fewest_samples))),
        RidgeLogisticClassifier(C=1.0),
        RandomForestClassifier(**forest_options),
    )
    return dict(zip(BASELINES, estimators, strict=True))
