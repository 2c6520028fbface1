"""Simulated patients."""

import numpy as np
import pandas as pd

from mlwgpu.survival import make_outcome


def outcome(log_hazard, rng, tied=False):
    death, loss = rng.exponential(30 * np.exp(-log_hazard)), rng.exponential(70, len(log_hazard))
    time = np.minimum(death, loss)
    return make_outcome(np.ceil(time / 6) if tied else time, death <= loss)


def blocks(rng, n_samples, sizes, n_noise=0, noise=0.6):
    """(Genes that follow one factor a block, then unrelated ones; the factors; each gene's block from 1)."""
    factors = rng.normal(size=(n_samples, len(sizes)))
    labels = np.repeat([*range(1, len(sizes) + 1), 0], [*sizes, n_noise])
    signal = np.column_stack([np.zeros(n_samples), factors])[:, labels]
    return signal + noise * rng.normal(size=signal.shape), factors, labels


def cohort(seed=0, n_imaged=70, n_others=130):
    """(Genes, outcome, images). The first block of genes raises the risk, and shrinks the feature `rim`."""
    rng = np.random.default_rng(seed)
    X, factors, _ = blocks(rng, n_imaged + n_others, [14, 14], n_noise=84)
    ids = pd.Index([f"P{number:03}" for number in range(len(X))], name="id")
    genes = pd.DataFrame(X, ids, [f"G{number}" for number in range(X.shape[1])])
    images = pd.DataFrame(rng.normal(size=(n_imaged, 6)), ids[:n_imaged], ["a", "b", "rim", "c", "d", "e"])
    images["rim"] = 0.3 * images["rim"] - factors[:n_imaged, 0]
    images.iloc[3, 2] = np.nan
    return genes, outcome(1.3 * factors[:, 0], rng), images
