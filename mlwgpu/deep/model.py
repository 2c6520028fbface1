"""MLW-gcForest, and the vote that decides how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from mlwgpu.deep.cascade import Cascade, CascadeSettings, paired_forests, side_by_side
from mlwgpu.deep.guests import Guest, check_guest, held_out_vectors
from mlwgpu.deep.scan import Reading
from mlwgpu.deep.scanner import Scanning
from mlwgpu.deep.stopping import make_scorer
from mlwgpu.deep.vote import OWN_VOTERS, Vote, fit_vote
from mlwgpu.device import Array, device_of, to_host
from mlwgpu.forest.base import Classifier
from mlwgpu.forest.checks import ensure, listed, not_negative, one_of, whole
from mlwgpu.forest.importance import as_shares
from mlwgpu.forest.outcome import Outcome
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.table import Table, unmasked
from mlwgpu.forest.training import child_seed
from mlwgpu.profiling import stage

MANY_SAMPLES, LARGE_CASCADE_TREES = 50_000, 60  # a layer of 1,200 trees on 200,000 samples takes a minute and 1 GB
TREES_PER_CLASS = 3  # with fewer, a layer's vectors are too coarse
MANY_VOTES = 500_000  # samples times classes: trees deepen and layers widen with the classes


def _guest_samples(X: Any) -> Any:
    """A frame or a sparse matrix as it is, for pipelines that need one; anything else as a table on the host."""
    if hasattr(X, "columns") or sparse.issparse(X):
        return X.tocsr() if sparse.issparse(X) else X
    samples = np.asarray(unmasked(to_host(X)))
    return samples.reshape(len(samples), -1)


@dataclass(eq=False, repr=False, kw_only=True)
class MLWGCForestClassifier(Classifier, Scanning):
    """Scans windows, weighs their forests (α) and sizes (β), and grows a cascade on them (Dong et al. 2019).

    Scanning helps only if neighbouring columns belong together, so by default that cascade is one voter of several,
    weighed by their held-out scores. `voting="published"` uses it alone.
    """

    voting: str = "weighted"
    extra_voters: Sequence[Any] = ()
    n_cascade_trees: int | None = None
    n_estimators: int = 2
    wiring: str = "cycle"
    max_layers: int = 20
    n_tolerant_rounds: int | None = None
    delta: float = 0.0
    metric: str = "accuracy"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Samples of one group are held out together."""
        with self._fitting(X) as (table, runtime):
            outcome, seed = self._deal_folds(y, len(table), sample_weight, groups)
            guests, settings = self._named_guests(outcome), self._cascade_settings(outcome, seed, runtime)
            guest_votes = self._fit_guests([guest for _, guest in guests], X, outcome, seed, runtime)  # may refuse X
            readings = self._fit_scan(table, outcome, seed, runtime)
            self.plain_cascade_: Cascade | None = None
            others = []
            if self.voting == "weighted":
                with stage("cascade on the columns"):
                    plain = settings._replace(seed=child_seed(seed, -2))
                    self.plain_cascade_, held_out = Cascade.fit([table], outcome, plain, runtime)
                others = [self.scan_.opinion(readings), self.plain_cascade_.conclude(held_out)]
                is_large = len(table) > min(MANY_SAMPLES, MANY_VOTES // outcome.n_outputs)
                if is_large and self.n_tolerant_rounds is None:  # layers are dear, and scores steady
                    settings = settings._replace(rival=self.plain_cascade_.scores.max())
            sources = [Table(source) for source in self._sources(readings, self.wiring == "cycle")]
            with stage("cascade on the scan"):
                self.cascade_, held_out = Cascade.fit(sources, outcome, settings, runtime)
            self.layer_scores_, self.n_layers_ = self.cascade_.scores, len(self.cascade_.layers)
            voters = [self.cascade_.conclude(held_out), *others]
            self.voter_names_ = [*OWN_VOTERS[: len(voters)], *(name for name, _ in guests)]
            voters += guest_votes
            self.voter_scores_ = np.array(list(map(make_scorer("accuracy", outcome, seed, runtime), voters)))
            with stage("vote"):
                self.vote_ = (
                    fit_vote(voters, outcome.labels, outcome.weights) if len(voters) > 1 else Vote(*np.ones((2, 1)))
                )
        return self

    def _named_guests(self, outcome: Outcome) -> list[tuple[str, Any]]:
        voters = listed("extra_voters", self.extra_voters)
        if one_of("voting", self.voting, ("weighted", "published")) == "published" and voters:
            raise ValueError("extra_voters have no say under voting='published'. Use voting='weighted'.")
        named = [v if isinstance(v, tuple | list) and len(v) == 2 else (type(v).__name__, v) for v in voters]
        return [(name, check_guest("extra_voters", guest, outcome)) for name, guest in named]

    def _cascade_trees(self, outcome: Outcome) -> int:
        if self.n_cascade_trees is not None:
            return whole("n_cascade_trees", self.n_cascade_trees)
        n_trees, most = whole("n_trees", self.n_trees), max(LARGE_CASCADE_TREES, TREES_PER_CLASS * outcome.n_outputs)
        return min(n_trees, most) if len(outcome) > MANY_SAMPLES else n_trees

    def _fewest_trees(self, outcome: Outcome) -> int:
        return min(super()._fewest_trees(outcome), self._cascade_trees(outcome))

    def _cascade_settings(self, outcome: Outcome, seed: int, runtime: Runtime) -> CascadeSettings:
        """Checked before the scan, so that a mistake costs no time."""
        one_of("wiring", self.wiring, ("cycle", "concatenate"))
        make_scorer(self.metric, outcome, seed, runtime)
        shape, rounds = replace(self._tree_settings(), min_samples_split=2), self.n_tolerant_rounds
        return CascadeSettings(
            forests=paired_forests(shape, whole("n_estimators", self.n_estimators)),
            n_trees=self._cascade_trees(outcome),
            max_layers=whole("max_layers", self.max_layers),
            patience=None if rounds is None else whole("n_tolerant_rounds", rounds),
            delta=not_negative("delta", self.delta),
            metric=self.metric,
            engine=self.engine,
            seed=child_seed(seed, -1),
        )

    def _fit_guests(self, guests: list[Any], X: Any, outcome: Outcome, seed: int, runtime: Runtime) -> list[Array]:
        samples = _guest_samples(X) if guests else None
        self.extra_voters_ = [Guest.fit(guest, samples, outcome, seed) for guest in guests]
        return [runtime.device.put(held_out_vectors(guest, samples, outcome, seed)) for guest in guests]

    @staticmethod
    def _sources(readings: list[Reading], cycle: bool) -> list[Array]:
        """Trees ignore positive factors, so they read the vectors without α and β, whose products would round."""
        sources = [reading.vectors.reshape(len(reading.vectors), -1) for reading in readings]
        return sources if cycle else [side_by_side(sources)]

    def _own_votes(self, asked: Array, block: Array, runtime: Runtime) -> Array:
        """Samples by voters by classes; zeros for a voter that is not `asked`."""
        votes = runtime.device.xp.zeros((len(block), min(len(asked), len(OWN_VOTERS)), len(self.classes_)))
        readings = self.scan_.read(block, runtime) if asked[:2].any() else []
        if asked[0]:
            votes[:, 0] = self.cascade_.predict(self._sources(readings, len(self.cascade_.source_bins) > 1), runtime)
        if self.plain_cascade_ is not None and asked[1]:
            votes[:, 1] = self.scan_.opinion(readings)
        if self.plain_cascade_ is not None and asked[2]:
            votes[:, 2] = self.plain_cascade_.predict([block], runtime)
        return votes

    def _ask(self, X: Any, asked: Array) -> Array:
        home, own = device_of(X), self._map_blocks(X, partial(self._own_votes, asked), sum(self.scan_.widths))
        samples = _guest_samples(X) if self.extra_voters_ else None
        return home.xp.stack([*own.swapaxes(0, 1), *(home.put(guest.predict(samples)) for guest in self.extra_voters_)])

    def voter_proba(self, X: Any) -> Array:
        """Voters by samples by classes, before sharpening, in the order of `voter_names_`."""
        return self._ask(X, np.ones(len(self.voter_weights_), bool))

    def predict_proba(self, X: Any) -> Array:
        """The voters' weighted mean, in the order of `classes_`. If the scan has no say, it is not read."""
        voters = self._ask(X, self.voter_weights_ > 0)
        return self.vote_.combine(voters) if len(voters) > 1 else voters[0]

    @property
    def voter_weights_(self) -> Array:
        self._ensure_fitted()
        return self.vote_.weights

    @property
    def voter_sharpness_(self) -> Array:
        self._ensure_fitted()
        return self.vote_.sharpness

    @property
    def feature_importances_(self) -> Array:
        """One value for each column of X, flattened, traced back through the vote, the layers and the windows."""
        weights = self.voter_weights_
        of_scan = weights[0] * self.cascade_.importances()
        if self.plain_cascade_ is None:
            return as_shares(self.scan_.trace(of_scan))
        direct = [
            self.plain_cascade_.importances(),
            *(guest.importances(self.n_features_in_) for guest in self.extra_voters_),
        ]
        return as_shares(self.scan_.trace(of_scan + weights[1] * self.scan_.output_weights()) + weights[2:] @ direct)

    def _check_state(self) -> None:
        super()._check_state()
        if self.__sklearn_is_fitted__():
            plain, widths = self.plain_cascade_, self.scan_.widths
            ensure(self.cascade_.widths in (widths, [sum(widths)]), "the cascade does not match the scan")
            ensure(plain is None or plain.widths == [self.n_features_in_], "a cascade does not match the columns")
            for cascade in filter(None, (self.cascade_, plain)):
                self._check_classes(cascade.n_outputs)
            n_voters = (1 if plain is None else len(OWN_VOTERS)) + len(self.extra_voters_)
            ensure(len(self.vote_.weights) == n_voters, "the vote does not match its voters")
