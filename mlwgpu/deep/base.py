"""What the scanner, the cascades and the whole model share."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import OneToOneFeatureMixin

from mlwgpu.forest.base import Estimator
from mlwgpu.forest.engines import check_engine
from mlwgpu.forest.runtime import Runtime


@dataclass(eq=False, repr=False, kw_only=True)
class DeepEstimator(Estimator):
    n_folds: int = 3
    engine: str = "native"

    def _check_runtime(self, runtime: Runtime) -> None:
        super()._check_runtime(runtime)
        check_engine(self.engine, runtime)

    def _check_input_features(self, input_features: Any) -> None:
        """Raises scikit-learn's own errors for names that are not those seen in `fit`."""
        self._ensure_fitted()
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
