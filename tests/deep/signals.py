"""Data that scanning suits."""

import numpy as np


def bumps(n_samples, shape=(24,), n_classes=3, seed=0):
    """The class is the height of a short bump, anywhere along the first axis."""
    rng = np.random.default_rng(seed)
    y, X = np.arange(n_samples) % n_classes, rng.normal(size=(n_samples, *shape))
    for sample, label, start in zip(X, y, rng.integers(0, shape[0] - 2, n_samples), strict=True):
        sample[start : start + 3] += (4 * label - 4) / np.sqrt(sample[0].size)
    return X, y
