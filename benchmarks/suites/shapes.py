"""Every estimator on shapes that the engine was not tuned to, beside scikit-learn where it has the estimator."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks import peers
from benchmarks.harness import OURS, Case, Options, Trial
from benchmarks.learning import learn, of_kind
from benchmarks.synthetic import Split, clusters
from mlwgpu.device import Array


def _blank(X: Array, share: float, value: float) -> Array:
    return np.where(np.random.default_rng(len(X)).random(X.shape, np.float32) < share, np.float32(value), X)


def _mostly_zeros(X: Array, y: Array) -> tuple[Array, Array]:
    return sparse.csr_matrix(_blank(np.abs(X), 0.99, 0)), y


def _mostly_missing(X: Array, y: Array) -> tuple[Array, Array]:
    return _blank(X, 0.9, np.nan), y


def _rare_positives(X: Array, y: Array) -> tuple[Array, Array]:
    kept = (y == 0) | (np.cumsum(y) % 99 == 0)
    return X[kept], y[kept]


def _images(X: Array, y: Array) -> tuple[Array, Array]:
    side = round(X.shape[1] ** 0.5)
    return X.reshape(-1, side, side), y


class Shape(NamedTuple):
    n: int
    width: int
    n_classes: int = 3
    spread: float = 0.5
    n_trees: int = 48
    change: Callable[[Array, Array], tuple[Array, Array]] = lambda X, y: (X, y)


SHAPES = {
    "50-rows": Shape(50, 20, n_trees=100),
    "5m-rows": Shape(5_000_000, 10, 2, n_trees=6),
    "100k-columns": Shape(200, 100_000, spread=0.2, n_trees=12),
    "300-classes": Shape(9_000, 20, 300, 1.5, n_trees=24),
    "zeros": Shape(5_000, 2_000, spread=1.5, n_trees=24, change=_mostly_zeros),
    "missing": Shape(10_000, 50, spread=1.0, change=_mostly_missing),
    "rare": Shape(200_000, 20, 2, change=_rare_positives),  # about half of the rows are left
    "regression": Shape(20_000, 28, 0),
    "images": Shape(1_000, 28 * 28, 10, 0.3, n_trees=24, change=_images),
}


def cases(options: Options) -> Iterator[Case]:
    for name, shape in SHAPES.items():
        for kind in peers.PEERS[OURS].kinds:
            if shape.n_classes or kind not in ("scanner", "model"):
                yield from (Case(name, kind, fit_shape, peer) for peer in peers.having(kind, (OURS, "sklearn")))


def make_split(name: str, options: Options, images: bool) -> Split:
    """Without `images`, they stay rows of pixels."""
    shape, size = SHAPES[name], options.size
    n, n_test = (size(shape.n, 1_500), size(50_000, 1_000)) if name == "rare" else (size(shape.n, 60), size(500, 50))
    data = clusters(n, size(shape.width, 64), size(shape.n_classes, 4), shape.spread, n_test)
    if name == "images" and not images:
        return data
    return Split(*shape.change(data.X, data.y), *shape.change(data.X_test, data.y_test))


def fit_shape(trial: Trial) -> None:
    from sklearn.metrics import roc_auc_score

    name, kind = trial.case.workload, trial.case.kind
    data = make_split(name, trial.options, images=kind in ("scanner", "model"))
    build = of_kind(trial, kind, SHAPES[name].n_trees)
    if name == "rare" and kind != "scanner":
        trial.record(note="the score is the AUC")
        learn(trial, build, [data], score=lambda proba, y: float(roc_auc_score(y, proba[:, 1])))
    else:
        learn(trial, build, [data])
