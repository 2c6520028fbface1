"""Another library's trees, grown on bin codes, restated as our arrays."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mlwgpu.device import Array
from mlwgpu.kernels.layout import ONE, Part, leaf_word, split_word

TREELITE_AT_MOST = 3  # its code for the comparison <=
MAX_LEAF_WEIGHT = (1 << 31) - 1


class ForeignTree(NamedTuple):
    """One entry a node, the root first. A code goes left if it is at most the threshold."""

    left: Array  # negative at a leaf
    right: Array
    features: Array
    thresholds: Array
    weights: Array
    leaves: Array  # by outputs, in the order of their nodes: class shares, or targets

    @classmethod
    def single_leaf(cls, values: Array) -> "ForeignTree":
        none = np.full(1, -1)
        return cls(none, none, none, none, np.ones(1), values.reshape(1, -1))


def sklearn_trees(forest: Any) -> Iterator[ForeignTree]:
    for tree in (each.tree_ for each in forest.estimators_):
        leaves = tree.value.reshape(tree.node_count, -1)[tree.children_left < 0]
        children = tree.children_left, tree.children_right
        yield ForeignTree(*children, tree.feature, tree.threshold, tree.weighted_n_node_samples, leaves)


def treelite_trees(model: Any) -> Iterator[ForeignTree]:
    """The arrays are views into `model`."""
    for nth in range(model.num_tree):
        field = model.get_tree_accessor(nth).get_field
        is_leaf = field("cleft") < 0
        if (field("cmp")[~is_leaf] != TREELITE_AT_MOST).any():
            raise RuntimeError("This release of the engine exports splits other than <=, which mlwgpu cannot read.")
        if len(field("leaf_vector")):
            first, last = (field(f"leaf_vector_{end}")[is_leaf].astype(np.int64) for end in ("begin", "end"))
            leaves = field("leaf_vector")[first[:, None] + np.arange(last[0] - first[0])]
        else:
            leaves = field("leaf_value")[is_leaf, None]
        weights = field("sum_hess") if len(field("sum_hess")) else field("data_count")
        yield ForeignTree(field("cleft"), field("cright"), field("split_index"), field("threshold"), weights, leaves)


def class_leaves(shares: Array, present: Array, n_classes: int) -> tuple[Array, Array]:
    """Each leaf's index, and a row of values for each mixed one. `shares` covers only the `present` classes."""
    mixed = np.count_nonzero(shares, axis=1) > 1
    values = np.zeros((mixed.sum(), n_classes), np.uint16)
    values[:, present] = np.rint(shares[mixed] * ONE)
    return np.where(mixed, n_classes + mixed.cumsum() - 1, present[shares.argmax(axis=1)]), values


def target_leaves(targets: Array, scale: float) -> tuple[Array, Array]:
    return np.arange(len(targets)), np.rint(targets.astype(np.float64) * scale).astype(np.int64)


def as_part(tree: ForeignTree, indices: Array, values: Array, taps: Array, never_missing: Array) -> Part:
    """Siblings are put side by side. In a feature that was `never_missing`, a missing value follows the majority."""
    inner = tree.left >= 0
    left, right, features = tree.left[inner], tree.right[inner], tree.features[inner]
    children: Array = 2 * np.arange(len(left)) + 1
    places = np.zeros(len(inner), np.int64)
    places[left], places[right] = children, children + 1
    flips = (never_missing[features] & (tree.weights[left] > tree.weights[right])).astype(np.int64)
    cuts = np.floor(tree.thresholds[inner]).astype(np.int64) + flips
    weights = np.rint(tree.weights[~inner].astype(np.float64)).clip(1, MAX_LEAF_WEIGHT).astype(np.int64)
    nodes = np.empty(len(inner), np.int64)
    nodes[places[inner]] = split_word(children, taps[features], flips, cuts)
    nodes[places[~inner]] = leaf_word(weights, indices)
    return Part(nodes, np.array([0, len(nodes)]), values.ravel(), np.array([0, len(values)]))
