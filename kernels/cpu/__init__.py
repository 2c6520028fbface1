"""The kernels for the CPU. `mlwgpu.kernels.cuda` offers the same functions."""

from mlwgpu.kernels.cpu.bins import column_range, encode, find_edges, transposed
from mlwgpu.kernels.cpu.growth import grow, tree_keys, workspace_bytes
from mlwgpu.kernels.cpu.voting import apply, vote
from mlwgpu.kernels.cpu.weights import hum_wins, top_sum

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
