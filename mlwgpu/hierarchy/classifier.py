"""One classifier for each fork of a label tree."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

import mlwgpu
from mlwgpu.hierarchy.tree import ROOT, LabelTree
from mlwgpu.saving import Saveable
from mlwgpu.study.base import groups_if_taken

ROUTINGS = ("product", "greedy")


@dataclass(eq=False)
class Stage(Saveable):
    """The classifier at `node`. It knows its `children` as the classes 0, 1, ..."""

    node: int
    children: np.ndarray
    estimator: Any


def class_vectors(classifier: Any, X: Any) -> np.ndarray:
    """A classifier without probabilities gives all to the class that it predicts."""
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X), dtype=np.float64)
    return (np.asarray(classifier.predict(X))[:, None] == classifier.classes_).astype(np.float64)


def or_our_forest(classifier: Any) -> Any:
    return mlwgpu.RandomForestClassifier() if classifier is None else classifier


def seeded_copy(estimator: Any, random: np.random.RandomState | None) -> Any:
    """An unfitted copy. With `random`, every `random_state` in it, however deep, is drawn anew."""
    copy = clone(estimator)
    if random is None:
        return copy
    seeds = [name for name in copy.get_params() if name.split("__")[-1] == "random_state"]
    return copy.set_params(**{name: int(random.randint(2**31)) for name in seeds})


@dataclass(eq=False, repr=False)
class HierarchicalClassifier(ClassifierMixin, BaseEstimator, Saveable):
    """Sorts rows down a label tree, with a copy of `estimator` at each fork.

    A row labelled with a group trains only the stages above that group. The classes are the labels with no other
    label of `y` below them.

    Parameters
    ----------
    estimator : any scikit-learn classifier; by default our random forest.
    tree : nested dicts and lists, such as {"NS": ["AD", "SQ"], "SC": []}, or a `LabelTree`. None has one flat stage.
    routing : "product" predicts the leaf with the largest product of probabilities along its path; "greedy" takes
        the likeliest branch at each fork. `predict_proba` gives the products in both cases.
    random_state : if given, seeds every stage in place of the estimator's own seeds.

    Attributes
    ----------
    tree_ : the `LabelTree`.
    stages_ : a `Stage` for each node with two or more branches in `y`, from the top down.
    """

    estimator: Any = None
    tree: Any = None
    _: KW_ONLY
    routing: str = "product"
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` goes to the stages that accept it, for their inner folds."""
        if self.routing not in ROUTINGS:
            raise ValueError(f"routing must be 'product' or 'greedy', not {self.routing!r}.")
        X, y = validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        X, y, sample_weight, groups = indexable(X, y, sample_weight, groups)

        labels, label_of_row = np.unique(y, return_inverse=True)
        self.tree_ = LabelTree.of(labels.tolist() if self.tree is None else self.tree)
        nodes = self.tree_.find(labels)
        forks = self._keep_leaves(labels, nodes)
        random = None if self.random_state is None else check_random_state(self.random_state)
        self.stages_ = [self._fit_stage(fork, X, nodes[label_of_row], sample_weight, groups, random) for fork in forks]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.multiply_paths(self.stage_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        return self.route(self.stage_proba(X))

    def stage_proba(self, X: Any) -> list[np.ndarray]:
        """For each of `stages_`, every row's probabilities of its children, given that the row belongs there."""
        check_is_fitted(self)
        by_stage = [class_vectors(stage.estimator, X) for stage in self.stages_]
        validate_data(self, X, reset=False, skip_check_array=True)
        return by_stage

    def multiply_paths(self, by_stage: list[np.ndarray]) -> np.ndarray:
        """The leaves' probabilities, from the output of `stage_proba`."""
        proba = np.ones((len(by_stage[0]), len(self.leaves_)))
        for stage, branch_proba in zip(self.stages_, by_stage, strict=True):
            branch = self.tree_.branches(stage.node, self.leaves_)
            proba[:, branch >= 0] *= branch_proba[:, np.searchsorted(stage.children, branch[branch >= 0])]
        return proba

    def route(self, by_stage: list[np.ndarray]) -> np.ndarray:
        """The predicted classes, from the output of `stage_proba`."""
        if self.routing == "greedy":
            by_stage = [np.arange(proba.shape[1]) == proba.argmax(axis=1, keepdims=True) for proba in by_stage]
        return self.classes_[self.multiply_paths(by_stage).argmax(axis=1)]

    def _keep_leaves(self, labels: np.ndarray, nodes: np.ndarray) -> list[int]:
        """Sets the classes, and returns the nodes at which their paths part."""
        first = np.sort(np.unique(nodes, return_index=True)[1])  # spellings of one node are one class
        reached = np.unique([node for end in nodes for node in self.tree_.path(end)[1:]]).astype(np.intp)
        parents, n_children = np.unique(self.tree_.parents[reached], return_counts=True)
        leaves = first[np.isin(nodes[first], self.tree_.ends(nodes))]
        if len(leaves) < 2:
            raise ValueError(f"Two leaves of the tree need rows, and y has {len(leaves)} class: {labels[leaves]}.")
        self.classes_, self.leaves_ = labels[leaves], nodes[leaves]
        return parents[n_children > 1].tolist()

    def _fit_stage(self, node: int, X: Any, nodes: np.ndarray, sample_weight: Any, groups: Any, random: Any) -> Stage:
        branch = self.tree_.branches(node, nodes)
        rows = np.flatnonzero(branch >= 0)
        children, targets = np.unique(branch[rows], return_inverse=True)
        estimator = seeded_copy(or_our_forest(self.estimator), random)
        extras = groups_if_taken(estimator, None if groups is None else np.asarray(groups)[rows])
        if sample_weight is not None:
            extras["sample_weight"] = np.asarray(sample_weight)[rows]
        estimator.fit(X if len(rows) == len(nodes) else _safe_indexing(X, rows), targets, **extras)
        return Stage(node, children, estimator)

    def _check_state(self) -> None:
        if not hasattr(self, "stages_"):
            return
        nodes = range(ROOT + 1, len(self.tree_.names))
        if not self.stages_ or self.leaves_.shape != self.classes_.shape or not np.isin(self.leaves_, nodes).all():
            raise ValueError("The hierarchy's classes do not fit its tree.")
        for stage in self.stages_:
            branches = self.tree_.branches(stage.node, self.leaves_)
            if not np.array_equal(stage.children, np.unique(branches[branches >= 0])):
                raise ValueError("A stage of the hierarchy does not fit its tree.")

    def __sklearn_tags__(self) -> Tags:
        tags, base = super().__sklearn_tags__(), get_tags(or_our_forest(self.estimator))
        tags.input_tags.allow_nan, tags.input_tags.sparse = base.input_tags.allow_nan, base.input_tags.sparse
        return tags
