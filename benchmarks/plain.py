"""MLW-gcForest as published (Dong et al. 2019), written plainly on scikit-learn: the baseline for a whole fit.

It does the same work as `MLWGCForestClassifier(voting="published")`. Each forest's trees are shared out among three
folds, which is a third of the cost of a whole forest for each fold.
"""

from itertools import permutations
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import StratifiedKFold

from benchmarks.synthetic import copy_windows

N_FOLDS, MAX_LAYERS = 3, 20


def hum(y: np.ndarray, vectors: np.ndarray) -> float:
    """Over every tuple of one sample from each class."""
    classes = range(vectors.shape[1])
    distances = np.linalg.norm(vectors[:, None] - np.eye(len(classes)), axis=2)
    costs = np.array([sum(np.ix_(*(distances[y == c, order[c]] for c in classes))) for order in permutations(classes)])
    lowest = costs <= costs.min(axis=0) + 1e-9
    return float(np.mean(lowest[0] / lowest.sum(axis=0)))


def mean_of_top(vectors: np.ndarray, n_classes: int) -> float:
    """The mean of the largest 1/C of each row."""
    n_top = vectors.shape[1] // n_classes
    return float(np.partition(vectors, -n_top, axis=1)[:, -n_top:].mean())


def _vote(forests: list[Any], X: np.ndarray, window: int) -> np.ndarray:
    """Samples by positions by classes."""
    vectors = np.mean([forest.predict_proba(copy_windows(X, window)) for forest in forests], axis=0)
    return vectors.reshape(len(X), -1, vectors.shape[1])


def _side_by_side(vectors: list[np.ndarray], weights: Any = None) -> np.ndarray:
    weights = np.ones(len(vectors)) if weights is None else weights
    return np.hstack([weight * each.reshape(len(each), -1) for weight, each in zip(weights, vectors, strict=True)])


class PlainModel:
    """For classes numbered from 0."""

    def __init__(self, n_trees: int, n_jobs: int, seed: int) -> None:
        self.settings: dict[str, Any] = {
            "n_estimators": max(1, n_trees // N_FOLDS),
            "n_jobs": n_jobs,
            "bootstrap": True,
        }
        self.settings["random_state"], self.seed = np.random.RandomState(seed), seed

    def _fit_forests(
        self, X: np.ndarray, y: np.ndarray, window: int, n_pairs: int, min_split: int
    ) -> tuple[list, list]:
        """Each forest as its folds' parts, and each one's held-out vectors."""
        n_positions, held_out = X.shape[1] - window + 1, []
        forests: list[list[Any]] = []
        for kind, tries in [(RandomForestClassifier, "sqrt"), (ExtraTreesClassifier, 1)] * n_pairs:
            forests.append([])
            held_out.append(np.empty((len(X), n_positions, y.max() + 1)))
            for train, test in StratifiedKFold(N_FOLDS, shuffle=True, random_state=self.seed).split(X, y):
                part = kind(max_features=tries, min_samples_split=min_split, **self.settings)
                forests[-1].append(part.fit(copy_windows(X[train], window), y[train].repeat(n_positions)))
                held_out[-1][test] = _vote([part], X[test], window)
        return forests, held_out

    def _scan(self, X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        self.scanners, outputs = [], []
        for window in (X.shape[1] * quarters // 4 for quarters in (1, 2, 3)):
            forests, held_out = self._fit_forests(X, y, window, n_pairs=1, min_split=10)
            hums = np.array([hum(y, vectors.mean(axis=1)) for vectors in held_out])
            self.scanners.append((window, forests, hums / hums.sum()))
            outputs.append(_side_by_side(held_out, hums / hums.sum()))
        abilities = np.array([mean_of_top(output, y.max() + 1) for output in outputs])
        self.beta = abilities / abilities.sum()
        return [beta * output for beta, output in zip(self.beta, outputs, strict=True)]

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        sources, self.layer_scores_, n_best = self._scan(X, y), [], 0
        self.layers: list[list[Any]] = []
        carried: list[np.ndarray] = []
        while len(self.layers) < min(MAX_LAYERS, max(n_best, 1) + len(sources)):
            given = _side_by_side([sources[max(len(self.layers) - 1, 0) % len(sources)], *carried])
            forests, carried = self._fit_forests(given, y, given.shape[1], n_pairs=2, min_split=2)
            self.layers.append(forests)
            self.layer_scores_.append(np.mean(np.mean(carried, axis=0)[:, 0].argmax(axis=1) == y))
            n_best = int(np.argmax(self.layer_scores_)) + 1
        del self.layers[max(n_best, len(sources) + 1) :]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        sources: list[np.ndarray] = []
        carried: list[np.ndarray] = []
        for beta, (window, forests, alpha) in zip(self.beta, self.scanners, strict=True):
            sources.append(beta * _side_by_side([_vote(parts, X, window) for parts in forests], alpha))
        for nth, forests in enumerate(self.layers):
            given = _side_by_side([sources[max(nth - 1, 0) % len(sources)], *carried])
            carried = [_vote(parts, given, given.shape[1]) for parts in forests]
        return np.mean(carried, axis=0)[:, 0]
