"""The scanner as a scikit-learn transformer, and what it shares with the whole model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from math import isqrt
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from mlwgpu.deep.base import DeepEstimator, has_small_classes
from mlwgpu.deep.geometry import choose_layout, choose_pool, choose_windows
from mlwgpu.deep.scan import Reading, Scan, ScanSettings
from mlwgpu.device import Array, device_of
from mlwgpu.forest.checks import ensure, listed, one_of, whole
from mlwgpu.forest.importance import as_shares
from mlwgpu.forest.outcome import Outcome, read_classes
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.table import Table
from mlwgpu.forest.windows import Windows
from mlwgpu.profiling import stage

MAX_WINDOWS, MAX_TRIES = 1 << 18, 1 << 22  # of a tree's root: its windows, and those times the √L usual tries
SCAN_SPLIT = 10  # the fewest windows that a scanning tree splits
MANY_CLASSES = 128  # a mixed leaf, with a share for each, then outweighs its subtree several times
SCAN_DEPTH = 100  # on mostly constant windows a tree peels off a few at a time, thousands of levels deep


@dataclass(eq=False, repr=False)
class Scanning(DeepEstimator):
    windows: Any = "auto"
    stride: Any = "auto"
    n_trees: int = 300
    _: KW_ONLY
    forests: Sequence[str] = ("random", "completely_random")
    pooling: str | None = "auto"
    pool_size: Any = "auto"
    layout: str = "auto"
    max_windows: Any = "auto"
    min_samples_split: Any = "auto"
    class_weight: dict[Any, float] | str | None = None

    _most_axes = 4

    def _scanning_trees(self, outcome: Outcome) -> TreeSettings:
        self.min_samples_split_ = self.min_samples_split
        if isinstance(self.min_samples_split, str):
            one_of("min_samples_split, unless it is a number,", self.min_samples_split, ("auto",))
            self.min_samples_split_ = (
                2 if has_small_classes(outcome) or outcome.n_outputs > MANY_CLASSES else SCAN_SPLIT
            )
        depth = SCAN_DEPTH if self.max_depth is None else self.max_depth
        return replace(self._tree_settings(), min_samples_split=self.min_samples_split_, max_depth=depth)

    def _most_windows(self, windows: Windows) -> int | None:
        if not isinstance(self.max_windows, str):
            return None if self.max_windows is None else whole("max_windows", self.max_windows)
        one_of("max_windows, unless it is a number,", self.max_windows, ("auto",))
        return min(MAX_WINDOWS, MAX_TRIES // isqrt(windows.n_features))

    def _scan_settings(self, table: Table, outcome: Outcome, seed: int) -> ScanSettings:
        self.layout_ = choose_layout(self.layout, table.sample_shape, self.windows)
        windows = choose_windows(self.windows, self.stride, table.sample_shape, self.layout_)
        kinds = [self.forests] if isinstance(self.forests, str) else listed("forests", self.forests)
        ensure(kinds, "forests is empty. Name at least one kind, such as 'random'.")
        trees, n_values = self._scanning_trees(outcome), len(kinds) * outcome.n_outputs
        return ScanSettings(
            windows=windows,
            pool=choose_pool(self.pooling, self.pool_size, self.layout_, windows, (len(table), n_values)),
            forests=[trees.of_kind(kind) for kind in kinds],
            n_trees=whole("n_trees", self.n_trees),
            max_windows=[self._most_windows(each) for each in windows],
            engine=self.engine,
            seed=seed,
        )

    def _read_outcome(self, y: Any, n_samples: int, sample_weight: Any, groups: Any) -> Outcome:
        outcome = read_classes(y, n_samples, sample_weight, groups, self.class_weight)
        self.classes_ = outcome.classes
        return outcome

    def _fit_scan(self, table: Table, outcome: Outcome, seed: int, runtime: Runtime) -> list[Reading]:
        settings = self._scan_settings(table, outcome, seed)
        with stage("scan"), runtime.progress("Scanning", len(settings.windows) * len(settings.forests) * self.n_trees):
            self.scan_, readings, hums = Scan.fit(table, outcome, settings, runtime)
        self.windows_ = [each.shape if self.layout_ == "image" else each.shape[1] for each in settings.windows]
        self.alpha_, self.beta_ = self.scan_.alpha, self.scan_.beta
        self.hum_ = np.array([[hum.value for hum in each] for each in hums])
        self.hum_error_ = np.array([[hum.standard_error for hum in each] for each in hums])
        self.hum_method_ = hums[0][0].method
        return readings

    def _check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            fits = self.classes_.shape == (self.scan_.n_classes,) and self.scan_.windows[0].width == self.n_features_in_
            ensure(fits, "the scan does not match the classes or the columns")


class MultiGrainedScanner(TransformerMixin, Scanning):
    """Slides windows over each sample, and gives their forests' class vectors, weighted by α and β.

    `fit_transform` gives held-out vectors, which a further model may learn from. `transform` uses all trees.
    """

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> list[Reading]:
        with self._fitting(X) as (table, runtime):
            outcome, seed = self._deal_folds(y, len(table), sample_weight, groups)
            return self._fit_scan(table, outcome, seed, runtime)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self._fit(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Array:
        readings = self._fit(X, y, sample_weight, groups)
        return device_of(X).put(self.scan_.weigh(readings))

    def transform(self, X: Any) -> Array:
        """Columns go by window, then forest, position and class."""
        self._ensure_fitted()
        return self._map_blocks(
            X, lambda block, runtime: self.scan_.weigh(self.scan_.read(block, runtime)), sum(self.scan_.widths)
        )

    def _output_names(self) -> list[str]:
        return [
            f"window{nth}_forest{forest}_position{position}_{label}"
            for nth, windows in enumerate(self.scan_.windows)
            for forest in range(self.alpha_.shape[1])
            for position in range(self.scan_.n_values(windows) // len(self.classes_))
            for label in self.classes_
        ]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        self._check_input_features(input_features)
        return np.array(self._output_names(), dtype=object)

    @property
    def feature_importances_(self) -> Array:
        """One value for each column of X, flattened: how much the forests use it, where they tell classes apart."""
        self._ensure_fitted()
        return as_shares(self.scan_.trace(self.scan_.output_weights()))
