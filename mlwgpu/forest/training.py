"""Binned samples, made ready for any number of forests."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mlwgpu.device import Array, to_host
from mlwgpu.forest import fixed_point
from mlwgpu.forest.bins import Codes
from mlwgpu.forest.checks import whole
from mlwgpu.forest.growing import Order, grow_orders
from mlwgpu.forest.outcome import Outcome
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.trees import Trees
from mlwgpu.forest.windows import Windows
from mlwgpu.kernels.layout import ENTROPY, MAX_DRAWS, MAX_WEIGHT, MISSING, Bag, Data, Job
from mlwgpu.kernels.rules import mix

FOLD_RATE = 2.0  # a tree that leaves out a fold draws the rest this often


class Plan(NamedTuple):
    """One forest to grow."""

    settings: TreeSettings
    n_trees: int
    seed: int
    first_tree: int = 0


def child_seed(seed: int, *path: int) -> int:
    with np.errstate(over="ignore"):  # the hash wraps on purpose
        for step in path:
            seed = int(mix(seed, step))
    return seed


class Training:
    def __init__(
        self,
        codes: Codes,
        windows: Windows,
        outcome: Outcome,
        runtime: Runtime,
        *,
        draw_rate: float | None = FOLD_RATE,
        max_windows: int | None = None,
        least_target_unit: float = 0.0,
    ) -> None:
        """A tree draws each sample Poisson(`draw_rate`) times, or once if None, and at most `max_windows` windows."""
        self.codes, self.windows, self.outcome, self.runtime = codes, windows, outcome, runtime
        n_samples, n_windows = len(outcome), len(windows.starts)
        self.windows_drawn = min(n_windows, max(1, min(max_windows or MAX_WEIGHT, MAX_WEIGHT) // n_samples))
        self.sample_step = 1 if n_windows == 1 else windows.width
        self.label_bits = 0 if outcome.labels is None else (outcome.n_outputs - 1).bit_length()
        self.weights, self.weight_unit = self._whole_weights()
        total_weight = n_samples if self.weights is None else int(self.weights.sum())
        self.targets, self.target_unit = self._whole_targets(total_weight, least_target_unit)
        in_folds = 1 - 1 / outcome.n_folds if outcome.n_folds else 1
        self.bag_weight = total_weight * self.windows_drawn * (draw_rate or 1) * in_folds
        self.bag = Bag(
            n_samples=n_samples,
            labels=self._put(outcome.labels, np.int32),
            weights=self._put(self.weights, np.int32),
            groups=self._put(outcome.groups, np.int32),
            folds=self._put(outcome.folds, np.uint8),
            n_folds=outcome.n_folds,
            draw_limits=self._put(fixed_point.draw_limits(draw_rate), np.int64),
            sample_step=self.sample_step,
            window_starts=self._put(windows.starts, np.int64),
            windows_drawn=self.windows_drawn,
        )

    def _put(self, array: Array, dtype: Any) -> Array:
        device = self.runtime.device
        return device.xp.empty(0, dtype) if array is None else device.put(array, dtype)

    def _whole_weights(self) -> tuple[Array, float]:
        outcome = self.outcome
        if outcome.weights is None:
            return None, 1.0
        free_bits = 60 - (len(outcome) * self.sample_step).bit_length() - self.label_bits
        return fixed_point.whole_weights(outcome.weights, self.windows_drawn, free_bits, outcome.labels is None)

    def _whole_targets(self, total_weight: int, least_unit: float) -> tuple[Array, float]:
        outcome = self.outcome
        if outcome.targets is None:
            return None, 1.0
        centred = np.zeros(outcome.targets.shape)
        centred[outcome.counted] = outcome.targets[outcome.counted] - outcome.centre
        unit = max(fixed_point.target_unit(centred, total_weight), least_unit)
        return np.rint(centred / unit).astype(np.int64).ravel(), unit

    @cached_property
    def data(self) -> Data:
        """A node reads few columns of a wide table, and they are then closer together stored column by column."""
        codes, runtime = self.codes.array, self.runtime
        n_samples, width = codes.shape
        steps = (width if self.sample_step == 1 else 1, 1)
        if self.sample_step == 1 and width > (64 if n_samples <= 4096 else 1024) and codes.nbytes < runtime.room() // 4:
            codes, steps = runtime.hold(runtime.device.kernels.transposed(codes, runtime.n_threads)), (1, n_samples)
        weight_bits = (MAX_DRAWS * (1 if self.weights is None else int(self.weights.max()))).bit_length()
        # The kernels turn every column's codes if any value is missing, so all then need every bin.
        top_codes = runtime.device.xp.full(width, MISSING, np.uint8) if self.codes.may_miss else self.codes.top_codes
        return Data(
            codes=codes.reshape(-1),
            position_step=steps[0],
            tap_step=steps[1],
            top_codes=top_codes,
            position_shift=self.label_bits + weight_bits,
            weight_bits=weight_bits,
            targets=self._put(self.targets, np.int64),
            logs=self._put(None, np.int64),
        )

    def job(self, plan: Plan) -> Job:
        outcome, data = self.outcome, self.data
        n_rows, regression = len(outcome) * self.windows_drawn, outcome.labels is None
        sizes = (n_rows, self.bag_weight, outcome.n_outputs)
        rule = plan.settings.rule(self.windows, *sizes, regression=regression, may_miss=self.codes.may_miss)
        if rule.criterion == ENTROPY:
            data = data._replace(logs=self._put(fixed_point.log_table(), np.int64))
        weighted = data.weight_bits > MAX_DRAWS.bit_length()
        return Job(data, self.bag, rule._replace(weighted=int(weighted)), plan.seed)

    def no_trees(self, plan: Plan) -> Trees:
        """The forest of `plan`, before any tree is in it."""
        whole("The number of trees", plan.first_tree + plan.n_trees, 1, fixed_point.MAX_TREES)
        sizes = (self.job(plan).rule.criterion, self.outcome.n_outputs, self.windows.reach)
        return Trees([], *sizes, plan.seed, self.weight_unit, self.target_unit)

    def grow(self, plans: Sequence[Plan]) -> Iterator[Trees]:
        """Each forest is grown when it is asked for, so that it can vote before it has to leave the GPU."""
        orders = [Order(self.job(plan), plan.first_tree, plan.n_trees, self.no_trees(plan)) for plan in plans]
        return grow_orders(orders, self.runtime)

    def held_out(self, trees: Trees) -> Array:
        """For whole rows: what the trees that left each sample out predict for it."""
        runtime, codes = self.runtime, self.codes.array
        vectors = runtime.empty((len(codes), trees.n_outputs), np.float64, "the held-out predictions")
        for rows in runtime.chunks(len(codes), 32 * trees.n_outputs):
            vectors[rows] = trees.predict(codes[rows], runtime, self.bag, rows.start)
        return vectors

    def was_held_out(self, trees: Trees) -> Array:
        return to_host(trees.count_voters(self.codes.array, self.runtime, self.bag)[:, 0] > 0)
