"""A window as a strided view: where each one starts in a sample, and where its features lie from that start."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from mlwgpu.device import Array, device_of
from mlwgpu.forest.checks import ensure
from mlwgpu.forest.table import MAX_COLUMNS
from mlwgpu.saving import Saveable


@dataclass(frozen=True)
class Windows(Saveable):
    """Every sample is an image: a sequence has height 1, and a table's row is one pixel of many channels."""

    sample_shape: tuple[int, int, int]  # height, width, channels
    shape: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)

    @classmethod
    def whole_rows(cls, width: int) -> "Windows":
        return cls((1, 1, width))

    @property
    def width(self) -> int:
        return prod(self.sample_shape)

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple((side - size) // step + 1 for side, size, step in zip(self.sample_shape, self.shape, self.stride))  # noqa: B905

    @property
    def line(self) -> int:
        """Cells from one line of the image to the next."""
        return self.sample_shape[1] * self.sample_shape[2]

    @property
    def run(self) -> int:
        """Cells of a window that are in one line."""
        return self.shape[1] * self.sample_shape[2]

    @property
    def n_features(self) -> int:
        return self.shape[0] * self.run

    @property
    def reach(self) -> int:
        """Cells from a window's first to just past its last."""
        return (self.shape[0] - 1) * self.line + self.run

    @property
    def steps(self) -> tuple[int, int]:
        """Cells from one window to the next, down and across."""
        return self.stride[0] * self.line, self.stride[1] * self.sample_shape[2]

    @cached_property
    def starts(self) -> Array:
        down, across = (np.arange(count) * step for count, step in zip(self.grid, self.steps, strict=True))
        return np.add.outer(down, across).ravel()

    @property
    def taps(self) -> Array:
        """Where each feature lies, from its window's start."""
        return np.add.outer(np.arange(self.shape[0]) * self.line, np.arange(self.run)).ravel()

    def view(self, samples: Array) -> Array:
        """Contiguous samples by windows down and across, by a window's lines and their cells. Nothing is copied."""
        steps = [samples.itemsize * step for step in (self.width, *self.steps, self.line, 1)]
        as_strided = device_of(samples).xp.lib.stride_tricks.as_strided
        return as_strided(samples, (len(samples), *self.grid, self.shape[0], self.run), tuple(steps))

    def _check_state(self) -> None:
        """NumPy's integers will not do, since their products wrap around."""
        sizes = (*self.sample_shape, *self.shape, *self.stride)
        ensure((len(self.sample_shape), len(self.shape), len(self.stride)) == (3, 2, 2), "a window has a wrong shape")
        ensure(all(type(size) is int and 0 < size <= MAX_COLUMNS for size in sizes), "a window has a wrong size")
        ensure(self.width <= MAX_COLUMNS and min(self.grid) > 0, "a window does not fit its samples")
