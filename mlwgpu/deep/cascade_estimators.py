"""The cascade as scikit-learn estimators, under DF21's parameter names."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from mlwgpu.deep.base import DeepEstimator
from mlwgpu.deep.cascade import Cascade, CascadeSettings, paired_forests, side_by_side
from mlwgpu.deep.guests import check_guest
from mlwgpu.device import Array, device_of
from mlwgpu.forest.base import Classifier, Regressor, as_targets
from mlwgpu.forest.checks import ensure, listed, not_negative, whole
from mlwgpu.forest.outcome import Outcome, read_classes, read_targets
from mlwgpu.forest.runtime import Runtime


@dataclass(eq=False, repr=False)
class CascadeForest(TransformerMixin, DeepEstimator):
    n_estimators: int = 2
    n_trees: int = 100
    _: KW_ONLY
    max_layers: int = 20
    n_tolerant_rounds: int = 2
    delta: float = 1e-5
    metric: str = "accuracy"
    estimators: Sequence[Any] = ()
    predictor: Any = None

    def _as_output(self, vectors: list[Array]) -> Array:
        return side_by_side(vectors)

    def _cascade_settings(self, outcome: Outcome, seed: int) -> CascadeSettings:
        guests = [check_guest("estimators", each, outcome) for each in listed("estimators", self.estimators)]
        return CascadeSettings(
            forests=paired_forests(self._tree_settings(), whole("n_estimators", self.n_estimators, 0 if guests else 1)),
            n_trees=self._fewest_trees(outcome),
            max_layers=whole("max_layers", self.max_layers),
            patience=whole("n_tolerant_rounds", self.n_tolerant_rounds),
            delta=not_negative("delta", self.delta),
            metric=self.metric,
            engine=self.engine,
            seed=seed,
            guests=guests,
            predictor=None if self.predictor is None else check_guest("predictor", self.predictor, outcome),
        )

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> list[Array]:
        with self._fitting(X) as (table, runtime):
            outcome, seed = self._deal_folds(y, len(table), sample_weight, groups)
            self.cascade_, held_out = Cascade.fit([table], outcome, self._cascade_settings(outcome, seed), runtime)
            self.layer_scores_, self.n_layers_ = self.cascade_.scores, len(self.cascade_.layers)
            return held_out

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Samples of one group are held out together."""
        self._fit(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Array:
        """Like `transform`, but held out, so that a further model may learn from it."""
        held_out = self._fit(X, y, sample_weight, groups)
        return device_of(X).put(self._as_output(held_out))

    @property
    def _width(self) -> int:
        self._ensure_fitted()
        return len(self.cascade_.layers[-1]) * self.cascade_.n_outputs

    def transform(self, X: Any) -> Array:
        """What each member of the last layer predicts, side by side."""

        def last_layer(block: Array, runtime: Runtime) -> Array:
            return self._as_output(self.cascade_.transform([block], runtime))

        return self._map_blocks(X, last_layer, self._width)

    def _vectors(self, X: Any) -> Array:
        return self._map_blocks(X, lambda block, runtime: self.cascade_.predict([block], runtime), self._width)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        self._check_input_features(input_features)
        outputs = getattr(self, "classes_", range(self.cascade_.n_outputs))
        members = range(len(self.cascade_.layers[-1]))
        return np.array([f"member{member}_{output}" for member in members for output in outputs], dtype=object)

    @property
    def feature_importances_(self) -> Array:
        """One value for each column of X, traced back through the layers each time that it is read."""
        self._ensure_fitted()
        return self.cascade_.importances()

    def _check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            outputs = self.classes_ if hasattr(self, "classes_") else self.centre_
            ensure(outputs.shape == (self.cascade_.n_outputs,), "the cascade does not match the classes or targets")
            ensure(self.cascade_.widths == [self.n_features_in_], "the cascade does not match the columns")


@dataclass(eq=False, repr=False, kw_only=True)
class CascadeForestClassifier(Classifier, CascadeForest):
    """Layers of `n_estimators` random and as many completely random forests, grown while their held-out score rises."""

    class_weight: dict[Any, float] | str | None = None

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any) -> Outcome:
        outcome = read_classes(y, n_samples, sample_weight, groups, self.class_weight)
        self.classes_ = outcome.classes
        return outcome

    def predict_proba(self, X: Any) -> Array:
        """The last layer's mean class vector, or what the final predictor makes of that layer."""
        return self._vectors(X)


@dataclass(eq=False, repr=False, kw_only=True)
class CascadeForestRegressor(Regressor, CascadeForest):
    """Layers of `n_estimators` random and as many completely random forests, grown while their held-out R² rises."""

    metric: str = "r2"
    criterion: str = "squared_error"

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any) -> Outcome:
        outcome = read_targets(y, n_samples, sample_weight, groups)
        self.centre_ = outcome.centre
        return outcome

    def _as_output(self, vectors: list[Array]) -> Array:
        return side_by_side([each + device_of(each).put(self.centre_) for each in vectors])

    def predict(self, X: Any) -> Array:
        """The last layer's mean, or what the final predictor makes of that layer."""
        return as_targets(self._vectors(X), self.centre_)
