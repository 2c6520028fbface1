"""Mean decrease in impurity, worked out from finished trees, so that growing them pays nothing for it."""

import numpy as np
from scipy.special import entr

from mlwgpu.device import Array
from mlwgpu.forest.trees import Tree, Trees
from mlwgpu.kernels.layout import ENTROPY, word_child, word_tap


def as_shares(amounts: Array) -> Array:
    total = amounts.sum()
    return amounts / total if total > 0 else amounts


def split_gains(tree: Tree, criterion: int) -> Array:
    """The weighted impurity that each inner node removes, in the order of the nodes."""
    inner = np.flatnonzero(tree.nodes >= 0)
    left = word_child(tree.nodes[inner])
    if criterion == ENTROPY:
        impurity = tree.weights * entr(tree.means).sum(axis=1) / np.log(2)
        return np.maximum(impurity[inner] - impurity[left] - impurity[left + 1], 0)
    apart = np.square(tree.means[left] - tree.means[left + 1]).sum(axis=1)
    return apart * tree.weights[left] * tree.weights[left + 1] / tree.weights[inner]


def tap_importances(trees: Trees) -> Array:
    """Every tree counts the same, as in scikit-learn."""
    importances = np.zeros(trees.reach)
    for tree in trees:
        np.add.at(importances, word_tap(tree.nodes[tree.nodes >= 0]), as_shares(split_gains(tree, trees.criterion)))
    return as_shares(importances)
