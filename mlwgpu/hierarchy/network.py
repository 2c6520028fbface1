"""The paper's dropout network, trained with torch and kept as arrays."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mlwgpu import device as devices
from mlwgpu.extras import require
from mlwgpu.progress import progress_bar
from mlwgpu.study.base import ProbabilisticClassifier
from mlwgpu.study.network import DenseNetwork

LAST_DECAY_STEP = 10_000


def learning_rate_at(step: int, initial: float, decay: float) -> float:
    return initial * decay ** min(step, LAST_DECAY_STEP)


@dataclass(eq=False, repr=False)
class DropoutNetworkClassifier(ProbabilisticClassifier):
    """ReLU layers with dropout, trained by Adam on the cross-entropy of full batches.

    Parameters
    ----------
    hidden : the widths of the hidden layers.
    dropout : the share of hidden units that each training step silences.
    learning_rate, decay : step s uses `learning_rate * decay ** min(s, 10000)`.
    epochs : the number of steps.
    device : "auto" trains on a GPU if torch sees one. Predictions use NumPy, and need no torch.
    """

    hidden: Sequence[int] = (300, 400, 300)
    _: KW_ONLY
    dropout: float = 0.5
    learning_rate: float = 0.01
    decay: float = 0.999
    epochs: int = 500
    device: str = "auto"
    random_state: Any = None
    verbose: bool = False

    def fit(self, X: Any, y: Any) -> Self:
        self._check_settings()
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)

        # Adam's steps do not depend on the inputs' scale, so the rate suits one scale only. One factor for all
        # columns keeps their proportions, and both it and the centre are folded into the first layer afterwards.
        centre = X.mean(axis=0)
        scale = np.sqrt(X.var(axis=0).sum()) or 1.0
        weights, biases, self.loss_curve_ = self._train((X - centre) / scale, targets)
        weights[0] = weights[0] / scale
        biases[0] = biases[0] - centre @ weights[0]
        self.network_ = DenseNetwork(weights, biases)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.network_.predict_proba(validate_data(self, X, reset=False))

    def _train(self, X: np.ndarray, y: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        torch = require("torch", "hierarchy")
        place = torch_device(self.device)
        generator = torch.Generator(place).manual_seed(int(check_random_state(self.random_state).randint(2**31)))
        weights, biases = _initial_layers(torch, [X.shape[1], *self.hidden, len(self.classes_)], generator)
        inputs, targets = torch.tensor(X, dtype=torch.float32, device=place), torch.tensor(y, device=place)
        optimiser = torch.optim.Adam([*weights, *biases])
        losses = torch.empty(self.epochs, device=place)
        with progress_bar("Network", self.epochs, show=self.verbose) as advance, torch.enable_grad():
            for step in range(self.epochs):
                optimiser.param_groups[0]["lr"] = learning_rate_at(step, self.learning_rate, self.decay)
                optimiser.zero_grad()
                logits = _forward(torch, inputs, weights, biases, self.dropout, generator)
                loss = torch.nn.functional.cross_entropy(logits, targets)
                loss.backward()
                optimiser.step()
                losses[step] = loss.detach()
                advance(1)
        if not torch.isfinite(losses).all():
            raise ValueError(f"The network diverged. Use a learning_rate below {self.learning_rate}.")
        return [_to_numpy(layer) for layer in weights], [_to_numpy(bias) for bias in biases], _to_numpy(losses)

    def _check_settings(self) -> None:
        for width in self.hidden:
            check_scalar(width, "hidden", Integral, min_val=1)
        check_scalar(self.dropout, "dropout", Real, min_val=0, max_val=1, include_boundaries="left")
        check_scalar(self.learning_rate, "learning_rate", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.decay, "decay", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.epochs, "epochs", Integral, min_val=1)

    def _check_state(self) -> None:
        if hasattr(self, "network_") and self.network_.shape != (self.n_features_in_, len(self.classes_)):
            raise ValueError("The network does not fit its columns and classes.")


def torch_device(name: str) -> str:
    """As `mlwgpu.device` chooses, except that torch brings its own CUDA and needs no CuPy."""
    name = devices.REQUESTED if name == "auto" else name
    if name not in devices.NAMES:
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {name!r}.")
    if name != "cpu" and require("torch", "hierarchy").cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise RuntimeError("CUDA was asked for, but torch sees no GPU. Install a CUDA build of torch, or use the CPU.")
    return "cpu"


def _initial_layers(torch: Any, widths: list[int], generator: Any) -> tuple[list[Any], list[Any]]:
    """Drawn from our own generator, so that a fit neither reads nor moves torch's global one."""
    weights = [torch.empty(shape, dtype=torch.float32, device=generator.device) for shape in pairwise(widths)]
    for layer in weights:
        torch.nn.init.xavier_uniform_(layer, generator=generator).requires_grad_()
    return weights, [layer.new_zeros(layer.shape[1], requires_grad=True) for layer in weights]


def _forward(torch: Any, signal: Any, weights: list[Any], biases: list[Any], dropout: float, generator: Any) -> Any:
    for layer, bias in zip(weights[:-1], biases[:-1], strict=True):
        signal = torch.addmm(bias, signal, layer).relu_()
        if dropout:
            kept = torch.empty_like(signal).uniform_(generator=generator).ge_(dropout)
            signal = signal * kept.div_(1 - dropout)
    return torch.addmm(biases[-1], signal, weights[-1])


def _to_numpy(tensor: Any) -> np.ndarray:
    return tensor.detach().cpu().numpy()
