"""Decision fusion (Dong et al., staging paper): the modalities' vectors, weighted by their accuracies."""

import numpy as np
from numpy.typing import ArrayLike

from mlwgpu.deep.weights import proportional


def fusion_weights(accuracies: ArrayLike) -> np.ndarray:
    """γ: each modality's share of the summed accuracies."""
    return proportional(np.maximum(accuracies, 1e-12))  # a sample whose modalities all scored 0 still gets an answer


def fuse(vectors: np.ndarray, gamma: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Σ γ·h over the modalities that a sample has, with γ rescaled to them; `prior` if it has none.

    `vectors` is (modalities, samples, classes), and NaN where a sample lacks a modality.
    """
    weights = gamma[:, None, None] * np.isfinite(vectors[:, :, :1])
    total = weights.sum(axis=0)
    fused = np.tile(prior, (vectors.shape[1], 1))
    return np.divide((weights * np.nan_to_num(vectors)).sum(axis=0), total, out=fused, where=total > 0)
