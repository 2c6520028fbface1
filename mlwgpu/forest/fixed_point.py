"""Weights, targets, logarithms and odds as integers, whose sums do not depend on their order."""

import math
from functools import cache

import numpy as np

from mlwgpu.device import Array
from mlwgpu.kernels.layout import MAX_DRAWS, MAX_WEIGHT
from mlwgpu.kernels.rules import LOG_ONE, LOG_TABLE

MAX_TREES = 1 << 18
TARGET_BITS = 44  # so that the votes of MAX_TREES trees fit 63 bits
SUM_BITS = 60
LEAST_STEPS, LEAST_KEPT = 16, 0.1  # units from the median, and the share of a target's values that must be that far


def _unit_for(largest: float, limit: float) -> float:
    """The least power of two that brings `largest` below `limit`. Dividing by it rounds nothing."""
    return math.ldexp(1.0, max(math.frexp(largest / limit)[1], -1000))


def whole_weights(weights: Array, n_windows: int, free_bits: int, regression: bool) -> tuple[Array, float]:
    """Integers, and what 1 stands for. A weight above zero stays above zero."""
    n_counted = int(np.count_nonzero(weights))
    total = MAX_WEIGHT // n_windows
    if regression:  # weights and targets share the bits of a sum
        total = min(total, max(1 << 22, 256 * n_counted))
    largest = weights.max()
    most = min((total - n_counted) / (weights / largest).sum(), (1 << free_bits) - 1)
    unit = _unit_for(largest, max(most, 1))
    whole = np.maximum(np.rint(weights / unit), weights > 0).astype(np.int32)
    common = int(np.gcd.reduce(whole))
    return whole // common, unit * common


def target_unit(centred: Array, total_weight: int) -> float:
    """Raises if a few huge values, or a much larger target, would leave nothing of a target's differences."""
    bits, sizes = min(TARGET_BITS, SUM_BITS - (MAX_DRAWS * total_weight).bit_length()), np.abs(centred)
    largest = float(sizes.max())
    unit = _unit_for(largest or 1.0, 1 << bits)
    n_kept, n_apart = (sizes >= min(LEAST_STEPS * unit, largest)).sum(axis=0), (sizes > 0).sum(axis=0)
    if (is_lost := n_kept < LEAST_KEPT * n_apart).any():
        sample, target = np.unravel_index(sizes.argmax(), sizes.shape)
        raise ValueError(
            f"Sample {sample} is {largest:.3g} from the median in column {target} of y. Beside that, nearly all "
            f"differences in column {is_lost.argmax()} would be rounded away. Drop it if it stands for a missing "
            "value; otherwise take logarithms, or standardise the targets."
        )
    return unit


def draw_limits(rate: float | None) -> Array:
    """The Poisson distribution function in 31 bits; with no rate, limits that draw every sample once."""
    if rate is None:
        return np.array([0] + [1 << 31] * (MAX_DRAWS - 1))
    odds = [math.exp(-rate) * rate**count / math.factorial(count) for count in range(MAX_DRAWS)]
    return np.floor(np.cumsum(odds) * (1 << 31)).astype(np.int64)


@cache
def log_table() -> Array:
    return np.rint(np.log2(np.arange(LOG_TABLE + 1).clip(1)) * LOG_ONE).astype(np.int64)
