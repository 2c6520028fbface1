"""SMOTE and Gaussian noise. Both are for training rows only."""

import numpy as np

from mlwgpu.extras import require

MOST_NEIGHBOURS = 5


def oversample(
    X: np.ndarray, y: np.ndarray, wanted: np.ndarray, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """The given rows, then enough of SMOTE's for class number c to have `wanted[c]`.

    An inner fold may be left with one row of a class; that class stays as it is.
    """
    counts = np.bincount(y)
    growing = np.flatnonzero((wanted > counts) & (counts > 1))
    if not len(growing):
        return X, y
    smote = require("imblearn.over_sampling", "sparse").SMOTE(
        sampling_strategy={int(number): int(wanted[number]) for number in growing},
        k_neighbors=min(MOST_NEIGHBOURS, int(counts[counts > 1].min()) - 1),
        random_state=random,
    )
    return smote.fit_resample(X, y)


def add_noise(X: np.ndarray, sigma: float, share: float, random: np.random.RandomState) -> np.ndarray:
    """A copy in which a random `share` of the rows has Gaussian noise in every column that varies."""
    rows = random.choice(len(X), round(share * len(X)), replace=False)
    noisy = X.copy()
    noisy[rows] += random.normal(scale=sigma, size=(len(rows), X.shape[1])) * (np.ptp(X, axis=0) > 0)
    return noisy
