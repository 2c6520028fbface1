"""HUM with a 95% interval. It costs too much to bootstrap, so the interval is a jackknife's over stratified parts."""

import math
from typing import Any

import numpy as np
from scipy import stats

from mlwgpu.deep.hum import RANDOM_TUPLES, hum_score, make_tuples
from mlwgpu.kernels.cpu.compile import kernel
from mlwgpu.kernels.weight_rules import MAX_HUM_CLASSES, Tuples, count_cheapest, pick_tuple
from mlwgpu.study.folds import inner_splits

PARTS = 10


@kernel
def _score_tuples(tuples: Tuples, n_orders: int, members: np.ndarray, credits: np.ndarray) -> None:
    """Fills in each tuple's row of `members`, and what it earns."""
    for number in range(tuples.n_tuples):
        pick_tuple(tuples, number, members[number])
        n_tied = count_cheapest(tuples, members[number], n_orders)
        credits[number] = 1 / n_tied if n_tied else 0.0


def _scored_tuples(y: np.ndarray, proba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All tuples, or random ones if they are many: their samples (tuples, classes), and their credits."""
    sizes, by_class = np.bincount(y), np.argsort(y, kind="stable")
    tuples = make_tuples(proba[by_class], sizes, RANDOM_TUPLES, 0)
    members, credits = np.empty((tuples.n_tuples, len(sizes)), dtype=np.int64), np.empty(tuples.n_tuples)
    _score_tuples(tuples, math.factorial(len(sizes)), members, credits)
    return by_class[members // len(sizes)], credits


def jackknife_parts(y: np.ndarray, groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """Whole groups, numbered from 0 and dealt by their first sample's class. No part holds all of a class."""
    first = np.unique(groups, return_index=True)[1]
    parts = (np.flatnonzero(np.isin(groups, dealt)) for _, dealt in inner_splits(y[first], PARTS, seed=seed))
    return [part for part in parts if np.isin(y[part], np.delete(y, part)).all()]


def hum_without_each(y: np.ndarray, proba: np.ndarray, parts: list[np.ndarray], **where: Any) -> np.ndarray:
    """Tuples are scored once; leaving a part out only drops those that have a sample in it."""
    kept = [~np.isin(np.arange(len(y)), part) for part in parts]
    if proba.shape[1] > MAX_HUM_CLASSES:  # the pairwise AUC that stands in for HUM there is quick
        return np.array([hum_score(y[rows], proba[rows], **where) for rows in kept])
    samples, credits = _scored_tuples(y, proba)
    return np.array([credits[rows[samples].all(axis=1)].mean() for rows in kept])


def jackknife_margin(without_each: np.ndarray) -> float:
    """Half the width of a 95% interval, from a statistic's values without each part."""
    degrees = len(without_each) - 1
    return float(stats.t.ppf(0.975, degrees) * np.sqrt(degrees * without_each.var())) if degrees > 0 else np.nan
