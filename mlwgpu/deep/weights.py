"""MLW-gcForest's weights: α for a window's forests, β for the windows, γ for modalities. All are shares of a sum."""

import numpy as np

from mlwgpu.device import Array
from mlwgpu.forest.importance import as_shares
from mlwgpu.forest.runtime import Runtime
from mlwgpu.kernels.weight_rules import SHARE_BITS
from mlwgpu.profiling import stage


def proportional(merits: Array) -> Array:
    """Equal shares if nothing has any merit."""
    merits = np.asarray(merits, np.float64)
    return as_shares(merits if merits.any() else np.ones(len(merits)))


def mean_ability(vectors: Array, alpha: Array, n_classes: int, runtime: Runtime) -> float:
    """The mean of the largest 1/C of each sample's α-weighted class vectors. `vectors` is samples by forests."""
    n_top = vectors[0].size // n_classes
    with stage("top 1/C"):
        total = runtime.device.kernels.top_sum(vectors, runtime.device.put(alpha), n_top, runtime.n_threads)
    return total / (len(vectors) * n_top << SHARE_BITS)
