"""The final vote: each voter is sharpened, then weighed by its held-out Brier score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlwgpu.deep.weights import proportional
from mlwgpu.device import Array, device_of, to_host
from mlwgpu.forest.bins import scattered_rows
from mlwgpu.forest.checks import ensure
from mlwgpu.forest.trees import class_shares
from mlwgpu.saving import Saveable

FLOOR = 0.001
POWERS = np.array([4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64]) / 8
TEMPERATURE, TEMPERATURE_SAMPLES = 0.05, 400  # past this many samples, a smaller difference in score is real
OWN_VOTERS = ("scan_cascade", "scan", "plain_cascade")  # they come first
LEAST_MERIT = 0.001  # of the best of those; a voter with less gets no weight, so that a prediction need not ask it
MOST_VALUES = 1 << 19  # of one voter, that its power and weight are fitted on


def sharpen(vectors: Array, power: float) -> Array:
    """(p + FLOOR) ** power, normalised. Powers are eighths, so roots and products do, which round alike everywhere."""
    xp, eighths = device_of(vectors).xp, round(8 * power)
    base = (vectors + FLOOR) / (vectors.max(axis=1, keepdims=True) + FLOOR)
    factor, result = xp.sqrt(xp.sqrt(xp.sqrt(base))), float(1 << 48)
    for bit in range(eighths.bit_length()):
        result, factor = result * factor if eighths >> bit & 1 else result, factor * factor
    return class_shares(xp.ceil(result).astype(np.int64))


@dataclass(eq=False)
class Vote(Saveable):
    sharpness: Array
    weights: Array

    def combine(self, vectors: Sequence[Array]) -> Array:
        """`vectors` is voters by samples by classes."""
        voters = zip(vectors, self.sharpness.tolist(), self.weights.tolist(), strict=True)
        return sum(weight * sharpen(each, power) for each, power, weight in voters if weight)

    def _check_state(self) -> None:
        ensure(self.weights.ndim == 1 and self.weights.shape == self.sharpness.shape, "the vote has a wrong shape")
        ensure(np.isin(self.sharpness, POWERS).all() and (self.weights >= 0).all(), "the vote has wrong values")


def fit_vote(vectors: Sequence[Array], labels: Array, sample_weight: Array = None) -> Vote:
    """From held-out vectors, voters by samples by classes, and each sample's class as a place among them."""
    n_classes = vectors[0].shape[1]
    rows = np.arange(len(labels)) if sample_weight is None else np.flatnonzero(sample_weight)
    rows = rows[scattered_rows(len(rows), max(MOST_VALUES // n_classes, 1000))]
    truth, weights = (
        to_host(labels)[rows, None] == np.arange(n_classes),
        None if sample_weight is None else sample_weight[rows],
    )

    def brier(voter: Array, power: float) -> float:
        return np.average(np.square(sharpen(voter, power) - truth).sum(axis=1), weights=weights)

    scores = np.array(
        [[brier(voter, power) for power in POWERS] for voter in (to_host(each[rows]) for each in vectors)]
    )
    temperature = TEMPERATURE * min(1, math.sqrt(TEMPERATURE_SAMPLES / len(rows)))
    merits = [math.exp((scores.min() - score) / temperature) for score in scores.min(axis=1)]
    least = LEAST_MERIT * max(merits[: len(OWN_VOTERS)])
    return Vote(POWERS[scores.argmin(axis=1)], proportional([merit * (merit >= least) for merit in merits]))
