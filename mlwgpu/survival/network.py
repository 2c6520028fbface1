"""The co-expression network of WGCNA (Zhang and Horvath 2005), written once for NumPy and CuPy."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import linregress
from sklearn.utils import check_array

from mlwgpu.device import CPU, Array, Device, device_of, resolve_device, to_host

MAX_GENES = 60_000
BLOCK_ROWS = {"cpu": 256, "cuda": 2048}
MIN_SHARED_SAMPLES = 3  # two points always correlate perfectly
SMALLEST_ADJACENCY = 1e-15  # products of smaller ones are subnormal in float32, which is slow on CPUs
# The host holds the float32 overlap, its float64 upper triangle and SciPy's copy of that; a GPU, the adjacency.
BYTES_PER_PAIR = {"cpu": 12, "cuda": 5}


def _check_network_fits(n_genes: int, device: Device) -> None:
    if n_genes > MAX_GENES:
        raise ValueError(f"WGCNA takes at most {MAX_GENES:,} genes, not {n_genes:,}. Keep the most variable ones.")
    for place in {CPU, device}:
        needed, free = BYTES_PER_PAIR[place.name] * n_genes**2, place.free_bytes()
        if needed > free:
            raise ValueError(
                f"A network of {n_genes:,} genes needs {needed / 1e9:.1f} GB of {place.name} memory, and "
                f"{free / 1e9:.1f} GB are free. Keep the most variable genes."
            )


def standardize(X: Array) -> Array:
    """Columns with mean 0 and variance 1 over their observed values. Gaps and constant columns become 0."""
    xp = device_of(X).xp
    seen = ~xp.isnan(X)
    count = xp.maximum(seen.sum(axis=0), 1)
    varies = xp.where(seen, X, -xp.inf).max(axis=0) > xp.where(seen, X, xp.inf).min(axis=0)
    centred = xp.where(seen & varies, X - xp.nansum(X, axis=0) / count, 0.0)
    spread = xp.sqrt((centred**2).sum(axis=0) / count)
    return centred / xp.where(spread > 0, spread, 1.0)


def _pairwise_correlation(a: Array, seen_a: Array, b: Array, seen_b: Array) -> Array:
    """Pearson's r of each column of `a` with each of `b` over the samples that both have; 0 where undefined."""
    xp = device_of(a).xp
    shared = seen_a.T @ seen_b
    sum_a, sum_b = a.T @ seen_b, seen_a.T @ b
    spread_a = shared * ((a * a).T @ seen_b) - sum_a * sum_a
    spread_b = shared * (seen_a.T @ (b * b)) - sum_b * sum_b
    defined = (shared >= MIN_SHARED_SAMPLES) & (xp.minimum(spread_a, spread_b) > 1e-9)
    covariance = shared * (a.T @ b) - sum_a * sum_b
    return covariance / xp.sqrt(xp.where(defined, spread_a * spread_b, xp.inf))


def _upper_blocks(n_genes: int, device: Device) -> Iterator[tuple[slice, slice]]:
    """(rows, columns) of strips that cover the upper triangle of a symmetric matrix."""
    step = BLOCK_ROWS[device.name]
    for start in range(0, n_genes, step):
        yield slice(start, start + step), slice(start, n_genes)


def _strength_blocks(X: Array) -> Iterator[tuple[slice, slice, Array]]:
    """Strips of the upper triangle of |correlation|, with a zero diagonal."""
    device = device_of(X)
    xp, Z = device.xp, standardize(X)
    seen = (~xp.isnan(X)).astype(Z.dtype)
    complete = bool(seen.all())
    for rows, columns in _upper_blocks(X.shape[1], device):
        if complete:
            block = Z[:, rows].T @ Z[:, columns] / len(Z)
        else:
            block = _pairwise_correlation(Z[:, rows], seen[:, rows], Z[:, columns], seen[:, columns])
        block = xp.minimum(xp.abs(block), 1.0)
        diagonal = xp.arange(len(block))
        block[diagonal, diagonal] = 0.0
        yield rows, columns, block


def _adjacency(X: Array, power: float) -> Array:
    xp = device_of(X).xp
    adjacency = xp.empty((X.shape[1], X.shape[1]), dtype=np.float32)
    for rows, columns, strength in _strength_blocks(X):
        block = xp.where(strength > SMALLEST_ADJACENCY ** (1 / power), strength**power, 0.0).astype(np.float32)
        adjacency[rows, columns], adjacency[columns, rows] = block, block.T
    return adjacency


def _checked(X: ArrayLike, device: str) -> Array:
    X = check_array(to_host(X), dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=MIN_SHARED_SAMPLES)
    place = resolve_device(device)
    _check_network_fits(np.shape(X)[1], place)
    return place.put(X)


def topological_overlap(X: ArrayLike, power: float = 5, device: str = "auto") -> np.ndarray:
    """The unsigned topological overlap of the columns of X, as float32 with a unit diagonal.

    With a = |cor|^power and k its row sums, the overlap is (Σ_u a_iu a_uj + a_ij) / (min(k_i, k_j) + 1 − a_ij).
    The device holds the adjacency and one strip of the result at a time.
    """
    if not power > 0:
        raise ValueError(f"power must be positive, not {power!r}.")
    adjacency = _adjacency(_checked(X, device), power)
    where = device_of(adjacency)
    degree = adjacency.sum(axis=1, dtype=np.float64).astype(np.float32)
    overlap = np.empty(adjacency.shape, dtype=np.float32)
    for rows, columns in _upper_blocks(len(adjacency), where):
        direct = adjacency[rows, columns]
        shared = adjacency[rows] @ adjacency[columns].T
        block = to_host((shared + direct) / (where.xp.minimum(degree[rows, None], degree[None, columns]) + 1 - direct))
        overlap[rows, columns], overlap[columns, rows] = block, block.T
    np.fill_diagonal(overlap, 1.0)
    return overlap


def _scale_free_fit(degree: np.ndarray) -> tuple[float, float]:
    """R² and slope of log frequency on log degree, over those of ten equal bins that hold genes."""
    counts, edges = np.histogram(degree, bins=10)
    totals = np.histogram(degree, bins=edges, weights=degree)[0]
    used = totals > 0
    if used.sum() < 3:
        return np.nan, np.nan
    line = linregress(np.log10(totals[used] / counts[used]), np.log10(counts[used] / len(degree)))
    return line.rvalue**2, line.slope


def soft_threshold(
    X: ArrayLike, powers: Sequence[float] = (*range(1, 11), *range(12, 21, 2)), device: str = "auto"
) -> pd.DataFrame:
    """How close each power brings the network to a scale-free one, and how connected it leaves the genes.

    The usual choice is the lowest power with a negative `slope` and an `r_squared` above 0.85.
    """
    if len(powers) == 0 or min(powers) <= 0:
        raise ValueError(f"powers must be positive numbers, not {powers!r}.")
    values = _checked(X, device)
    degrees = device_of(values).xp.zeros((len(powers), values.shape[1]))
    for rows, columns, strength in _strength_blocks(values):
        for degree, power in zip(degrees, powers, strict=True):
            block = strength**power
            degree[rows] += block[:, len(block) :].sum(axis=1)
            degree[columns] += block.sum(axis=0)
    return pd.DataFrame(
        [(*_scale_free_fit(k), k.mean(), np.median(k), k.max()) for k in to_host(degrees)],
        index=pd.Index(powers, name="power"),
        columns=["r_squared", "slope", "mean_degree", "median_degree", "max_degree"],
    )
