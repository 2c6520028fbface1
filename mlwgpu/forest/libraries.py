"""The calls to scikit-learn's and cuML's random forests. cuML's follow the source of release 26.10."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlwgpu.device import CPU, CUDA, Array, Device
from mlwgpu.extras import require
from mlwgpu.forest.foreign import ForeignTree, sklearn_trees, treelite_trees
from mlwgpu.kernels.layout import BINS, ENTROPY, GINI, SQUARED_ERROR, Rule

SKLEARN_CRITERIA = {GINI: "gini", ENTROPY: "entropy", SQUARED_ERROR: "squared_error"}
CUML_CRITERIA = {GINI: "gini", ENTROPY: "entropy", SQUARED_ERROR: "mse"}
TREES_PER_THREAD = 4  # in one call: scikit-learn's nodes are ten times the size of ours
CUML_STREAMS, CUML_NODES = 4, 4096  # its defaults: the trees that it grows at once, and the nodes of each
CUML_HISTOGRAM_BYTES = 10 * BINS * 16  # of one node and output: 10 columns at a time, of two sums a bin
CUML_WORKSPACE = 1 << 31


class Rows(NamedTuple):
    """What a library's `fit` takes, on its device."""

    X: Array  # float32 codes
    y: Array  # places among the classes that are present, or targets between -1 and 1
    sample_weight: Array


class Library(NamedTuple):
    device: Device
    grow: Callable[[Rows, Rule, int, int, int], Iterator[ForeignTree]]
    workspace_bytes: Callable[[Rule, int, int], int]  # an estimate, from the rows and threads


def _size_limits(rule: Rule) -> dict[str, int]:
    """As Python's integers: cuML reads any other number as a fraction of the rows."""
    limits = {"max_depth": rule.max_depth, "min_samples_split": rule.min_split, "min_samples_leaf": rule.min_leaf}
    return {name: int(limit) for name, limit in limits.items()}


def _grow_sklearn(rows: Rows, rule: Rule, n_trees: int, seed: int, n_threads: int) -> Iterator[ForeignTree]:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = (RandomForestRegressor if rule.criterion == SQUARED_ERROR else RandomForestClassifier)(
        criterion=SKLEARN_CRITERIA[rule.criterion],
        max_features=rule.n_tries,
        random_state=np.random.RandomState(seed),  # it runs on from call to call, so batches change no tree
        n_jobs=n_threads,
        **_size_limits(rule),
    )
    for first in range(0, n_trees, batch := TREES_PER_THREAD * n_threads):
        yield from sklearn_trees(forest.set_params(n_estimators=min(batch, n_trees - first)).fit(*rows))


def _sklearn_bytes(rule: Rule, n_rows: int, n_threads: int) -> int:
    """A batch of trees, each of about as many nodes as rows over `min_leaf`, and each thread's own arrays."""
    return n_threads * n_rows * (48 + TREES_PER_THREAD * (64 + 8 * rule.n_outputs) // rule.min_leaf)


def _cuml_node_bytes(rule: Rule) -> int:
    return CUML_HISTOGRAM_BYTES * rule.n_outputs + 8 * rule.n_tries


def _cuml_nodes(rule: Rule) -> int:
    """Its histograms grow with the classes, so it splits fewer nodes at a time when there are many."""
    return max(1, min(CUML_NODES, CUML_WORKSPACE // (CUML_STREAMS * _cuml_node_bytes(rule))))


def _grow_cuml(rows: Rows, rule: Rule, n_trees: int, seed: int, n_threads: int) -> Iterator[ForeignTree]:
    ensemble = require("cuml.ensemble", "cuml")
    forest = (ensemble.RandomForestRegressor if rule.criterion == SQUARED_ERROR else ensemble.RandomForestClassifier)(
        n_estimators=int(n_trees),
        split_criterion=CUML_CRITERIA[rule.criterion],
        max_features=min(1.0, (rule.n_tries + 0.5) / rule.n_features),  # it multiplies in float32, and rounds down
        n_bins=min(BINS, len(rows.X)),
        max_batch_size=_cuml_nodes(rule),
        n_streams=CUML_STREAMS,
        random_state=seed,
        **_size_limits(rule),
    )
    CUDA.synchronize()  # cuML has streams of its own,
    CUDA.xp.get_default_memory_pool().free_all_blocks()  # and cannot use what CuPy keeps in reserve
    yield from treelite_trees(forest.fit(rows.X, rows.y, sample_weight=rows.sample_weight).as_treelite())


def _cuml_bytes(rule: Rule, n_rows: int, n_threads: int) -> int:
    return CUML_STREAMS * (32 * n_rows + _cuml_nodes(rule) * _cuml_node_bytes(rule))


LIBRARIES = {"sklearn": Library(CPU, _grow_sklearn, _sklearn_bytes), "cuml": Library(CUDA, _grow_cuml, _cuml_bytes)}
