"""Scores of held-out class probabilities, with 95% intervals.

`y` holds class numbers, which are the columns of `proba`. `proba` is (samples, classes), or (repeats, samples, classes)
for repeated cross-validation: a score is then the mean over repeats. Intervals resample whole groups, so they show the
luck of which patients were tested, not that of which ones trained the model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, stats
from sklearn.metrics import roc_curve

from mlwgpu.deep.hum import hum_score
from mlwgpu.study.folds import group_codes
from mlwgpu.study.hum_interval import hum_without_each, jackknife_margin, jackknife_parts

ESTIMATES = ("accuracy", "precision", "recall", "f1", "auc", "hum")
_BATCH_CELLS = 4_000_000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Scores:
    """Precision, recall, F1 and one-vs-rest AUC are macro averages over the classes that were tested."""

    accuracy: Estimate
    precision: Estimate
    recall: Estimate
    f1: Estimate
    auc: Estimate
    hum: Estimate
    confidence: float  # the mean probability given to the predicted class
    confusion: np.ndarray  # true class by predicted class, summed over repeats
    per_class: pd.DataFrame  # a row a class: samples, precision, recall, specificity, f1, auc
    roc: list[tuple[np.ndarray, np.ndarray]]  # a class's false and true positive rates; empty if it was not tested

    def as_json(self, classes: ArrayLike) -> dict[str, Any]:
        estimates: dict[str, Estimate] = {name: getattr(self, name) for name in ESTIMATES}
        return {
            **{name: estimate.value for name, estimate in estimates.items()},
            "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
            "mean_confidence": self.confidence,
            "per_class": self.per_class.set_axis([str(name) for name in np.asarray(classes)]).to_dict("index"),
            "confusion": self.confusion.tolist(),
        }


def resample_counts(groups: np.ndarray, seed: int = 0) -> Iterator[np.ndarray]:
    """Batches of bootstrap counts, (resamples, samples). `groups` numbers the groups from 0."""
    n_groups = int(groups.max()) + 1
    total = 1000 if len(groups) <= 5000 else 200
    batch = max(1, _BATCH_CELLS // len(groups))
    rng = np.random.default_rng(seed)
    for start in range(0, total, batch):
        counts = rng.multinomial(n_groups, np.full(n_groups, 1 / n_groups), size=min(batch, total - start))
        yield counts[:, groups].astype(np.float64)


def bootstrap(statistics: Callable[[np.ndarray], np.ndarray], groups: np.ndarray, seed: int = 0) -> list[Estimate]:
    """Percentile intervals. `statistics` maps counts (resamples, samples) to values (resamples, statistics)."""
    values = statistics(np.ones((1, len(groups))))[0]
    draws = pd.DataFrame(np.concatenate([statistics(counts) for counts in resample_counts(groups, seed)]))
    low, high = draws.quantile([0.025, 0.975]).to_numpy()
    return [Estimate(*map(float, three)) for three in zip(values, low, high, strict=True)]


def proportion(share: float, n: int) -> Estimate:
    """Wilson's interval, which unlike a bootstrap's keeps its width at a share of 0 or 1."""
    low, high = stats.binomtest(round(share * n), n).proportion_ci(method="wilson")
    return Estimate(float(share), float(min(low, share)), float(max(high, share)))


def _ratio(top: np.ndarray, bottom: np.ndarray, empty: float = np.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(top.shape, empty), where=bottom > 0)


def _sums_by(counts: np.ndarray, keys: np.ndarray, n_keys: int, keep: ArrayLike = True) -> np.ndarray:
    """For each resample, the summed counts of the kept samples of each key."""
    kept = np.flatnonzero(np.broadcast_to(keep, keys.shape))
    return (sparse.csr_array((np.ones(len(kept)), (keys[kept], kept)), shape=(n_keys, len(keys))) @ counts.T).T


def _auc(counts: np.ndarray, positive: np.ndarray, score: np.ndarray) -> np.ndarray:
    """A control counts only by the cases' scores that it is at or between, and those are often few."""
    levels = np.unique(score[positive])
    rank = np.searchsorted(levels, score) + np.searchsorted(levels, score, side="right")  # odd at a level
    cases = _sums_by(counts, rank // 2, len(levels), positive)
    controls = _sums_by(counts, rank, 2 * len(levels) + 1, ~positive)
    beaten = controls.cumsum(axis=1)[:, 1::2] - controls[:, 1::2] / 2
    return _ratio((cases * beaten).sum(axis=1), cases.sum(axis=1) * controls.sum(axis=1))


def _class_scores(counts: np.ndarray, y: np.ndarray, proba: np.ndarray) -> dict[str, np.ndarray]:
    """Each score as (resamples, classes); NaN for a class that a resample lacks."""
    n_classes, predicted = proba.shape[1], proba.argmax(axis=1)
    actual, called = _sums_by(counts, y, n_classes), _sums_by(counts, predicted, n_classes)
    hits = _sums_by(counts, y, n_classes, predicted == y)
    others = actual.sum(axis=1, keepdims=True) - actual
    return {
        "precision": np.where(actual > 0, _ratio(hits, called, 0.0), np.nan),
        "recall": _ratio(hits, actual),
        "specificity": _ratio(others - called + hits, others),
        "f1": np.where(actual > 0, _ratio(2 * hits, actual + called), np.nan),
        "auc": np.column_stack([_auc(counts, y == c, proba[:, c]) for c in range(n_classes)]),
    }


def _macro(scores: np.ndarray) -> np.ndarray:
    return _ratio(np.nansum(scores, axis=1), np.isfinite(scores).sum(axis=1))


def _hum(y: np.ndarray, repeats: np.ndarray, groups: np.ndarray, seed: int, where: dict[str, Any]) -> Estimate:
    if len(np.unique(y)) < repeats.shape[2]:
        return Estimate(np.nan, np.nan, np.nan)
    value = float(np.mean([hum_score(y, proba, **where) for proba in repeats]))
    parts = jackknife_parts(y, groups, seed)
    margin = jackknife_margin(np.mean([hum_without_each(y, proba, parts, **where) for proba in repeats], axis=0))
    return Estimate(value, *np.clip([value - margin, value + margin], 0, 1).tolist())


def _roc(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if positive.all() or not positive.any():
        return np.empty(0), np.empty(0)
    return roc_curve(np.tile(positive, len(scores)), scores.ravel())[:2]


def _as_repeats(proba: ArrayLike) -> np.ndarray:
    proba = np.asarray(proba, dtype=np.float64)
    return proba.reshape(-1, *proba.shape[-2:])


def share_correct(y: ArrayLike, proba: ArrayLike) -> np.ndarray:
    """For each sample, the share of repeats that got it right. Ties go to the lowest class."""
    return (_as_repeats(proba).argmax(axis=2) == np.asarray(y)).mean(axis=0)


def score_classes(
    y: ArrayLike, proba: ArrayLike, groups: ArrayLike | None = None, seed: int = 0, **where: Any
) -> Scores:
    """Every classification score of one model. `where` holds the `device` and `n_jobs` for HUM."""
    y, repeats = np.asarray(y), _as_repeats(proba)
    codes, n_classes = group_codes(groups, len(y)), repeats.shape[2]

    def by_class(counts: np.ndarray) -> dict[str, np.ndarray]:
        each = [_class_scores(counts, y, one) for one in repeats]
        return {name: np.mean([scores[name] for scores in each], axis=0) for name in each[0]}

    def macro_averages(counts: np.ndarray) -> np.ndarray:
        scores = by_class(counts)
        return np.column_stack([_macro(scores[name]) for name in ("precision", "recall", "f1", "auc")])

    precision, recall, f1, auc = bootstrap(macro_averages, codes, seed)
    per_class = {name: values[0] for name, values in by_class(np.ones((1, len(y)))).items()}
    cells = (y * n_classes + repeats.argmax(axis=2)).ravel()
    return Scores(
        accuracy=proportion(share_correct(y, repeats).mean(), int(codes.max()) + 1),
        precision=precision,
        recall=recall,
        f1=f1,
        auc=auc,
        hum=auc if n_classes == 2 else _hum(y, repeats, codes, seed, where),  # of two classes, it is the AUC
        confidence=float(repeats.max(axis=2).mean()),
        confusion=np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes),
        per_class=pd.DataFrame({"samples": np.bincount(y, minlength=n_classes), **per_class}),
        roc=[_roc(y == c, repeats[:, :, c]) for c in range(n_classes)],
    )


def accuracy_gain(
    correct: np.ndarray, rival_correct: np.ndarray, groups: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """How much more accurate one model is than a rival on the same samples. Both are given by `share_correct`."""
    gain = np.asarray(correct, dtype=np.float64) - rival_correct
    codes = group_codes(groups, len(gain))
    return bootstrap(lambda counts: (counts @ gain / counts.sum(axis=1))[:, None], codes, seed)[0]
