"""What the scanner, the cascades and the whole model share."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import OneToOneFeatureMixin

from mlwgpu.forest.base import Estimator
from mlwgpu.forest.engines import check_engine
from mlwgpu.forest.outcome import Outcome
from mlwgpu.forest.runtime import Runtime


@dataclass(eq=False, repr=False, kw_only=True)
class DeepEstimator(Estimator):
    n_folds: int = 3
    engine: str = "native"

    def _check_runtime(self, runtime: Runtime) -> None:
        super()._check_runtime(runtime)
        check_engine(self.engine, runtime)

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any) -> Outcome:
        raise NotImplementedError

    def _deal_folds(self, y: Any, n_samples: int, sample_weight: Any, groups: Any) -> tuple[Outcome, int]:
        """The outcome with its folds, and the seed of this fit."""
        seed = self._seed()
        return self._read_outcome(y, n_samples, sample_weight, groups).with_folds(self.n_folds, seed), seed

    def _check_input_features(self, input_features: Any) -> None:
        """Raises scikit-learn's own errors for names that are not those seen in `fit`."""
        self._ensure_fitted()
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
