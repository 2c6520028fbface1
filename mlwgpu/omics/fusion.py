"""Decision fusion (Dong et al., staging paper): the modalities' vectors, weighted by their accuracies.

A mean of vectors that disagree is flatter than its accuracy warrants, so it is then sharpened as a voter is.
`vectors` is always (modalities, samples, classes), and NaN where a sample lacks a modality.
"""

import numpy as np
from numpy.typing import ArrayLike

from mlwgpu.deep.vote import fit_vote, sharpen
from mlwgpu.deep.weights import proportional

FEWEST_SAMPLES = 20  # that a power is fitted on


def fusion_weights(accuracies: ArrayLike) -> np.ndarray:
    """γ: each modality's share of the summed accuracies."""
    return proportional(np.maximum(accuracies, 1e-12))  # a sample whose modalities all scored 0 still gets an answer


def _present(vectors: np.ndarray) -> np.ndarray:
    return np.isfinite(vectors[:, :, 0])


def _weighted_mean(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights` is (modalities, samples)."""
    return np.einsum("ms,msc->sc", weights / weights.sum(axis=0), np.nan_to_num(vectors))


def fuse(vectors: np.ndarray, gamma: np.ndarray, prior: np.ndarray, sharpness: ArrayLike = ()) -> np.ndarray:
    """Σ γ·h over the modalities that a sample has, with γ rescaled to them; `prior` if it has none.

    `sharpness` holds the powers for samples with 2, 3, ... modalities. Without it, this is the paper's rule.
    """
    present = _present(vectors)
    counts, fused = present.sum(axis=0), np.tile(prior, (vectors.shape[1], 1))
    fused[counts > 0] = _weighted_mean(vectors[:, counts > 0], gamma[:, None] * present[:, counts > 0])
    for count, power in enumerate(np.ravel(sharpness), start=2):
        if power != 1 and (counts == count).any():
            fused[counts == count] = sharpen(fused[counts == count], power)
    return fused


def fit_sharpness(held_out: np.ndarray, gamma: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The powers of least Brier score for 2, 3, ... modalities. With too few samples, the one before holds."""
    powers = [1.0]
    for count in range(2, len(gamma) + 1):
        rows = _present(held_out).sum(axis=0) >= count
        if rows.sum() < FEWEST_SAMPLES:
            powers.append(powers[-1])
            continue
        fused = _fusions_of(count, held_out[:, rows], gamma)
        powers.append(fit_vote([fused], np.tile(y[rows], len(gamma))).sharpness[0])
    return np.array(powers[1:])


def _fusions_of(count: int, vectors: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """Each sample fused from only `count` of its modalities, starting from each modality in turn."""
    present, fusions = _present(vectors), []
    for start in range(len(gamma)):
        place = np.roll(np.roll(present, -start, axis=0).cumsum(axis=0), start, axis=0)
        fusions.append(_weighted_mean(vectors, gamma[:, None] * (present & (place <= count))))
    return np.concatenate(fusions)
