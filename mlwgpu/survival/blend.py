"""The indices' common scale and weights, from their values on patients whom they have not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlwgpu.profiling import stage
from mlwgpu.study.folds import inner_splits
from mlwgpu.survival.indices import Patients, Recipe, fit_indices
from mlwgpu.survival.metrics import Concordance
from mlwgpu.survival.swarm import ParticleSwarm


class Blend(NamedTuple):
    low: np.ndarray
    span: np.ndarray
    weights: np.ndarray
    c_index: np.ndarray  # of each index alone; NaN if no fold reproduced it
    threshold: float


def out_of_fold(
    roles: list[str], patients: Patients, recipe: Recipe, n_folds: int, advance: Callable[[float], None]
) -> np.ndarray:
    """Each index as fitted without the patient. In a fold that has no such index, everyone gets its mean, 0."""
    held_out = np.zeros((len(patients.y), len(roles)))
    for train, test in inner_splits(patients.y["event"], n_folds, seed=recipe.seed):
        for index in fit_indices(patients.take(train), recipe).indices:
            if index.role in roles:
                held_out[test, roles.index(index.role)] = index(patients.expression[test])
        advance(1)
    return held_out


def reproduced(held_out: np.ndarray) -> np.ndarray:
    """Which indices some fold had."""
    return np.ptp(held_out, axis=0) > 0


def fit_blend(
    held_out: np.ndarray, in_training: np.ndarray, weighed: np.ndarray, y: np.ndarray, swarm: ParticleSwarm
) -> Blend:
    """Only the `weighed` indices get a weight. One that no fold reproduced is scaled by its values `in_training`."""
    tested, concordance = reproduced(held_out), Concordance(y)
    reference = np.where(tested, held_out, in_training)
    low, span = reference.min(axis=0), np.ptp(reference, axis=0)
    scaled, weights = (held_out - low) / span, np.zeros(len(tested))
    with stage("swarm"):
        candidates = scaled[:, weighed]
        weights[weighed] = swarm.maximize(lambda w: concordance(candidates @ w), candidates.shape[1])
    c_index = np.where(tested, [concordance(column) for column in held_out.T], np.nan)
    return Blend(low, span, weights, c_index, float(np.median(scaled @ weights)))
