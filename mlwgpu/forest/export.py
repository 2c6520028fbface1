"""A forest as scikit-learn's and Treelite's models, which compare values where ours compare codes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import entr
from sklearn import ensemble
from sklearn.base import clone
from sklearn.tree import _tree

from mlwgpu.device import Array, to_host
from mlwgpu.extras import require
from mlwgpu.forest.checks import is_whole
from mlwgpu.forest.trees import Tree, Trees
from mlwgpu.kernels.cpu.compile import kernel
from mlwgpu.kernels.cpu.summaries import depth_first
from mlwgpu.kernels.layout import (
    ENTROPY,
    MISSING,
    SQUARED_ERROR,
    Part,
    next_node,
    word_child,
    word_cut,
    word_flip,
    word_tap,
)

KNOWS_CATEGORIES = "split_kind" in _tree.NODE_DTYPE.names  # from scikit-learn 1.10
NO_SPLIT, NUMERIC_SPLIT = -1, 0
SHARED_FACTS = (
    "n_features_in_",
    "feature_names_in_",
    "n_outputs_",
    "classes_",
    "n_classes_",
    "oob_score_",
    "oob_decision_function_",
    "oob_prediction_",
)


def _thresholds(words: Array, edges: Array) -> Array:
    """The largest float64 that goes left. We round a value to float32 first, and Treelite does not."""
    last_left = word_cut(words) - word_flip(words)
    edge = edges[word_tap(words), np.clip(last_left, 0, edges.shape[1] - 1)]  # a column's last edge is infinite
    middle = (edge.astype(np.float64) + np.nextafter(edge, np.float32(np.inf))) / 2
    thresholds = np.where(middle.astype(np.float32) > edge, np.nextafter(middle, -np.inf), middle)
    return np.where(last_left < 0, -np.inf, thresholds)


@kernel
def _sum_subtrees(nodes: Array, order: Array, amounts: Array) -> int:
    """Adds to each node's amount those of all the nodes below it. Returns the tree's depth."""
    heights = np.zeros(len(nodes), np.int64)
    for node in order[::-1]:
        if nodes[node] >= 0:
            left = word_child(nodes[node])
            amounts[node] += amounts[left] + amounts[left + 1]
            heights[node] = 1 + max(heights[left], heights[left + 1])
    return heights[0]


def _impurities(tree: Tree, trees: Trees) -> tuple[Array, int]:
    """And the depth. The spread inside a regression leaf is not kept, so it counts as 0; no gain depends on it."""
    removed = tree.gains.copy()
    depth = _sum_subtrees(tree.nodes, depth_first(tree.nodes), removed)
    if trees.criterion == SQUARED_ERROR:
        return removed * trees.target_unit * trees.target_unit / tree.weights / tree.means.shape[1], depth
    if trees.criterion == ENTROPY:
        return entr(tree.means).sum(axis=1) / np.log(2), depth
    return 1 - np.square(tree.means).sum(axis=1), depth


def _node_records(nodes: Array, edges: Array) -> Array:
    """Nodes keep their numbers, so that `apply` gives the same in both."""
    records, inner = np.zeros(len(nodes), _tree.NODE_DTYPE), nodes >= 0
    records["left_child"] = np.where(inner, word_child(nodes), _tree.TREE_LEAF)
    records["right_child"] = np.where(inner, word_child(nodes) + 1, _tree.TREE_LEAF)
    records["feature"] = np.where(inner, word_tap(nodes), _tree.TREE_UNDEFINED)
    records["threshold"] = _tree.TREE_UNDEFINED
    records["threshold"][inner] = _thresholds(nodes[inner], edges)
    records["missing_go_to_left"] = inner & (next_node(nodes, MISSING) == word_child(nodes))
    if KNOWS_CATEGORIES:
        records["split_kind"] = np.where(inner, NUMERIC_SPLIT, NO_SPLIT)
    return records


def _tree_arrays(tree: Tree, trees: Trees, edges: Array, centre: Array) -> _tree.Tree:
    if trees.n_pure:  # rounded shares may not quite sum to 1
        tree = tree._replace(means=tree.means / tree.means.sum(axis=1, keepdims=True))
    values = tree.means[:, None, :] if trees.n_pure else (tree.means + centre)[:, :, None]
    records = _node_records(tree.nodes, edges)
    records["impurity"], depth = _impurities(tree, trees)
    records["weighted_n_node_samples"] = tree.weights * trees.weight_unit
    records["n_node_samples"] = np.rint(records["weighted_n_node_samples"]).clip(1, 2**62)
    _, n_targets, n_classes = values.shape
    no_categories = [np.full(trees.reach, -1, np.intp)] if KNOWS_CATEGORIES else []
    arrays = _tree.Tree(trees.reach, np.full(n_targets, n_classes, np.intp), n_targets, *no_categories)
    arrays.__setstate__({"max_depth": depth, "node_count": len(records), "nodes": records, "values": values.copy()})
    return arrays


def _single_trees(trees: Trees) -> list[Part]:
    """Views, a tree each."""
    singles = []
    for part in trees.parts:
        node_starts, value_starts = to_host(part.node_starts), to_host(part.value_starts)
        for nth in range(len(node_starts) - 1):
            nodes, leaves = node_starts[nth : nth + 2], value_starts[nth : nth + 2]
            values = part.values[slice(*leaves * trees.n_outputs)]
            singles.append(Part(part.nodes[slice(*nodes)], nodes - nodes[0], values, leaves - leaves[0]))
    return singles


def _refuse_categories(forest: Any) -> None:
    """scikit-learn would read a category such as 10 as a number, where the trees expect its place."""
    if forest.categories_:
        names = getattr(forest, "feature_names_in_", range(forest.n_features_in_))
        raise ValueError(
            f"This forest cannot be exported: it reads the pandas categories of {len(forest.categories_)} column(s), "
            f"first {names[min(forest.categories_)]!r}, and other libraries would misread them. "
            "Turn them into numbers before fit, with scikit-learn's OrdinalEncoder."
        )


def _unfitted(forest: Any) -> Any:
    """scikit-learn's nearest forest, with our parameters where they mean the same."""
    kind = ("ExtraTrees" if forest._random_cuts else "RandomForest") + (
        "Classifier" if forest.trees_.n_pure else "Regressor"
    )
    twin, ours = getattr(ensemble, kind)(), forest.get_params()
    twin.set_params(**{name: ours[name] for name in twin.get_params() if name in ours})
    return twin.set_params(
        n_estimators=len(forest.trees_),
        n_jobs=forest.n_jobs or -1,
        random_state=forest.random_state if is_whole(forest.random_state) else None,
        verbose=0,
        warm_start=False,
    )


class SklearnTrees(Sequence[Any]):
    """A forest's trees as scikit-learn's, each made when it is asked for."""

    def __init__(self, forest: Any) -> None:
        self._forest, self._trees, self._edges = forest, forest.trees_, to_host(forest.bins_.edges)
        self._centre, self._singles = getattr(forest, "centre_", None), _single_trees(forest.trees_)
        twin = _unfitted(forest)
        self._blank = twin.estimator.set_params(**{name: getattr(twin, name) for name in twin.estimator_params})

    def __len__(self) -> int:
        return len(self._singles)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[nth] for nth in range(len(self))[at]]
        _refuse_categories(self._forest)
        trees, exported = self._trees, clone(self._blank)
        (tree,) = replace(trees, parts=[Part(*map(to_host, self._singles[at]))])
        exported.tree_ = _tree_arrays(tree, trees, self._edges, self._centre)
        exported.n_features_in_, exported.n_outputs_ = trees.reach, exported.tree_.n_outputs
        exported.is_categorical_ = None
        if trees.n_pure:  # as in scikit-learn, a forest's trees predict places in `classes_`
            exported.classes_, exported.n_classes_ = np.arange(trees.n_pure, dtype=np.float64), trees.n_pure
        return exported


def to_sklearn(forest: Any) -> Any:
    twin = _unfitted(forest)
    twin.estimator_, twin.estimators_ = twin.estimator, SklearnTrees(forest)[:]
    vars(twin).update({name: getattr(forest, name) for name in SHARED_FACTS if hasattr(forest, name)})
    return twin


def to_treelite(forest: Any) -> Any:
    """Treelite has no place for the names of columns and classes, so they go in the model's `attributes`."""
    import_model, twin = require("treelite.sklearn", "treelite").import_model, to_sklearn(forest)
    model = import_model(twin)
    for nth, each in enumerate(twin.estimators_):  # before 4.8, Treelite sends every missing value left
        model.get_tree_accessor(nth).set_field("default_left", each.tree_.missing_go_to_left.astype(np.uint8))
    facts = {"feature_names": "feature_names_in_", "classes": "classes_"}
    names = {key: getattr(forest, name).tolist() for key, name in facts.items() if hasattr(forest, name)}
    model.get_header_accessor().set_field("attributes", json.dumps(names, default=str))
    return model
