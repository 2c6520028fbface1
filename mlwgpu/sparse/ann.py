"""The study's small neural network."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.utils.validation import check_is_fitted

from mlwgpu.saving import Saveable
from mlwgpu.sparse.training import TrainedInSteps
from mlwgpu.study.network import DenseNetwork


class ANNClassifier(TrainedInSteps, ClassifierMixin, BaseEstimator, Saveable):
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

    def __init__(
        self,
        hidden: Sequence[int] = (100,),
        *,
        epochs: int = 200,
        smote: bool | Mapping[Any, int] = False,
        noise: float = 0.0,
        noise_share: float = 0.4,
        top_k: Any = "auto",
        cv: int = 3,
        random_state: Any = None,
    ) -> None:
        self.hidden, self.epochs = hidden, epochs
        self._store_shared(smote, noise, noise_share, top_k, cv, random_state)

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.network_.predict_proba(self.scaler_.transform(self._validated(X, reset=False))[:, self.selected_])

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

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
