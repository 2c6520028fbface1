"""One byte a value: the edges of each column, and the codes that they give."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mlwgpu.device import Array, to_host
from mlwgpu.forest.checks import ensure
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.table import Table
from mlwgpu.kernels.bin_rules import SAW_INFINITE, SAW_MISSING
from mlwgpu.kernels.layout import BINS, MISSING
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable

SAMPLE = 1 << 14  # values of a column that place its edges
SHARED_ROWS = 1024  # the least samples that they come from, when columns share edges


class Codes(NamedTuple):
    array: Array  # samples by columns
    top_codes: Array  # the highest code that each column can hold
    may_miss: bool


@lru_cache(maxsize=8)
def scattered_rows(n_rows: int, count: int) -> Any:
    """One from each of `count` equal stretches. A fixed step could fall in with a pattern in the rows."""
    if n_rows <= count:
        return slice(None)
    steps = np.arange(count)
    return (steps * n_rows + steps * steps * 2654435761 % 4294967291 % n_rows) // count


def _extremes(table: Table, n_channels: int, runtime: Runtime) -> Array:
    """Two rows that hold each channel's lowest and highest value, so that a rare value still gets an edge."""
    device, xp = runtime.device, runtime.device.xp
    blocks = (table.block(device, rows) for rows in runtime.chunks(len(table), 4 * table.width))
    low, high = xp.full(n_channels, np.inf, np.float32), xp.full(n_channels, -np.inf, np.float32)
    for block in blocks:
        lows, highs = device.kernels.column_range(block.reshape(-1, n_channels))
        low, high = xp.minimum(low, lows), xp.maximum(high, highs)
    return xp.where(low <= high, xp.stack([low, high]), np.float32(np.nan))


def _sample_values(table: Table, n_channels: int, channels: slice, runtime: Runtime) -> Array:
    if n_channels == table.width:
        return table.block(runtime.device, scattered_rows(len(table), SAMPLE), channels)
    n_rows = max(SAMPLE * n_channels // table.width + 1, min(SHARED_ROWS, (1 << 22) // table.width))
    values = table.block(runtime.device, scattered_rows(len(table), n_rows)).reshape(-1, n_channels)
    return values[:, channels][scattered_rows(len(values), SAMPLE)]


@dataclass(eq=False)
class Bins(Saveable):
    """Column j has the edges of channel j % len(edges). A value's code is the number of edges below it."""

    edges: Array  # channels by a power of two, padded with infinity

    @classmethod
    def fit(cls, table: Table, runtime: Runtime, n_channels: int | None = None) -> "Bins":
        """Columns that windows slide over must share their edges: `n_channels` says how many sets there are."""
        xp, n_channels = runtime.device.xp, n_channels or table.width
        n_values = len(table) * table.width // n_channels
        with stage("binning"):
            shape = (n_channels, min(BINS, 1 << (n_values - 1).bit_length()))
            edges = runtime.empty(shape, np.float32, "the bin edges")
            extremes = _extremes(table, n_channels, runtime) if n_values > SAMPLE else None
            for channels in runtime.chunks(n_channels, 16 * min(n_values, SAMPLE)):
                values = _sample_values(table, n_channels, channels, runtime)
                values = values if extremes is None else xp.concatenate([values, extremes[:, channels]])
                runtime.device.kernels.find_edges(values, edges[channels], runtime.n_threads)
        return cls(edges)

    def encode_block(self, block: Array, runtime: Runtime, out: Array = None) -> tuple[Array, bool]:
        """The codes of a float32 block that is on the device, and whether a value was missing."""
        device, n_channels = runtime.device, len(self.edges)
        ensure(block.shape[1] % n_channels == 0, "The model's bins do not match its columns.")
        out = device.xp.empty(block.shape, np.uint8) if out is None else out
        edges = self.edges = device.put(self.edges)
        flags = device.xp.zeros(2, np.uint8)
        device.kernels.encode(
            block.reshape(-1, n_channels), edges, out.reshape(-1, n_channels), flags, runtime.n_threads
        )
        flags = to_host(flags)
        if flags[SAW_INFINITE]:
            column = int(device.xp.isinf(block).any(axis=0).argmax())
            raise ValueError(
                f"Column {column} of X (counting from 0) contains infinity, or a value too large for float32. "
                "Replace it; NaN stands for a missing value."
            )
        return out, bool(flags[SAW_MISSING])

    def encode(self, table: Table, runtime: Runtime) -> Codes:
        xp, may_miss = runtime.device.xp, False
        with stage("binning"):
            codes = runtime.empty((len(table), table.width), np.uint8, "the binned samples, one byte a value")
            for rows in runtime.chunks(len(table), 4 * table.width):
                may_miss |= self.encode_block(table.block(runtime.device, rows), runtime, codes[rows])[1]
            if may_miss or len(self.edges) < table.width:
                top = MISSING if may_miss else int(xp.isfinite(self.edges).sum(axis=1).max())
                return Codes(codes, xp.full(table.width, top, np.uint8), may_miss)
            return Codes(codes, xp.isfinite(self.edges).sum(axis=1, dtype=np.uint8), may_miss)

    def __getstate__(self) -> dict[str, Any]:
        return {"edges": to_host(self.edges)}

    def _check_state(self) -> None:
        edges = self.edges
        ensure(edges.dtype == np.float32 and edges.ndim == 2 and edges.size > 0, "bin edges are not a float32 table")
        ensure(edges.flags.c_contiguous and BINS % edges.shape[1] == 0, "bin edges have a wrong width")
        ensure((edges[:, 1:] >= edges[:, :-1]).all(), "bin edges are out of order")
        ensure((edges[:, min(edges.shape[1], MISSING) - 1] == np.inf).all(), "there are too many bin edges")
