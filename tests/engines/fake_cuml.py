"""Stands in for `cuml.ensemble` 26.10: its parameters, its rules for them, and its form of Treelite model.

scikit-learn grows the trees. Where cuML would misread an argument in silence, this fails.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble

from mlwgpu.device import CUDA, device_of, to_host

fitted = []


@dataclass(kw_only=True)
class _Forest:
    n_estimators: int = 100
    split_criterion: str
    bootstrap: bool = True
    max_samples: float = 1.0
    max_depth: int | None = None
    max_leaves: int = -1
    max_features: Any
    n_bins: int = 128
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    min_impurity_decrease: float = 0.0
    max_batch_size: int = 4096
    random_state: int | None = None
    n_streams: int = 4
    oob_score: bool = False
    verbose: bool = False
    output_type: str | None = None

    def fit(self, X, y, sample_weight=None):
        assert all(device_of(each) is CUDA for each in (X, y, sample_weight) if each is not None)
        assert (X.ndim, y.ndim, X.dtype, X.flags.c_contiguous) == (2, 1, np.float32, True)
        assert np.isfinite(X).all()
        assert {type(each) for each in (self.max_depth, self.min_samples_leaf, self.min_samples_split)} == {int}
        assert 0 < self.max_depth < 2**31 and 0 <= self.random_state < 2**32 and 0 < self.n_bins <= len(X)
        assert type(self.max_features) is float and 0 < self.max_features <= 1
        self.n_tries = max(1, int(np.float32(self.max_features) * np.float32(X.shape[1])))
        self.grower = getattr(ensemble, type(self).__name__)(
            self.n_estimators,
            criterion=self.CRITERIA[self.split_criterion],
            max_features=self.n_tries,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            min_samples_split=self.min_samples_split,
            random_state=self.random_state,
        ).fit(to_host(X), to_host(y), to_host(sample_weight))
        fitted.append(self)
        return self

    def as_treelite(self):
        """float32, in breadth-first order, with counts of rows but no weights."""
        from treelite import model_builder

        n_classes, n_trees = getattr(self.grower, "n_classes_", 1), self.n_estimators
        task = "kMultiClf" if n_classes > 1 else "kRegressor"
        builder = model_builder.ModelBuilder(
            threshold_type="float32",
            leaf_output_type="float32",
            metadata=model_builder.Metadata(self.grower.n_features_in_, task, True, 1, [n_classes], (1, n_classes)),
            tree_annotation=model_builder.TreeAnnotation(n_trees, [0] * n_trees, [-(n_classes > 1)] * n_trees),
            postprocessor=model_builder.PostProcessorFunc("identity_multiclass" if n_classes > 1 else "identity"),
            base_scores=[0.0] * n_classes,
        )
        counts = [_add_tree(builder, each.tree_) for each in self.grower.estimators_]
        model = builder.commit()
        for nth, each in enumerate(counts):  # before 4.8, the builder's own `data_count` sets the gain
            model.get_tree_accessor(nth).set_field("data_count", each)
            model.get_tree_accessor(nth).set_field("data_count_present", np.ones(len(each), np.uint8))
        return model


def _add_tree(builder, tree):
    """Returns the rows of each node."""
    builder.start_tree()
    for node in (queue := [0]):
        left, right, values = int(tree.children_left[node]), int(tree.children_right[node]), tree.value[node, 0]
        builder.start_node(node)
        if left < 0:
            builder.leaf(values.tolist() if len(values) > 1 else float(values[0]))
        else:
            test = {"default_left": True, "opname": "<=", "left_child_key": left, "right_child_key": right}
            builder.numerical_test(int(tree.feature[node]), np.floor(tree.threshold[node]), **test)
            queue += left, right
        builder.end_node()
    builder.end_tree()
    return np.rint(tree.weighted_n_node_samples[queue]).astype(np.uint64)


@dataclass(kw_only=True)
class RandomForestClassifier(_Forest):
    split_criterion: str = "gini"
    max_features: Any = "sqrt"
    class_weight: Any = None

    CRITERIA = {"gini": "gini", "entropy": "entropy"}  # noqa: RUF012


@dataclass(kw_only=True)
class RandomForestRegressor(_Forest):
    split_criterion: str = "mse"
    max_features: Any = 1.0

    CRITERIA = {"mse": "squared_error"}  # noqa: RUF012
