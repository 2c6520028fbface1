"""What the studies share: folds, metrics and small models kept as plain arrays.

The models load on first use, so that a command which needs none does not wait for scikit-learn.
"""

from importlib import import_module
from typing import Any

_HOME_OF = {
    "DenseNetwork": "network",
    "LinearClassifier": "linear",
    "RidgeLogisticClassifier": "linear",
    "Standardiser": "linear",
}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
