"""What every estimator shares: the shape of its trees, where it runs, its seed, and prediction in chunks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state

from mlwgpu.device import CPU, CUDA, Array, Device, device_of, missing_for_cuda, resolve_device, to_host
from mlwgpu.forest.checks import ensure, is_whole, whole
from mlwgpu.forest.runtime import Runtime, count_threads, parse_bytes
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.table import Table, read_samples
from mlwgpu.saving import Saveable

SEED_LIMIT = 2**62


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Saveable, BaseEstimator):
    """Its fields are the constructor's parameters, as are those of each subclass."""

    criterion: str = "gini"
    max_features: float | str | None = "sqrt"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    device: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    memory_limit: float | str | None = None
    client: Any = None

    _most_axes = 2
    _random_cuts = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "device_")

    def __sklearn_clone__(self) -> Self:
        """A Dask client is a connection, which clones share."""
        return BaseEstimator.__sklearn_clone__(copy(self)).set_params(client=self.client)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"client": None}

    def _seed(self) -> int:
        if is_whole(self.random_state):
            return whole("random_state", self.random_state, 0) % SEED_LIMIT
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(SEED_LIMIT))
        if not isinstance(self.random_state, np.random.RandomState | None):
            raise ValueError(f"random_state must be a whole number or a generator; it is {self.random_state!r}.")
        return int(check_random_state(self.random_state).randint(SEED_LIMIT, dtype=np.int64))

    def _tree_settings(self) -> TreeSettings:
        sizes = (self.max_depth, self.min_samples_split, self.min_samples_leaf)
        return TreeSettings(self.criterion, self.max_features, *sizes, self._random_cuts, self.min_weight_fraction_leaf)

    def _runtime(self, device: Device) -> Runtime:
        limit = parse_bytes(self.memory_limit)
        return Runtime(device, count_threads(self.n_jobs), limit, bool(self.verbose), self.client, self.device)

    def _check_runtime(self, runtime: Runtime) -> None:
        """Before a fit reads X."""
        if runtime.client is not None and not hasattr(runtime.client, "submit"):
            raise ValueError(f"client must be a Dask client, such as Client(address); it is {runtime.client!r}.")

    @contextmanager
    def _fitting(self, X: Any, *, afresh: bool = True) -> Iterator[tuple[Table, Runtime]]:
        """A fit that fails, or is interrupted, leaves the estimator as it was."""
        before = dict(vars(self))
        try:
            for name in before if afresh else ():
                if name.endswith("_") and not name.startswith("_"):
                    delattr(self, name)
            runtime = self._runtime(resolve_device(self.device))
            self._check_runtime(runtime)
            table = read_samples(self, X, fitting=afresh, most_axes=self._most_axes)
            runtime.need(len(table) * table.width, "the binned samples, one byte a value", "Use fewer rows or columns.")
            if runtime.device is CUDA and 4 * len(table) * table.width < runtime.budget // 8:
                table = Table(table.block(CUDA), table.sample_shape)  # binning reads it twice
            yield table, runtime
            self.device_ = runtime.device.name
        except BaseException:
            self.__dict__ = before
            raise

    def _ensure_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _map_blocks(self, X: Any, function: Callable[[Array, Runtime], Array], cells_each: int) -> Array:
        """`function` of X's float32 blocks, joined where X is. It may make `cells_each` values for a sample."""
        self._ensure_fitted()
        table, home = read_samples(self, X, fitting=False, most_axes=self._most_axes), device_of(X)
        # A model from a GPU predicts the same wherever it is opened.
        runtime = self._runtime(CPU if missing_for_cuda() else resolve_device(self.device))
        chunks, joined = runtime.chunks(len(table), 5 * table.width + 24 * cells_each), None
        for rows in chunks:
            piece = home.put(function(table.block(runtime.device, rows), runtime))
            if len(chunks) == 1:
                return piece
            joined = home.xp.empty((len(table), *piece.shape[1:]), piece.dtype) if joined is None else joined
            joined[rows] = piece
        return joined


class Classifier(ClassifierMixin):
    classes_: Array
    predict_proba: Callable[[Any], Array]

    def predict(self, X: Any) -> Array:
        """The likeliest class; the lowest wins a tie. A GPU cannot hold text, so such classes come as NumPy."""
        places = self.predict_proba(X).argmax(axis=1)
        if self.classes_.dtype.kind in "biuf":
            return device_of(places).put(self.classes_)[places]
        return self.classes_[to_host(places)]

    def predict_log_proba(self, X: Any) -> Array:
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return device_of(proba).xp.log(proba)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return accuracy_score(to_host(y), to_host(self.predict(X)), sample_weight=to_host(sample_weight))

    def _check_classes(self, n_outputs: int) -> None:
        ensure(self.classes_.shape == (n_outputs,), "the classes do not match the trees")


class Regressor(RegressorMixin):
    predict: Callable[[Any], Array]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return r2_score(to_host(y), to_host(self.predict(X)), sample_weight=to_host(sample_weight))


def as_targets(centred: Array, centre: Array) -> Array:
    """Predictions as scikit-learn shapes them: flat for a single target."""
    targets = centred + device_of(centred).put(centre)
    return targets[:, 0] if len(centre) == 1 else targets
