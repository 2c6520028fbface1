"""From the shape of X and the user's wishes to windows, strides and pooling."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from mlwgpu.device import Array, device_of
from mlwgpu.forest.checks import ensure, one_of, whole
from mlwgpu.forest.trees import class_shares
from mlwgpu.forest.windows import Windows
from mlwgpu.saving import Saveable

IMAGE_STEPS, IMAGE_CELLS, SERIES_CELLS = 14, 4, 8
SERIES_STEPS = 2048  # a step costs more as windows widen, so a very long series gets about this many
UNPOOLED_SAMPLES, UNPOOLED_VALUES = 4096, 1 << 25


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _listed(windows: Any) -> list[Any]:
    listed = list(windows) if isinstance(windows, Iterable) and not isinstance(windows, str) else [windows]
    if not listed or isinstance(windows, str):
        raise ValueError(f"windows must be 'auto', a size or a list of sizes; it is {windows!r}.")
    return listed


def choose_layout(layout: str, sample_shape: tuple[int, ...], windows: Any) -> str:
    """Two axes can be (length, channels) or (height, width). Pairs for windows, or a near square, mean an image."""
    if one_of("layout", layout, ("auto", "series", "image")) == "auto":
        if len(sample_shape) != 2:
            return "series" if len(sample_shape) == 1 else "image"
        has_pairs = not _is_auto(windows) and any(np.ndim(window) for window in _listed(windows))
        return "image" if has_pairs or max(12, max(sample_shape)) <= 2 * min(sample_shape) else "series"
    if len(sample_shape) == (1 if layout == "image" else 3):
        wanted = "(samples, height, width[, channels])" if layout == "image" else "(samples, length[, channels])"
        raise ValueError(f"layout={layout!r} needs X shaped {wanted}, but its samples have shape {sample_shape}.")
    return layout


def _pair(name: str, size: Any, layout: str) -> tuple[int, int]:
    if layout == "image" and np.shape(size) == (2,):
        return whole(name, size[0]), whole(name, size[1])
    return whole(name, size) if layout == "image" else 1, whole(name, size)


def choose_windows(windows: Any, stride: Any, sample_shape: tuple[int, ...], layout: str) -> list[Windows]:
    height, width, channels = (*sample_shape, 1)[:3] if layout == "image" else (1, *sample_shape, 1)[:3]
    if _is_auto(windows):
        shapes = sorted({(max(1, height * quarters // 4), max(1, width * quarters // 4)) for quarters in (1, 2, 3)})
    else:
        shapes = [_pair("A window's size", window, layout) for window in _listed(windows)]
    for shape in shapes:
        if layout == "image" and (shape[0] > height or shape[1] > width):
            raise ValueError(f"A window of {shape[0]} × {shape[1]} does not fit X's images of {height} × {width}.")
        if shape[1] > width:
            raise ValueError(
                f"A window of {shape[1]} columns does not fit X, which has {width}. "
                f"Use windows of at most {width}, or windows='auto' to size them from X."
            )
    if _is_auto(stride):
        image_stride = (max(1, height // IMAGE_STEPS), max(1, width // IMAGE_STEPS))
        stride = image_stride if layout == "image" else max(1, width // SERIES_STEPS)
    down, across = _pair("stride", stride, layout)
    return [Windows((height, width, channels), shape, (min(down, height), min(across, width))) for shape in shapes]


@dataclass(frozen=True)
class Pool(Saveable):
    """Merges the class vectors of neighbouring windows into at most `size` cells, down and across."""

    size: tuple[int, int]
    method: str = "mean"

    def grid(self, windows: Windows) -> tuple[int, ...]:
        return tuple(map(min, self.size, windows.grid))

    def bounds(self, windows: Windows, axis: int) -> Array:
        n_cells = self.grid(windows)[axis]
        return np.arange(n_cells + 1) * windows.grid[axis] // n_cells

    def cell_of_window(self, windows: Windows) -> Array:
        down, across = (
            np.repeat(np.arange(self.grid(windows)[axis]), np.diff(self.bounds(windows, axis))) for axis in (0, 1)
        )
        return np.add.outer(down * self.grid(windows)[1], across).ravel()

    def __call__(self, votes: Array, windows: Windows) -> Array:
        """Samples by cells and classes. Means are taken of integer votes, so that both devices round alike."""
        xp, cells = device_of(votes).xp, votes if self.method == "mean" else class_shares(votes)
        cells, merge = cells.reshape(len(votes), *windows.grid, -1), xp.sum if self.method == "mean" else xp.max
        for axis in (0, 1):
            if self.size[axis] < windows.grid[axis]:
                lines, bounds = cells.swapaxes(0, axis + 1), self.bounds(windows, axis).tolist()
                cells = xp.stack([merge(lines[first:last], axis=0) for first, last in pairwise(bounds)]).swapaxes(
                    0, axis + 1
                )
        return (class_shares(cells) if self.method == "mean" else cells).reshape(len(votes), -1)

    def _check_state(self) -> None:
        ensure(len(self.size) == 2 and all(type(n) is int and n > 0 for n in self.size), "pooling has a wrong size")
        ensure(self.method in ("mean", "max"), "pooling has an unknown method")


def choose_pool(pooling: Any, pool_size: Any, layout: str, windows: list[Windows], shape: tuple[int, int]) -> Pool:
    """`shape` is the samples, and the values that each window of one gives."""
    n_values = prod(shape) * sum(len(each.starts) for each in windows)
    is_large = layout == "image" or shape[0] > UNPOOLED_SAMPLES or n_values > UNPOOLED_VALUES
    if one_of("pooling", pooling, ("auto", "mean", "max", None)) is None and not _is_auto(pool_size):
        raise ValueError(f"pool_size is {pool_size!r}, but pooling is None. Choose pooling='mean' or 'max'.")
    if pooling is None or (pooling == "auto" and _is_auto(pool_size) and not is_large):
        return Pool(windows[0].sample_shape[:2])
    if _is_auto(pool_size):
        pool_size = IMAGE_CELLS if layout == "image" else SERIES_CELLS
    return Pool(_pair("pool_size", pool_size, layout), "max" if pooling == "max" else "mean")
