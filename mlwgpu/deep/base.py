"""What the scanner, the cascades and the whole model share."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import OneToOneFeatureMixin

from mlwgpu.forest.base import Estimator
from mlwgpu.forest.checks import one_of, whole
from mlwgpu.forest.engines import check_engine
from mlwgpu.forest.outcome import Outcome
from mlwgpu.forest.runtime import Runtime

USUAL_FOLDS, MORE_FOLDS = 3, 6
SMALL_CLASS = 30  # samples or groups, on average
LEAST_VOTERS = 10  # trees for each of MORE_FOLDS


def has_small_classes(outcome: Outcome) -> bool:
    """Such data loses most by the savings that suit large data, so the defaults spend more on it."""
    return outcome.labels is not None and len(outcome.leaders) < SMALL_CLASS * outcome.n_outputs


@dataclass(eq=False, repr=False, kw_only=True)
class DeepEstimator(Estimator):
    n_folds: int | str = "auto"
    engine: str = "native"

    def _check_runtime(self, runtime: Runtime) -> None:
        super()._check_runtime(runtime)
        check_engine(self.engine, runtime)

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any) -> Outcome:
        raise NotImplementedError

    def _fewest_trees(self, outcome: Outcome) -> int:
        """In any one forest."""
        return whole("n_trees", self.n_trees)  # type: ignore[attr-defined]  # each subclass places it in its signature

    def _count_folds(self, outcome: Outcome) -> int:
        if not isinstance(self.n_folds, str):
            return self.n_folds
        one_of("n_folds, unless it is a number,", self.n_folds, ("auto",))
        can_fill = self._fewest_trees(outcome) >= LEAST_VOTERS * MORE_FOLDS
        return MORE_FOLDS if can_fill and has_small_classes(outcome) else USUAL_FOLDS

    def _deal_folds(self, y: Any, n_samples: int, sample_weight: Any, groups: Any) -> tuple[Outcome, int]:
        """The outcome with its folds, and the seed of this fit."""
        seed, outcome = self._seed(), self._read_outcome(y, n_samples, sample_weight, groups)
        self.n_folds_ = self._count_folds(outcome)
        return outcome.with_folds(self.n_folds_, seed), seed

    def _check_input_features(self, input_features: Any) -> None:
        """Raises scikit-learn's own errors for names that are not those seen in `fit`."""
        self._ensure_fitted()
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
