"""A trained feed-forward network as plain arrays, so that predicting needs no training library."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.utils import gen_batches

from mlwgpu.saving import Saveable

ROWS_PER_BATCH = 8192


@dataclass(eq=False)
class DenseNetwork(Saveable):
    """ReLU layers, then a softmax. Each layer's weights are (inputs, outputs)."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs and of classes."""
        return self.weights[0].shape[0], self.weights[-1].shape[1]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.vstack([softmax(self._logits(X[rows]), axis=1) for rows in gen_batches(len(X), ROWS_PER_BATCH)])

    def _logits(self, X: np.ndarray) -> np.ndarray:
        signal = X.astype(np.float64)
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            signal = np.maximum(signal @ weights + bias, 0)
        return signal @ self.weights[-1] + self.biases[-1]

    def _check_state(self) -> None:
        if not self.weights or len(self.weights) != len(self.biases):
            raise ValueError("A network needs at least one layer, and one bias for each.")
        width = self.shape[0]
        for weights, bias in zip(self.weights, self.biases, strict=True):
            if bias.ndim != 1 or weights.shape != (width, len(bias)):
                raise ValueError("The network's layers do not fit together.")
            if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
                raise ValueError("The network's weights are not all finite.")
            width = len(bias)
