"""Scores of a layer's held-out predictions. Higher is always better, and weightless samples never count."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from mlwgpu.deep.hum import HumScorer
from mlwgpu.device import Array, to_host
from mlwgpu.forest.checks import one_of
from mlwgpu.forest.outcome import Outcome
from mlwgpu.forest.runtime import Runtime

LEAST_SHARE = 1e-6  # what log loss charges for a class that no tree named


def _accuracy(labels: Array, hits: Array, weights: Array) -> float:
    return np.average(hits, weights=weights)


def _balanced_accuracy(labels: Array, hits: Array, weights: Array) -> float:
    totals = np.bincount(labels, weights)
    right = np.bincount(labels, hits if weights is None else hits * weights)
    return float(np.mean(right[totals > 0] / totals[totals > 0]))


def _auc(labels: Array, vectors: Array, weights: Array) -> float:
    return np.mean([roc_auc_score(labels == c, vectors[:, c], sample_weight=weights) for c in np.unique(labels)])


def _log_loss(labels: Array, vectors: Array, weights: Array) -> float:
    return np.average(np.log(vectors[np.arange(len(labels)), labels].clip(LEAST_SHARE)), weights=weights)


OF_HITS = {"accuracy": _accuracy, "balanced_accuracy": _balanced_accuracy}
OF_VECTORS = {"auc": _auc, "roc_auc": _auc, "log_loss": _log_loss, "neg_log_loss": _log_loss}


def make_scorer(metric: str, outcome: Outcome, seed: int, runtime: Runtime) -> Callable[[Array], float]:
    counted = outcome.counted
    weights = None if outcome.weights is None else outcome.weights[counted]
    if outcome.labels is None:
        one_of("metric", metric, ("r2",))
        truth = outcome.targets[counted] - outcome.centre
        return lambda vectors: float(
            r2_score(truth, to_host(vectors)[counted], sample_weight=weights, multioutput="variance_weighted")
        )
    if one_of("metric", metric, (*OF_HITS, *OF_VECTORS, "hum")) == "hum":
        hum_of = HumScorer(outcome.labels, outcome.n_outputs, seed, runtime, counted)
        return lambda vectors: hum_of(vectors).value
    labels, on_device = to_host(outcome.labels)[counted], runtime.device.put(outcome.labels)
    if OF_VECTORS.get(metric) is _auc and np.ptp(labels) == 0:
        raise ValueError(f"metric={metric!r} needs two classes, but only one has samples whose weight is above zero.")
    if metric in OF_HITS:
        return lambda vectors: float(
            OF_HITS[metric](labels, to_host(vectors.argmax(axis=1) == on_device)[counted], weights)
        )
    return lambda vectors: float(OF_VECTORS[metric](labels, to_host(vectors)[counted], weights))
