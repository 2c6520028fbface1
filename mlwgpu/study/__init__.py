"""What the studies share: folds, metrics and small models kept as plain arrays."""

from mlwgpu.study.linear import LinearClassifier, RidgeLogisticClassifier, Standardiser
from mlwgpu.study.network import DenseNetwork

__all__ = ["DenseNetwork", "LinearClassifier", "RidgeLogisticClassifier", "Standardiser"]
