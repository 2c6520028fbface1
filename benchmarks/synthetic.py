"""Seeded inputs, and the workloads that the speed targets name."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Options
from mlwgpu.device import Array, device_of


class Split(NamedTuple):
    X: Array
    y: Array
    X_test: Array
    y_test: Array


def clusters(n: int, width: int, n_classes: int, spread: float, n_test: int = 200, xp: ModuleType = np) -> Split:
    """Two Gaussian clusters a class. With no classes, a noisy nonlinear target of the columns instead."""
    rng = xp.random.default_rng(0)
    if not n_classes:
        X = rng.standard_normal((n + n_test, width)).astype(np.float32)
        y = X[:, 0] * X[:, 1] + 2 * xp.sin(X[:, 2]) + X[:, 3:8].sum(axis=1) / 2 + spread * rng.standard_normal(len(X))
        y = y.astype(np.float32)
    else:
        y = rng.integers(n_classes, size=n + n_test).astype(np.int32)
        centres = spread * rng.standard_normal((n_classes, 2, width))
        X = centres[y, rng.integers(2, size=len(y))]
        X += rng.standard_normal(X.shape)
        X = X.astype(np.float32)
    return Split(X[:n], y[:n], X[n:], y[n:])


def copy_windows(X: Array, window: int) -> Array:
    """The matrix of windows that other forests need."""
    shape, strides = (len(X), X.shape[1] - window + 1, window), (*X.strides, X.strides[1])
    return device_of(X).xp.lib.stride_tricks.as_strided(X, shape, strides).reshape(-1, window)


class Workload(NamedTuple):
    n: int
    width: int
    n_classes: int
    spread: float
    n_trees: int
    few_trees: int  # what a peer grows on the CPU
    window: int | None = None

    @property
    def min_split(self) -> int:
        return 10 if self.window else 2

    def sized(self, options: Options) -> "Workload":
        n_trees = options.n_trees(self.n_trees)
        n, width = options.size(self.n, 20 if self.window else 100), options.size(self.width, 104)
        return self._replace(n=n, width=width, n_trees=n_trees, few_trees=min(options.size(self.few_trees, 4), n_trees))

    def make(self) -> Split:
        return clusters(self.n, self.width, self.n_classes, self.spread, 200 if self.window else 5_000)


WORKLOADS = {
    "scan": Workload(246, 340, 3, 0.6, 300, 24, window=100),  # the paper's methylation table: 59,286 windows
    "scan-large": Workload(4_000, 400, 3, 0.6, 30, 8, window=100),  # 1.2 million windows
    "tall": Workload(1_000_000, 28, 2, 0.3, 100, 10),  # shaped like HIGGS
    "wide": Workload(369, 1_818, 3, 0.1, 1_200, 1_200),  # one cascade layer of the paper
    "classes": Workload(16_000, 16, 26, 1.0, 400, 100),  # shaped like LETTER
    "regression": Workload(100_000, 28, 0, 0.5, 100, 12),
}
