"""Sparse logistic models and a small network, with SMOTE, noise and selection inside `fit`."""

from typing import Any

from mlwgpu.sparse.ann import ANNClassifier
from mlwgpu.sparse.logistic import (
    ElasticNetClassifier,
    HLRClassifier,
    LassoClassifier,
    LogisticClassifier,
    RidgeClassifier,
)
from mlwgpu.sparse.selection import top_k_by_lasso

_MODELS = {
    "hlr": HLRClassifier,
    "lasso": LassoClassifier,
    "elastic_net": ElasticNetClassifier,
    "ridge": RidgeClassifier,
    "logistic": LogisticClassifier,
    "ann": ANNClassifier,
}
MODEL_NAMES = tuple(_MODELS)

__all__ = [
    "MODEL_NAMES",
    "ANNClassifier",
    "ElasticNetClassifier",
    "HLRClassifier",
    "LassoClassifier",
    "LogisticClassifier",
    "RidgeClassifier",
    "make_model",
    "top_k_by_lasso",
]


def make_model(
    name: str, *, smote: bool = False, noise: float = 0.0, top_k: int | None = None, random_state: Any = None
) -> Any:
    """The unfitted model that a command's `name` stands for. Without `top_k`, the model's own default holds."""
    if name not in _MODELS:
        raise ValueError(f"There is no model called {name!r}. Choose from {', '.join(MODEL_NAMES)}.")
    model = _MODELS[name](smote=smote, noise=noise, random_state=random_state)
    return model if top_k is None else model.set_params(top_k=top_k)
