"""Multi-grained scanning, and its weights (Dong et al. 2019)."""

from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import NamedTuple

import numpy as np

from mlwgpu.deep.geometry import Pool
from mlwgpu.deep.hum import Hum, HumScorer
from mlwgpu.deep.weights import mean_ability, proportional
from mlwgpu.device import CPU, Array, device_of, to_host
from mlwgpu.forest.bins import Bins
from mlwgpu.forest.checks import ensure
from mlwgpu.forest.engines import grow_forests
from mlwgpu.forest.importance import tap_importances
from mlwgpu.forest.outcome import Outcome
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.settings import TreeSettings
from mlwgpu.forest.table import Table
from mlwgpu.forest.training import Plan, Training, child_seed
from mlwgpu.forest.trees import Trees, class_shares
from mlwgpu.forest.windows import Windows
from mlwgpu.kernels.layout import ONE, Bag
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable


class ScanSettings(NamedTuple):
    windows: list[Windows]
    pool: Pool
    forests: list[TreeSettings]
    n_trees: int
    max_windows: list[int | None]  # by window
    engine: str
    seed: int

    def plans(self, nth_window: int) -> list[Plan]:
        kinds = enumerate(self.forests)
        return [Plan(each, self.n_trees, child_seed(self.seed, nth_window, kind)) for kind, each in kinds]


def _check_room(trainings: list[Training], settings: ScanSettings, runtime: Runtime) -> None:
    """If the largest possible trees would not fit, one tree of each forest shows how large they really are."""
    host = runtime if runtime.device is CPU else Runtime(CPU)  # where trees go when a GPU is full
    n_rows = sum(len(training.outcome) * training.windows_drawn for training in trainings)
    n_trees, n_classes = len(settings.forests) * settings.n_trees, trainings[0].outcome.n_outputs
    if n_trees * n_rows * (16 + 2 * n_classes) > host.room():
        first_trees = (
            training.grow([plan._replace(n_trees=1) for plan in settings.plans(nth)])
            for nth, training in enumerate(trainings)
        )
        size = settings.n_trees * sum(trees.nbytes for trees in chain.from_iterable(first_trees))
        host.need(size, "the scanning trees", "Lower n_trees or max_windows, or raise min_samples_split or stride.")


class Reading(NamedTuple):
    """What one window size's forests say about some samples, before α and β."""

    vectors: Array  # float32: samples by forests by (cells and classes)
    means: Array  # forests by samples by classes: the mean over positions


def _cell_shares(vectors: Array, outcome: Outcome, runtime: Runtime) -> Array:
    """Forests by cells: each cell's share of how far the held-out vectors favour their samples' own classes."""
    device, samples, n_classes = runtime.device, outcome.counted_samples, outcome.n_outputs
    labels, own, every = to_host(outcome.labels)[samples], 0, 0
    for rows in runtime.chunks(len(samples), 16 * vectors[0].size):
        votes = (vectors[device.put(samples[rows])] * ONE).astype(np.int32)  # whole numbers sum alike on both devices
        votes = votes.reshape(len(votes), -1, n_classes).swapaxes(1, 2)
        own += votes[device.xp.arange(len(votes)), device.put(labels[rows])].sum(axis=0, dtype=np.int64)
        every += votes.sum(axis=0, dtype=np.int64)
    by_chance = np.bincount(labels, minlength=n_classes)[:, None] / len(labels) * to_host(every)
    gains = np.maximum(to_host(own) - by_chance.sum(axis=0), 0)
    return np.array([proportional(row) for row in gains.reshape(vectors.shape[1], -1)])


@dataclass(eq=False)
class Scan(Saveable):
    bins: Bins
    windows: list[Windows]
    pool: Pool
    n_classes: int
    forests: list[list[Trees]]  # by window
    alpha: Array  # windows by forests
    beta: Array
    cell_shares: list[Array]  # by window: forests by cells, for importances alone

    @classmethod
    def fit(
        cls, table: Table, outcome: Outcome, settings: ScanSettings, runtime: Runtime
    ) -> tuple["Scan", list[Reading], list[list[Hum]]]:
        """Also returns the training samples' held-out readings, and each forest's HUM."""
        bins = Bins.fit(table, runtime, n_channels=settings.windows[0].sample_shape[2])
        alpha = np.empty((len(settings.windows), len(settings.forests)))
        scan = cls(bins, settings.windows, settings.pool, outcome.n_outputs, [], alpha, np.empty(0), [])
        readings = [scan._blank_reading(len(table), windows, runtime) for windows in scan.windows]
        codes, hums, abilities = bins.encode(table, runtime), [], []
        hum_of = HumScorer(outcome.labels, outcome.n_outputs, settings.seed, runtime, outcome.counted)
        sizes = zip(scan.windows, settings.max_windows, strict=True)
        trainings = [Training(codes, windows, outcome, runtime, max_windows=most) for windows, most in sizes]
        _check_room(trainings, settings, runtime)
        for nth, (windows, training, reading) in enumerate(zip(scan.windows, trainings, readings, strict=True)):
            with stage(f"window {windows.n_features}"):
                scan.forests.append([])
                for trees in grow_forests(settings.engine, training, settings.plans(nth)):
                    scan._read(trees, windows, codes.array, runtime, reading, len(scan.forests[nth]), training.bag)
                    scan.forests[nth].append(trees)
                hums.append([hum_of(means) for means in reading.means])
                alpha[nth] = proportional([hum.value for hum in hums[nth]])
                abilities.append(mean_ability(reading.vectors[outcome.counted], alpha[nth], scan.n_classes, runtime))
                scan.cell_shares.append(_cell_shares(reading.vectors, outcome, runtime))
        scan.beta = proportional(abilities)
        return scan, readings, hums

    def n_values(self, windows: Windows) -> int:
        """That one forest gives for one sample."""
        return prod(self.pool.grid(windows)) * self.n_classes

    @property
    def widths(self) -> list[int]:
        return [self.alpha.shape[1] * self.n_values(windows) for windows in self.windows]

    def _blank_reading(self, n_samples: int, windows: Windows, runtime: Runtime) -> Reading:
        n_forests, advice = self.alpha.shape[1], "Pool the positions (pooling='mean'), or use a larger stride."
        return Reading(
            runtime.empty((n_samples, n_forests, self.n_values(windows)), np.float32, "the scan's output", advice),
            runtime.empty((n_forests, n_samples, self.n_classes), np.float64, "the scan's output"),
        )

    def _read(
        self, trees: Trees, windows: Windows, codes: Array, runtime: Runtime, into: Reading, nth: int, bag: Bag | None
    ) -> None:
        for rows in runtime.chunks(len(codes), 32 * len(windows.starts) * self.n_classes):
            votes = trees.votes(codes[rows], windows, runtime, bag, rows.start)
            into.vectors[rows, nth], into.means[nth, rows] = self.pool(votes, windows), class_shares(votes.sum(axis=1))

    def read(self, block: Array, runtime: Runtime) -> list[Reading]:
        """New samples, through all trees."""
        codes = self.bins.encode_block(block, runtime)[0]
        readings = [self._blank_reading(len(block), windows, runtime) for windows in self.windows]
        for windows, forests, reading in zip(self.windows, self.forests, readings, strict=True):
            for nth, trees in enumerate(forests):
                self._read(trees, windows, codes, runtime, reading, nth, None)
        return readings

    @property
    def weights(self) -> Array:
        return self.alpha * self.beta[:, None]

    def weigh(self, readings: list[Reading]) -> Array:
        """The published scan output: by window, then forest, position and class."""
        device = device_of(readings[0].vectors)
        weighted = (
            each.vectors * device.put(weights)[:, None] for each, weights in zip(readings, self.weights, strict=True)
        )
        return device.xp.concatenate([each.reshape(len(each), -1) for each in weighted], axis=1)

    def opinion(self, readings: list[Reading]) -> Array:
        """Σ β Σ α · (mean class vector): the one place where α and β change a prediction."""
        means = (mean for reading in readings for mean in reading.means)
        return sum(weight * mean for weight, mean in zip(self.weights.ravel().tolist(), means, strict=True))

    def output_weights(self) -> Array:
        """Each output column's share in what the opinion gets right."""
        of_cell = [(row[:, None] * shares).ravel() for row, shares in zip(self.weights, self.cell_shares, strict=True)]
        return np.repeat(np.concatenate(of_cell) / self.n_classes, self.n_classes)

    def trace(self, importances: Array) -> Array:
        """Spreads the importances of the output columns over the columns of X."""
        from scipy.signal import convolve  # slow to import

        traced = np.zeros(self.windows[0].width)
        for windows, forests, part in zip(
            self.windows, self.forests, np.split(importances, np.cumsum(self.widths)[:-1]), strict=True
        ):
            cells = self.pool.cell_of_window(windows)
            of_window = part.reshape(len(forests), -1, self.n_classes).sum(axis=2)[:, cells] / np.bincount(cells)[cells]
            for trees, shares in zip(forests, of_window, strict=True):
                spread = convolve(np.bincount(windows.starts, shares), tap_importances(trees))
                traced[: len(spread)] += spread.clip(0)  # a long one goes by FFT, whose noise can be negative
        return traced

    def _check_state(self) -> None:
        ensure(
            self.beta.shape == (len(self.windows),) == self.alpha.shape[:1],
            "the scan's weights do not match its windows",
        )
        for windows, forests, shares in zip(self.windows, self.forests, self.cell_shares, strict=True):
            ensure(shares.shape == (len(forests), prod(self.pool.grid(windows))), "the scan's cells do not match")
            ensure(windows.sample_shape == self.windows[0].sample_shape, "the scan's windows do not match each other")
            ensure(len(forests) == self.alpha.shape[1] > 0, "the scan's weights do not match its forests")
            ensure(
                all((t.n_pure, t.reach) == (self.n_classes, windows.reach) for t in forests),
                "a forest does not fit its window",
            )
