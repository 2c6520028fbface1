"""What the studies share: folds, metrics and small models kept as plain arrays."""

from mlwgpu.study.linear import LinearClassifier, RidgeLogisticClassifier, Standardiser

__all__ = ["LinearClassifier", "RidgeLogisticClassifier", "Standardiser"]
