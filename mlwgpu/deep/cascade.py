"""A cascade: each layer reads one source, in a cycle, beside what the layer before it predicted."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mlwgpu.deep.guests import Guest, held_out_vectors
from mlwgpu.deep.stopping import make_scorer
from mlwgpu.device import CPU, Array, device_of, to_host
from mlwgpu.forest.bins import Bins, Codes
from mlwgpu.forest.checks import ensure
from mlwgpu.forest.engines import grow_forests
from mlwgpu.forest.importance import as_shares, tap_importances
from mlwgpu.forest.outcome import Outcome
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.table import Table
from mlwgpu.forest.training import Plan, Training, child_seed
from mlwgpu.forest.trees import Trees
from mlwgpu.forest.windows import Windows
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable


class CascadeSettings(NamedTuple):
    forests: list[TreeSettings]
    n_trees: int
    max_layers: int
    patience: int | None  # None is a whole cycle of the sources, and at least 2
    delta: float
    metric: str
    engine: str
    seed: int
    guests: Sequence[Any] = ()
    predictor: Any = None
    rival: float = -np.inf  # the score of another voter, which this one must be able to reach


def paired_forests(trees: TreeSettings, n_pairs: int) -> list[TreeSettings]:
    return [trees.of_kind(kind) for kind in ("random", "completely_random") for _ in range(n_pairs)]


def side_by_side(vectors: Sequence[Array]) -> Array:
    return device_of(vectors[0]).xp.concatenate(vectors, axis=1)


def _turn(nth_layer: int, sources: Sized) -> int:
    """The first layer reads the first source alone. The cycle starts with the second, at the first source again."""
    return max(nth_layer - 1, 0) % len(sources)


def _carried(vectors: Sequence[Array]) -> Array:
    """What a layer hands to the next."""
    return side_by_side([each.astype(np.float32) for each in vectors])


def _mean(vectors: Sequence[Array]) -> Array:
    """Added one by one, so that both devices round alike."""
    return sum(vectors) / len(vectors)


def _guest_input(source: Array, carried: Array) -> Array:
    """In float64, since some of scikit-learn's estimators round their targets to the type of X."""
    return np.hstack([to_host(part) for part in (source, carried) if part is not None], dtype=np.float64)


def _join_codes(source: Codes, carried: Codes, runtime: Runtime) -> Codes:
    (n_samples, width), xp = source.array.shape, runtime.device.xp
    array = runtime.empty((n_samples, width + carried.array.shape[1]), np.uint8, "a layer's input")
    array[:, :width], array[:, width:] = source.array, carried.array
    return Codes(array, xp.concatenate([source.top_codes, carried.top_codes]), source.may_miss or carried.may_miss)


@dataclass(eq=False)
class Layer(Saveable):
    carried_bins: Bins | None  # of the previous layer's output
    forests: list[Trees]
    guests: list[Guest]

    @classmethod
    def fit(
        cls, source: tuple[Table, Codes], carried: Array, outcome: Outcome, settings: CascadeSettings, runtime: Runtime
    ) -> tuple["Layer", list[Array]]:
        """Also returns each member's held-out vectors."""
        (table, codes), layer, vectors = source, cls(None, [], []), []
        if carried is not None:
            layer.carried_bins = Bins.fit(Table(carried), runtime)
            codes = _join_codes(codes, layer.carried_bins.encode(Table(carried), runtime), runtime)
        training = Training(codes, Windows.whole_rows(codes.array.shape[1]), outcome, runtime)
        plans = [
            Plan(each, settings.n_trees, child_seed(settings.seed, nth)) for nth, each in enumerate(settings.forests)
        ]
        for trees in grow_forests(settings.engine, training, plans):
            layer.forests.append(trees)
            vectors.append(training.held_out(trees))
        X = _guest_input(table.block(CPU), carried) if settings.guests else None
        for nth, estimator in enumerate(settings.guests):
            seed = child_seed(settings.seed, -1, nth)
            layer.guests.append(Guest.fit(estimator, X, outcome, seed))
            vectors.append(runtime.device.put(held_out_vectors(estimator, X, outcome, seed)))
        return layer, vectors

    def predict(self, source: Array, codes: Array, carried: Array, runtime: Runtime) -> list[Array]:
        if self.carried_bins is not None:
            codes = side_by_side([codes, self.carried_bins.encode_block(carried, runtime)[0]])
        X = _guest_input(source, carried) if self.guests else None
        vectors = [trees.predict(codes, runtime) for trees in self.forests]
        return vectors + [runtime.device.put(guest.predict(X)) for guest in self.guests]

    def __len__(self) -> int:
        return len(self.forests) + len(self.guests)

    def importances(self, n_columns: int) -> Array:
        """Members by columns."""
        return np.array([*map(tap_importances, self.forests), *(guest.importances(n_columns) for guest in self.guests)])


def _layers_to_keep(scores: list[float], delta: float) -> int:
    """Up to the last layer that raised the score by more than `delta`."""
    best = 0
    for nth, score in enumerate(scores):
        best = nth if score > scores[best] + delta else best
    return best + 1


def _may_improve(scores: list[float], patience: int, settings: CascadeSettings) -> bool:
    """Not after `patience` idle layers, nor if as much again as it has gained would leave it behind its rival."""
    is_patient = len(scores) - _layers_to_keep(scores, settings.delta) < patience
    return is_patient and (len(scores) == 1 or 2 * max(scores) - scores[0] >= settings.rival)


@dataclass(eq=False)
class Cascade(Saveable):
    source_bins: list[Bins]
    n_outputs: int
    layers: list[Layer]
    scores: Array  # of every layer that was grown, kept or not
    predictor: Guest | None = None

    @classmethod
    def fit(
        cls, sources: Sequence[Table], outcome: Outcome, settings: CascadeSettings, runtime: Runtime
    ) -> tuple["Cascade", list[Array]]:
        """Also returns the held-out vectors of the last layer that is kept."""
        score = make_scorer(settings.metric, outcome, settings.seed, runtime)
        bins = [Bins.fit(table, runtime) for table in sources]
        binned = [(table, each.encode(table, runtime)) for table, each in zip(sources, bins, strict=True)]
        least = len(sources) + 1 if len(sources) > 1 else 1  # so that every source is read, beside a layer's output
        patience = settings.patience or max(len(sources), 2)
        layers: list[Layer] = []
        scores: list[float] = []
        kept_vectors: list[Array] = []
        carried, n_best = None, 0
        while len(layers) < settings.max_layers and (len(layers) < least or _may_improve(scores, patience, settings)):
            title = f"layer {len(layers) + 1}"
            with stage(title), runtime.progress(f"Cascade {title}", len(settings.forests) * settings.n_trees):
                seeded = settings._replace(seed=child_seed(settings.seed, len(layers)))
                layer, vectors = Layer.fit(binned[_turn(len(layers), binned)], carried, outcome, seeded, runtime)
                layers.append(layer)
                scores.append(score(_mean(vectors)))
                carried, n_best = _carried(vectors), _layers_to_keep(scores, settings.delta)
                kept_vectors = vectors if len(layers) <= max(n_best, least) else kept_vectors
        cascade = cls(bins, outcome.n_outputs, layers[: max(n_best, least)], np.array(scores))
        if settings.predictor is not None:
            X = _guest_input(sources[_turn(len(cascade.layers), sources)].block(CPU), _carried(kept_vectors))
            cascade.predictor = Guest.fit(settings.predictor, X, outcome, settings.seed)
        return cascade, kept_vectors

    @property
    def widths(self) -> list[int]:
        return [len(bins.edges) for bins in self.source_bins]

    def transform(self, sources: Sequence[Array], runtime: Runtime) -> list[Array]:
        """What each member of the last layer predicts."""
        codes = [bins.encode_block(source, runtime)[0] for bins, source in zip(self.source_bins, sources, strict=True)]
        vectors: list[Array] = []
        for nth, layer in enumerate(self.layers):
            turn, carried = _turn(nth, sources), _carried(vectors) if vectors else None
            vectors = layer.predict(sources[turn], codes[turn], carried, runtime)
        return vectors

    def conclude(self, vectors: list[Array], sources: Sequence[Array] = ()) -> Array:
        if self.predictor is None:
            return _mean(vectors)
        X = _guest_input(sources[_turn(len(self.layers), sources)], _carried(vectors))
        return device_of(vectors[0]).put(self.predictor.predict(X))

    def predict(self, sources: Sequence[Array], runtime: Runtime) -> Array:
        return self.conclude(self.transform(sources, runtime), sources)

    def importances(self) -> Array:
        """Of the sources' columns. What a layer draws from a member before it goes to the columns that one read."""
        traced = [np.zeros(width) for width in self.widths]
        layers = self.layers if self.predictor is None else [*self.layers, Layer(None, [], [self.predictor])]
        shares = np.zeros(0)
        for nth, layer in reversed(list(enumerate(layers))):
            source = traced[_turn(nth, traced)]
            n_carried = len(layers[nth - 1]) * self.n_outputs if nth else 0
            shares = shares if shares.any() or any(map(np.any, traced)) else np.ones(len(layer))
            drawn = shares @ layer.importances(len(source) + n_carried)
            source += drawn[: len(source)]
            shares = drawn[len(source) :].reshape(-1, self.n_outputs).sum(axis=1)
        return as_shares(np.concatenate(traced))

    def _check_state(self) -> None:
        ensure(self.layers and self.source_bins and all(self.layers), "the cascade has an empty part")
        ensure(type(self.n_outputs) is int and isinstance(self.predictor, Guest | None), "the cascade has a wrong part")
        for nth, layer in enumerate(self.layers):
            n_carried = 0 if layer.carried_bins is None else len(layer.carried_bins.edges)
            ensure(
                n_carried == (len(self.layers[nth - 1]) * self.n_outputs if nth else 0), "layers do not fit together"
            )
            shape = (self.n_outputs, self.widths[_turn(nth, self.widths)] + n_carried)
            ensure(
                all((trees.n_outputs, trees.reach) == shape for trees in layer.forests),
                "a forest does not fit its layer",
            )
