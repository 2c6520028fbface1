"""Joining runs of trees, on the host."""

from collections.abc import Sequence

import numpy as np

from mlwgpu.kernels.layout import Array, Part


def _join_starts(starts: Sequence[Array]) -> Array:
    return np.concatenate([[0], *(np.diff(each) for each in starts)]).cumsum()


def join_parts(parts: Sequence[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    nodes, node_starts, values, value_starts = zip(*parts, strict=True)
    return Part(np.concatenate(nodes), _join_starts(node_starts), np.concatenate(values), _join_starts(value_starts))
