"""Random, completely random and extremely randomised forests, with scikit-learn's parameters."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from mlwgpu.device import CPU, Array, to_host
from mlwgpu.forest.base import Classifier, Estimator, Regressor, as_targets
from mlwgpu.forest.bins import Bins
from mlwgpu.forest.checks import count_or_share, ensure, flag, whole
from mlwgpu.forest.fixed_point import MAX_TREES
from mlwgpu.forest.importance import tap_importances
from mlwgpu.forest.outcome import Outcome, read_classes, read_targets
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.training import FOLD_RATE, Plan, Training
from mlwgpu.forest.trees import Trees, move_part
from mlwgpu.forest.windows import Windows

# scikit-learn's parameters that these trees lack. They are accepted at their defaults, which ask for nothing.
LACKING = ("max_leaf_nodes", "min_impurity_decrease", "ccp_alpha", "monotonic_cst")
OUT_OF_BAG = ("oob_score_", "oob_decision_function_", "oob_prediction_")


@dataclass(eq=False, repr=False)
class Forest(Estimator):
    n_estimators: int = 100
    _: KW_ONLY
    bootstrap: bool = True
    oob_score: bool | Callable[..., float] = False
    warm_start: bool = False
    max_samples: float | None = None
    max_leaf_nodes: None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Samples of one group are in or out of a tree's bag together."""
        old = self.trees_ if flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__() else None
        with self._fitting(X, afresh=old is None) as (table, runtime):
            outcome = self._read_outcome(y, len(table), sample_weight, groups, old is not None)
            plan, draw_rate = self._plan(old), self._draw_rate(outcome)
            self.n_outputs_ = 1 if outcome.targets is None else outcome.n_outputs
            self.bins_: Bins = Bins.fit(table, runtime) if old is None else self.bins_
            codes, windows = self.bins_.encode(table, runtime), Windows.whole_rows(table.width)
            least_unit = old.target_unit if old else 0.0
            training = Training(codes, windows, outcome, runtime, draw_rate=draw_rate, least_target_unit=least_unit)
            with runtime.progress("Growing trees", plan.n_trees):
                (new,) = training.grow([plan]) if plan.n_trees else [training.no_trees(plan)]
            self.trees_: Trees = new if old is None else _join(old, new)
            for name in OUT_OF_BAG:  # a warm start would keep those of fewer trees
                self.__dict__.pop(name, None)
            if self.oob_score:
                self._score_out_of_bag(training)
        return self

    def _plan(self, old: Trees | None) -> Plan:
        for name in LACKING:
            if np.ndim(getattr(self, name)) or getattr(self, name) != getattr(Forest, name):
                raise ValueError(
                    f"{name} is not supported. Limit the trees with max_depth or min_samples_leaf instead."
                )
        n_old, name = (len(old), "n_estimators, with warm_start,") if old else (0, "n_estimators")
        n_new = whole(name, self.n_estimators, max(1, n_old), MAX_TREES) - n_old
        return Plan(self._tree_settings(), n_new, old.seed if old else self._seed(), n_old)

    def _draw_rate(self, outcome: Outcome) -> float | None:
        n_samples, scored = len(outcome), callable(self.oob_score) or flag("oob_score", self.oob_score)
        if not flag("bootstrap", self.bootstrap):
            if scored or self.max_samples is not None:
                raise ValueError("oob_score and max_samples are only available with bootstrap=True.")
            return None
        if self.max_samples is None:
            return 1.0
        n_drawn = count_or_share("max_samples", self.max_samples, 1, n_samples, most_share=FOLD_RATE)
        if n_drawn > FOLD_RATE * n_samples:
            raise ValueError(f"max_samples is {self.max_samples}, but the most is twice the {n_samples} samples of X.")
        return max(n_drawn / n_samples, 1 / len(outcome.leaders))  # or nearly every bag is empty, and drawn again

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any, warm: bool) -> Outcome:
        raise NotImplementedError

    def _keep_out_of_bag(self, vectors: Array) -> tuple[Array, Callable[..., float]]:
        """Records the vectors. Returns the predictions that they stand for, and their usual score."""
        raise NotImplementedError

    def _score_out_of_bag(self, training: Training) -> None:
        predicted, usual_score = self._keep_out_of_bag(to_host(training.held_out(self.trees_)))
        scored, weights = training.was_held_out(self.trees_), training.outcome.weights
        scored &= True if weights is None else weights > 0
        if not scored.any():
            raise ValueError(f"No sample is out of bag in any of {len(self.trees_)} tree(s), so oob_score needs more.")
        score = self.oob_score if callable(self.oob_score) else usual_score
        self.oob_score_ = float(score(training.outcome.y[scored], predicted[scored]))

    def _vectors(self, X: Any) -> Array:
        def vote(block: Array, runtime: Runtime) -> Array:
            return self.trees_.predict(self.bins_.encode_block(block, runtime)[0], runtime)

        self._ensure_fitted()
        return self._map_blocks(X, vote, self.trees_.n_outputs)

    def apply(self, X: Any) -> Array:
        """The number of the leaf that each sample reaches in each tree: samples by trees."""

        def find_leaves(block: Array, runtime: Runtime) -> Array:
            return self.trees_.apply(self.bins_.encode_block(block, runtime)[0], runtime)

        self._ensure_fitted()
        return self._map_blocks(X, find_leaves, len(self.trees_))

    @property
    def feature_importances_(self) -> Array:
        """The mean decrease in impurity of each column, worked out from the trees each time that it is read."""
        self._ensure_fitted()
        return tap_importances(self.trees_)

    @property
    def estimators_(self) -> Sequence[Any]:
        """The trees as scikit-learn's, each made when it is read. Their nodes are numbered as in `apply`."""
        self._ensure_fitted()
        return import_module("mlwgpu.forest.export").SklearnTrees(self)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn forest that predicts as this one does."""
        self._ensure_fitted()
        return import_module("mlwgpu.forest.export").to_sklearn(self)

    def to_treelite(self) -> Any:
        """A Treelite model that predicts as this one does."""
        self._ensure_fitted()
        return import_module("mlwgpu.forest.export").to_treelite(self)

    def _check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            ensure(
                len(self.bins_.edges) == self.trees_.reach == self.n_features_in_, "the trees do not match the columns"
            )


def _join(old: Trees, new: Trees) -> Trees:
    """If the new targets need a coarser unit, the old trees' values are restated in it."""
    ensure(old.criterion == new.criterion, "criterion cannot change under warm_start.")
    parts, ratio = old.parts, old.target_unit / new.target_unit
    if ratio != 1:
        parts = [move_part(part, CPU) for part in parts]
        parts = [part._replace(values=np.rint(part.values * ratio).astype(np.int64)) for part in parts]
    return replace(new, parts=parts + new.parts)


@dataclass(eq=False, repr=False, kw_only=True)
class ForestClassifier(Classifier, Forest):
    class_weight: dict[Any, float] | str | None = None

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any, warm: bool) -> Outcome:
        outcome = read_classes(y, n_samples, sample_weight, groups, self.class_weight)
        if warm and not np.array_equal(outcome.classes, self.classes_):
            raise ValueError(f"Under warm_start, y must keep the classes {self.classes_}; it has {outcome.classes}.")
        self.classes_, self.n_classes_ = outcome.classes, outcome.n_outputs
        return outcome

    def _keep_out_of_bag(self, vectors: Array) -> tuple[Array, Callable[..., float]]:
        self.oob_decision_function_ = vectors
        return self.classes_[vectors.argmax(axis=1)], accuracy_score

    def predict_proba(self, X: Any) -> Array:
        """The mean of the trees' class shares, in the order of `classes_`."""
        return self._vectors(X)

    def _check_state(self) -> None:
        super()._check_state()
        if self.__sklearn_is_fitted__():
            self._check_classes(self.trees_.n_pure)


@dataclass(eq=False, repr=False, kw_only=True)
class ForestRegressor(Regressor, Forest):
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any, warm: bool) -> Outcome:
        outcome = read_targets(y, n_samples, sample_weight, groups)
        if warm and outcome.n_outputs != self.n_outputs_:
            raise ValueError(
                f"Under warm_start, y must keep its {self.n_outputs_} target(s); it has {outcome.n_outputs}."
            )
        self.centre_: Array = self.centre_ if warm else outcome.centre
        return replace(outcome, centre=self.centre_)

    def _keep_out_of_bag(self, vectors: Array) -> tuple[Array, Callable[..., float]]:
        self.oob_prediction_ = as_targets(vectors, self.centre_)
        return self.oob_prediction_, r2_score

    def predict(self, X: Any) -> Array:
        """The mean of the trees' predictions: samples by targets, or flat for a single target."""
        return as_targets(self._vectors(X), self.centre_)

    def _check_state(self) -> None:
        super()._check_state()
        if self.__sklearn_is_fitted__():
            ensure(
                self.centre_.shape == (self.trees_.n_outputs - self.trees_.n_pure,),
                "the targets do not match the trees",
            )


class RandomForestClassifier(ForestClassifier):
    """Each node takes the best cut among `max_features` random columns."""


class RandomForestRegressor(ForestRegressor):
    """Each node takes the best cut among `max_features` random columns."""


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesClassifier(ForestClassifier):
    """Each node draws one cut in each of `max_features` random columns, and takes the best."""

    bootstrap: bool = False
    _random_cuts = True


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesRegressor(ForestRegressor):
    """Each node draws one cut in each of `max_features` random columns, and takes the best."""

    bootstrap: bool = False
    _random_cuts = True


@dataclass(eq=False, repr=False, kw_only=True)
class CompletelyRandomForestClassifier(ForestClassifier):
    """Each node takes a random cut in a random column that is not constant in it."""

    max_features: float | str | None = 1
    _random_cuts = True


@dataclass(eq=False, repr=False, kw_only=True)
class CompletelyRandomForestRegressor(ForestRegressor):
    """Each node takes a random cut in a random column that is not constant in it."""

    max_features: float | str | None = 1
    _random_cuts = True
