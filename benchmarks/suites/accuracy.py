"""Accuracy on real data from the folder that MLWGPU_DATA names, with default settings unless a set's name says so."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.harness import OURS, Case, Options, Trial
from benchmarks.learning import learn, of_kind
from benchmarks.synthetic import Split
from benchmarks.targets import OMICS, UCR

FORESTS = tuple(peers.FOREST_NAMES)
# The sets, the kinds of estimator, their trees, and the seeds.
PLAN = [
    (UCR, ("model", "random"), 300, 3),
    (OMICS, ("model", "random"), 300, 1),
    (("letter",), ("cascade",), 100, 1),
    (("letter", "adult", "brca"), FORESTS, 100, 3),
    (("diabetes", "adult-age", "mouse-weight"), FORESTS, 100, 3),
    (("mnist5k",), ("model", "random"), 300, 1),
    (("orl",), ("model", "random"), 300, 3),
    (("orl-tuned",), ("model",), 300, 3),
]
# The least Brier score among those tried, over seven folds of the training images.
TUNED = {"orl-tuned": {"windows": [6, 10, 16], "wiring": "concatenate"}}


def cases(options: Options) -> Iterator[Case]:
    for names, kinds, n_trees, seeds in PLAN:
        task = partial(score_set, n_trees=n_trees, seeds=options.size(seeds, 1))
        for name in names:
            for kind in kinds:
                yield from (Case(name, kind, task, peer) for peer in peers.having(kind, (OURS, "sklearn")))


def _shrunk(data: Split) -> Split:
    """A few rows of each class, and a corner of each."""
    labels = np.zeros(len(data.y), int) if data.y.dtype.kind == "f" else data.y
    rows = np.concatenate([np.flatnonzero(labels == c)[: max(3, 30 // (labels.max() + 1))] for c in np.unique(labels)])
    corner = (slice(16),) * (data.X.ndim - 1)
    return Split(data.X[rows, *corner], data.y[rows], data.X_test[:50, *corner], data.y_test[:50])


def score_set(trial: Trial, n_trees: int, seeds: int) -> None:
    from benchmarks.real import SETS

    splits, kind = SETS[trial.case.workload](), trial.case.kind
    splits = [_shrunk(splits[0])] if trial.options.tiny else splits
    if kind in FORESTS:  # they take an image as a row
        splits = [Split(X.reshape(len(X), -1), y, T.reshape(len(T), -1), truth) for X, y, T, truth in splits]
    learn(trial, of_kind(trial, kind, n_trees, **TUNED.get(trial.case.workload, {})), splits, seeds, once=True)
