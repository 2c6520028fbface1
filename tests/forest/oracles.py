"""Slow, obvious references for trees. They share nothing with the kernels but the layout of a node."""

import subprocess
import sys

import numpy as np

from mlwgpu import RandomForestRegressor
from mlwgpu.kernels.layout import MISSING, word_child, word_cut, word_flip, word_tap

ROUNDING = 2.0**-15  # leaves keep class shares in 15 bits


def base_input(n_samples=200, width=8, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_samples, width))
    return X, (X[:, 0] > 0).astype(int)


def output(model, X):
    """The finest that an estimator says about X."""
    return next(getattr(model, name) for name in ("predict_proba", "predict", "transform") if hasattr(model, name))(X)


def run_python(script, *arguments, **options):
    """What a new interpreter prints."""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def codes_of(bins, X):
    X = np.asarray(X, np.float32).reshape(len(X), -1)
    columns = [np.searchsorted(bins.edges[j % len(bins.edges)], X[:, j]) for j in range(X.shape[1])]
    return np.where(np.isnan(X), MISSING, np.column_stack(columns))


def goes_left(word, codes):
    column, flip = codes[:, word_tap(word)], word_flip(word)
    return np.where((column == MISSING) & bool(flip), -1, column) + flip <= word_cut(word)


def visit(tree, codes, rows):
    """Yields each node, parents first, with the rows that reach it and its depth."""
    pending = [(0, rows, 0)]
    while pending:
        node, rows, depth = pending.pop()
        yield node, rows, depth
        if (word := int(tree.nodes[node])) >= 0:
            left = goes_left(word, codes[rows])
            pending += (word_child(word), rows[left], depth + 1), (word_child(word) + 1, rows[~left], depth + 1)


def leaves_of(tree, codes):
    reached = np.empty(len(codes), int)
    for node, rows, _ in visit(tree, codes, np.arange(len(codes))):
        reached[rows] = node
    return reached


def tree_outputs(trees, codes):
    """Trees by rows by outputs."""
    return np.array([tree.means[leaves_of(tree, codes)] for tree in trees])


def bag_counts(n_samples, n_trees, seed, groups=None, **options):
    """How often each tree draws each sample, read off a forest of the same seed that has a leaf for every sample."""
    ids = np.arange(n_samples)
    forest = RandomForestRegressor(n_trees, random_state=seed, **options)
    forest.fit(np.column_stack(np.divmod(ids, 100)), ids, groups=groups)
    counts = np.zeros((n_trees, n_samples))
    for drawn, tree in zip(counts, forest.trees_, strict=True):
        leaves = tree.nodes < 0
        drawn[np.rint(tree.means[leaves, 0] + forest.centre_).astype(int)] = tree.weights[leaves]
    return counts


def impurity(criterion, sides, weights, values):
    """Total impurity of each of `sides`, a mask of rows. `values` are one-hot classes, or targets."""
    totals = sides @ weights
    means = sides @ (weights[:, None] * values) / totals[:, None]
    if criterion == "entropy":
        return -totals * (means * np.log2(np.where(means > 0, means, 1))).sum(axis=1)
    if criterion == "gini":
        return totals * (1 - np.square(means).sum(axis=1))
    return sides @ (weights * np.square(values).sum(axis=1)) - totals * np.square(means).sum(axis=1)


def split_impurity(criterion, lefts, weights, values):
    return impurity(criterion, lefts, weights, values) + impurity(criterion, ~lefts, weights, values)


def every_split(column, least_rows):
    """Masks of the left side: every threshold, with missing values on either side."""
    lefts = column <= np.unique(column)[:, None]
    lefts = np.vstack([lefts, lefts | (column == MISSING)])
    return lefts[np.minimum(lefts.sum(axis=1), (~lefts).sum(axis=1)) >= least_rows]
