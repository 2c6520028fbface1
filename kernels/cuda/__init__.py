"""The kernels for CUDA. `mlwgpu.kernels.cpu` offers the same functions; their `n_threads` means nothing here."""

from mlwgpu.kernels.cuda.bins import column_range, encode, find_edges, transposed
from mlwgpu.kernels.cuda.growth import grow, tree_keys, workspace_bytes
from mlwgpu.kernels.cuda.voting import apply, vote
from mlwgpu.kernels.cuda.weights import hum_wins, top_sum

__all__ = [
    "apply",
    "column_range",
    "encode",
    "find_edges",
    "grow",
    "hum_wins",
    "top_sum",
    "transposed",
    "tree_keys",
    "vote",
    "workspace_bytes",
]
