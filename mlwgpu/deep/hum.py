"""The hypervolume under the ROC manifold, in the assignment form of Li and Fine (2008)."""

import math
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_array

from mlwgpu.device import CUDA, Array, device_of, resolve_device, to_host
from mlwgpu.forest.base import SEED_LIMIT
from mlwgpu.forest.checks import whole
from mlwgpu.forest.outcome import read_classes
from mlwgpu.forest.runtime import Runtime, count_threads
from mlwgpu.kernels.weight_rules import DISTANCE_ONE, MAX_HUM_CLASSES, Tuples
from mlwgpu.profiling import stage

MAX_EXACT_SUMS = 10**8
RANDOM_TUPLES = 100_000
ROUNDING = 0.0051  # of a probability that was written with two decimals


class Hum(NamedTuple):
    value: float
    method: str  # "exact", "monte_carlo" or "pairwise_auc"
    standard_error: float = 0.0


def _pairwise_auc(vectors: Array, sizes: Array) -> float:
    """Hand and Till's (2001) mean over ordered pairs of the classes present, from integer counts."""
    device = device_of(vectors)
    xp, present, total = device.xp, np.flatnonzero(sizes), 0.0
    ends = np.cumsum(sizes)
    for label in present:
        scores = xp.ascontiguousarray(vectors[:, label])
        own = xp.sort(scores[ends[label] - sizes[label] : ends[label]])
        order, half_wins = xp.argsort(scores), xp.empty(len(scores), np.int64)
        rising = scores[order]  # a search for rising values stays in cache
        half_wins[order] = 2 * len(own) - xp.searchsorted(own, rising, "left") - xp.searchsorted(own, rising, "right")
        against = np.diff(to_host(half_wins.cumsum()[device.put(ends[present] - 1)]), prepend=0)
        total += (against / (2 * len(own) * sizes[present]))[present != label].sum()
    return total / (len(present) * (len(present) - 1))


def _corner_distances(vectors: Array, present: Array) -> Array:
    """Added column by column, so that both devices round alike."""
    xp, corners = device_of(vectors).xp, device_of(vectors).put(np.eye(vectors.shape[1])[:, present])
    squares = xp.zeros((len(vectors), len(present)))
    for column, corner in enumerate(corners):
        squares += xp.square(vectors[:, column, None] - corner)
    return xp.rint(xp.sqrt(squares) * DISTANCE_ONE).astype(np.int64).reshape(-1)


def make_tuples(vectors: Array, sizes: Array, most: int, seed: int) -> Tuples:
    """Of vectors sorted by class: every tuple if there are at most `most`, else random ones."""
    device, present = device_of(vectors), np.flatnonzero(sizes)
    n_all = math.prod(sizes[present].tolist())
    return Tuples(
        distances=_corner_distances(vectors, present),
        class_starts=device.put(np.cumsum([0, *sizes[present]])),
        orders=device.put(np.array(list(permutations(range(len(present))))).ravel()),
        n_tuples=n_all if n_all <= most else RANDOM_TUPLES,
        seed=-1 if n_all <= most else seed,
    )


class HumScorer:
    """Scores any number of predictions of the same samples, on the same tuples."""

    def __init__(self, labels: Array, n_classes: int, seed: int, runtime: Runtime, counted: Any = slice(None)) -> None:
        samples = np.arange(len(labels))[counted]
        labels = to_host(labels)[counted].astype(np.int16)
        self.by_class = runtime.device.put(samples[np.argsort(labels, kind="stable")])
        self.sizes, self.seed, self.runtime = np.bincount(labels, minlength=n_classes), seed, runtime

    def __call__(self, vectors: Array) -> Hum:
        device, present = self.runtime.device, np.flatnonzero(self.sizes)
        if len(present) < 2:
            raise ValueError("Only one class has samples whose weight is above zero. At least two must.")
        with stage("HUM"):
            vectors = device.put(vectors, np.float64)[self.by_class]
            if len(present) > MAX_HUM_CLASSES:
                return Hum(_pairwise_auc(vectors, self.sizes), "pairwise_auc")
            if len(self.sizes) == 2 and self.sizes.prod() > RANDOM_TUPLES:  # the AUC, which sorting gives sooner
                return Hum(_pairwise_auc(vectors, self.sizes), "exact")
            n_orders = math.factorial(len(present))
            tuples = make_tuples(vectors, self.sizes, MAX_EXACT_SUMS // n_orders, self.seed)
            wins = device.kernels.hum_wins(tuples, n_orders, self.runtime.n_threads)[1:] / tuples.n_tuples
        credits = 1 / np.arange(1, n_orders + 1)
        value = math.fsum(wins * credits)
        if tuples.seed < 0:
            return Hum(value, "exact")
        return Hum(value, "monte_carlo", math.sqrt(max(math.fsum(wins * credits**2) - value**2, 0) / tuples.n_tuples))


def _read_proba(proba: Any) -> Array:
    if device_of(proba) is not CUDA:
        proba = check_array(proba, dtype=np.float64, ensure_2d=False, input_name="proba")
    if not -1e-6 <= float(proba.min()) <= float(proba.max()) <= 1 + 1e-6:
        raise ValueError(f"proba must hold probabilities, but runs from {proba.min()} to {proba.max()}.")
    if proba.ndim == 1:  # as scikit-learn's scorers hand over two classes
        return device_of(proba).xp.stack([1 - proba, proba], axis=1)
    errors = abs(proba.sum(axis=1) - 1)
    if errors.max() > ROUNDING * proba.shape[1]:
        row = int(errors.argmax())
        raise ValueError(f"proba must hold probabilities, but row {row} sums to {float(proba[row].sum()):g}.")
    return proba


def _find_columns(classes: list[Any], labels: Any, n_columns: int) -> Array:
    """The column of `proba` that belongs to each class of y."""
    names = classes if labels is None else np.asarray(to_host(labels)).tolist()
    if len(names) != n_columns:
        raise ValueError(
            f"proba has {n_columns} columns, but needs a column for each of {len(names)} classes. "
            "If y lacks a class, name the columns with labels=model.classes_."
        )
    columns = {name: nth for nth, name in enumerate(names)}
    if len(columns) < len(names) or not columns.keys() >= set(classes):
        raise ValueError(f"labels must name each class of y once. It is {names}, and y has {classes}.")
    return np.array([columns[name] for name in classes])


def hum_score(
    y: Any,
    proba: Any,
    *,
    labels: Any = None,
    random_state: int = 0,
    device: str = "auto",
    n_jobs: int | None = None,
    details: bool = False,
) -> Any:
    """The share of tuples, one sample from each class, that their probability vectors assign rightly.

    `proba` has a column for each of `labels`, by default the sorted classes of `y`; of two, the second is enough.
    Perfect is 1 and chance 1/C!. With more than 6 classes it is the mean pairwise AUC instead (chance 0.5).
    With `details`, the result is (value, method, standard_error).
    """
    proba = _read_proba(proba)
    outcome = read_classes(y, len(proba), None, None, None)
    columns = _find_columns(outcome.classes.tolist(), labels, proba.shape[1])[to_host(outcome.labels)]
    runtime = Runtime(resolve_device(device), count_threads(n_jobs))
    seed = whole("random_state", random_state, 0) % SEED_LIMIT
    hum = HumScorer(columns, proba.shape[1], seed, runtime)(proba)
    return hum if details else hum.value
