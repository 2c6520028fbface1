"""The study's small neural network."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.utils.validation import check_is_fitted

from mlwgpu.sparse.training import TrainedInSteps
from mlwgpu.study.base import ProbabilisticClassifier
from mlwgpu.study.network import DenseNetwork


@dataclass(eq=False, repr=False)
class ANNClassifier(TrainedInSteps, ProbabilisticClassifier):
    """scikit-learn's `MLPClassifier` on the top k standardised columns, kept as arrays.

    Parameters
    ----------
    hidden : the widths of the ReLU layers.
    epochs : the most passes over the training rows.
    smote, noise, noise_share, top_k, cv : as in `PenalisedLogistic`.

    Attributes
    ----------
    top_k_ : the chosen k.
    selected_ : the numbers of the columns in use, by the size of their first-layer weights.
    """

    hidden: Sequence[int] = (100,)
    _: KW_ONLY
    epochs: int = 200

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.network_.predict_proba(self.scaler_.apply(self._validated(X, reset=False))[:, self.selected_])

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the first layer's absolute weights: a rough guide only."""
        size = np.zeros(self.n_features_in_)
        size[self.selected_] = np.abs(self.network_.weights[0]).sum(axis=1)
        return size / (size.sum() or 1.0)

    def _settings(self, X: np.ndarray, y: np.ndarray) -> list[None]:
        return [None]

    def _fit_each(self, X: np.ndarray, y: np.ndarray, settings: list[None], seed: int) -> Iterator[DenseNetwork]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # `epochs` is the stopping rule
            trained = MLPClassifier(self.hidden, max_iter=self.epochs, random_state=seed).fit(X, y)
        weights, biases = trained.coefs_, trained.intercepts_
        if len(self.classes_) == 2:  # one logistic output is a softmax against zero
            weights[-1], biases[-1] = np.pad(weights[-1], [(0, 0), (1, 0)]), np.pad(biases[-1], (1, 0))
        yield DenseNetwork(weights, biases)

    def _keep(self, fitted: DenseNetwork, setting: None, columns: np.ndarray) -> None:
        order = np.argsort(-np.abs(fitted.weights[0]).sum(axis=1), kind="stable")
        self.selected_ = columns[order]
        self.network_ = DenseNetwork([fitted.weights[0][order], *fitted.weights[1:]], fitted.biases)

    def _check_state(self) -> None:
        if hasattr(self, "network_") and not (
            self.network_.shape == (len(self.selected_), len(self.classes_))
            and np.isin(self.selected_, range(self.n_features_in_)).all()
        ):
            raise ValueError("The network does not fit its columns and classes.")
