"""Mean decrease in impurity, worked out from finished trees, so that growing them pays nothing for it."""

import numpy as np

from mlwgpu.device import Array
from mlwgpu.forest.trees import Trees
from mlwgpu.kernels.layout import word_tap


def as_shares(amounts: Array) -> Array:
    total = amounts.sum()
    return amounts / total if total > 0 else amounts


def tap_importances(trees: Trees) -> Array:
    """Every tree counts the same, as in scikit-learn."""
    importances = np.zeros(trees.reach)
    for nodes, summary in trees.summaries(keep_means=False):
        inner = np.flatnonzero(nodes >= 0)
        np.add.at(importances, word_tap(nodes[inner]), as_shares(summary.gains[inner]))
    return as_shares(importances)
