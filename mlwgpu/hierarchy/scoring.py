"""Scores of a hierarchy on rows that it has not seen: each stage, the leaves, and the paper's formula."""

from dataclasses import dataclass, replace

import numpy as np

from mlwgpu.hierarchy.classifier import HierarchicalClassifier
from mlwgpu.hierarchy.tree import ROOT, LabelTree
from mlwgpu.study.metrics import Estimate, Scores, proportion, score_classes

ONLY_A_GROUP, UNTRAINED = -1, -2


@dataclass(frozen=True)
class StageScore:
    """On the rows that truly belong at this fork, wherever the stages above sent them."""

    name: str
    branches: list[str]
    rows: int
    accuracy: Estimate
    majority: float


@dataclass(frozen=True)
class HierarchyScores:
    """`leaves` is None if every row is labelled only with a group."""

    stages: list[StageScore]
    leaf_rows: int
    leaves: Scores | None
    formula: float
    majority: float


def class_numbers(tree: LabelTree, leaves: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """For each node, the position in `leaves` of the leaf at or above it; else ONLY_A_GROUP or UNTRAINED."""
    position = {leaf: number for number, leaf in enumerate(leaves)}
    groups = {node for leaf in leaves for node in tree.path(leaf)}

    def number(node: int) -> int:
        otherwise = ONLY_A_GROUP if node in groups else UNTRAINED
        return next((position[above] for above in tree.path(node) if above in position), otherwise)

    distinct, inverse = np.unique(nodes, return_inverse=True)
    return np.array([number(node) for node in distinct], dtype=np.intp)[inverse]


def score_hierarchy(
    model: HierarchicalClassifier, by_stage: list[np.ndarray], nodes: np.ndarray, molecules: np.ndarray, seed: int
) -> HierarchyScores:
    """`by_stage` holds the stages' probabilities for rows whose true labels are at `nodes`."""
    stages = [_score_stage(model, number, proba, nodes, molecules) for number, proba in enumerate(by_stage)]
    y = class_numbers(model.tree_, model.leaves_, nodes)
    at_leaf = y >= 0
    if not at_leaf.any():
        return HierarchyScores(stages, 0, None, np.nan, np.nan)

    y, by_stage, molecules = y[at_leaf], [proba[at_leaf] for proba in by_stage], molecules[at_leaf]
    leaves = score_classes(y, model.multiply_paths(by_stage), molecules, seed)
    if model.routing == "greedy":  # its answers are not the probabilities' argmax, which still rank the rows
        routed = score_classes(y, model.route(by_stage)[:, None] == model.classes_, molecules, seed)
        ranking = {name: getattr(leaves, name) for name in ("auc", "hum", "roc", "confidence")}
        leaves = replace(routed, per_class=routed.per_class.assign(auc=leaves.per_class["auc"]), **ranking)
    formula = _papers_formula(model, [stage.accuracy.value for stage in stages], y)
    return HierarchyScores(stages, len(y), leaves, formula, np.bincount(y).max() / len(y))


def stage_name(tree: LabelTree, node: int) -> str:
    return "top" if node == ROOT else tree.names[node]


def _score_stage(
    model: HierarchicalClassifier, number: int, proba: np.ndarray, nodes: np.ndarray, molecules: np.ndarray
) -> StageScore:
    tree, stage = model.tree_, model.stages_[number]
    truth = tree.branches(stage.node, nodes)
    here = truth >= 0
    named = stage_name(tree, stage.node), [tree.names[child] for child in stage.children]
    if not here.any():
        return StageScore(*named, 0, Estimate(np.nan, np.nan, np.nan), np.nan)
    right = stage.children[proba[here].argmax(axis=1)] == truth[here]
    accuracy = proportion(right.mean(), len(set(molecules[here])))
    return StageScore(*named, len(right), accuracy, np.bincount(truth[here]).max() / len(right))


def _papers_formula(model: HierarchicalClassifier, accuracies: list[float], y: np.ndarray) -> float:
    """acc₁·(share_SC + share_NS·acc₂), for any tree: the mean over rows of the product of accuracies on their path."""
    expected = np.ones(len(model.leaves_))
    for stage, accuracy in zip(model.stages_, accuracies, strict=True):
        expected[model.tree_.branches(stage.node, model.leaves_) >= 0] *= accuracy
    return float(expected[y].mean())
