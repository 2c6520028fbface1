"""A forest as arrays, and its votes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mlwgpu.device import CPU, Array, Device, device_of, to_host
from mlwgpu.forest.checks import ensure
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.windows import Windows
from mlwgpu.kernels.cpu.summaries import Summary, summarise, trees_are_sound
from mlwgpu.kernels.layout import ENTROPY, GINI, ONE, SQUARED_ERROR, Bag, Ballot, Jury, Part, leaf_word
from mlwgpu.kernels.parts import join_parts
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable


class Tree(NamedTuple):
    """One tree on the host, with what its leaves imply about every node."""

    nodes: Array
    weights: Array  # in units of `Trees.weight_unit`
    means: Array  # nodes by outputs: class shares, or targets less their centre
    gains: Array  # as in `Summary`: for regression, in units of `Trees.target_unit` squared


def part_bytes(part: Part) -> int:
    return part.nodes.nbytes + part.values.nbytes


def move_part(part: Part, device: Device) -> Part:
    if device_of(part.nodes) is device:
        return part
    with stage("transfers"):
        return Part(*map(device.put, part))


@cache
def _whole_jury(device: Device) -> Jury:
    """Of the same types as a jury of held-out trees, so that one compiled kernel serves both."""
    small, large = device.xp.empty(0, np.int32), device.xp.empty(0, np.int64)
    return Jury(large, 0, 0, Bag(0, small, small, small, device.xp.empty(0, np.uint8), 0, large, 0, large, 0))


def class_shares(votes: Array) -> Array:
    """Integer votes as shares that sum to 1. Where no tree has voted, all classes get the same."""
    totals = votes.sum(axis=-1, keepdims=True)
    shares = votes / (totals + (totals == 0))
    shares += (totals == 0) / votes.shape[-1]
    return shares


@dataclass(eq=False)
class Trees(Saveable):
    parts: list[Part]  # consecutive batches, each on the host or on the GPU
    criterion: int
    n_outputs: int
    reach: int  # every tap is below this
    seed: int
    weight_unit: float = 1.0
    target_unit: float = 1.0

    def __len__(self) -> int:
        return sum(len(part.node_starts) - 1 for part in self.parts)

    @property
    def n_pure(self) -> int:
        return 0 if self.criterion == SQUARED_ERROR else self.n_outputs

    @property
    def nbytes(self) -> int:
        return sum(map(part_bytes, self.parts))

    def _parts_on(self, runtime: Runtime) -> Iterator[tuple[int, Part]]:
        """Each part with the number of its first tree. One that is brought over stays, if memory is plentiful."""
        first_tree = 0
        for nth, stored in enumerate(self.parts):
            part = move_part(stored, runtime.device)
            if part is not stored and (
                runtime.device is CPU or runtime.room() - part_bytes(part) > runtime.budget // 2
            ):
                self.parts[nth] = Part(*map(runtime.hold, part))
            yield first_tree, part
            first_tree += len(part.node_starts) - 1

    def _ballot(self, codes: Array, windows: Windows, device: Device) -> Ballot:
        ensure(codes.shape[1] == windows.width and self.reach <= windows.reach, "The trees do not match their columns.")
        return Ballot(
            codes.reshape(-1), len(codes), windows.width, device.put(windows.starts), self.n_outputs, self.n_pure
        )

    def votes(self, codes: Array, windows: Windows, runtime: Runtime, bag: Bag | None = None, first: int = 0) -> Array:
        """Integer sums, samples by windows by outputs.

        With the training `bag`, `codes` are its samples from `first` on, and only trees that held one out vote on it.
        """
        device, ballot = runtime.device, self._ballot(codes, windows, runtime.device)
        votes = device.xp.zeros((len(codes), len(windows.starts), self.n_outputs), np.int64)
        with stage("voting"):
            for first_tree, part in self._parts_on(runtime):
                jury = _whole_jury(device)
                if bag is not None:
                    keys = device.kernels.tree_keys(bag, self.seed, first_tree, len(part.node_starts) - 1)
                    jury = Jury(keys, first_tree, first, bag)
                device.kernels.vote(ballot, part, jury, votes.reshape(-1), runtime.n_threads)
        return votes

    def count_voters(self, codes: Array, runtime: Runtime, bag: Bag, first: int = 0) -> Array:
        """How many trees held out each sample: the vote of as many trees that are a single leaf."""
        n_trees, starts = len(self), np.arange(len(self) + 1)
        stumps = Part(np.full(n_trees, leaf_word(1, 0)), starts, np.empty(0, np.uint16), 0 * starts)
        counters = Trees([stumps], GINI, 1, 0, self.seed)
        return counters.votes(codes, Windows.whole_rows(codes.shape[1]), runtime, bag, first)[:, 0] // ONE

    def predict(self, codes: Array, runtime: Runtime, bag: Bag | None = None, first: int = 0) -> Array:
        """For whole rows: class shares, or targets less their centre, which is 0 where no tree has voted."""
        votes = self.votes(codes, Windows.whole_rows(codes.shape[1]), runtime, bag, first)[:, 0]
        if self.criterion != SQUARED_ERROR:
            return class_shares(votes)
        n_voters = len(self) if bag is None else self.count_voters(codes, runtime, bag, first).clip(1, None)
        return votes / n_voters * self.target_unit

    def apply(self, codes: Array, runtime: Runtime) -> Array:
        device, found = runtime.device, []
        ballot = self._ballot(codes, Windows.whole_rows(codes.shape[1]), device)
        for _, part in self._parts_on(runtime):
            found.append(device.xp.empty((len(codes), len(part.node_starts) - 1), np.int64))
            device.kernels.apply(ballot, part, _whole_jury(device), found[-1].reshape(-1), runtime.n_threads)
        return device.xp.concatenate(found, axis=1)

    def summaries(self, keep_means: bool) -> Iterator[tuple[Array, Summary]]:
        """Each tree's nodes, on the host, and what its leaves imply about them."""
        for stored in self.parts:
            part = move_part(stored, CPU)
            values = np.split(part.values.reshape(-1, self.n_outputs), part.value_starts[1:-1])
            for nodes, leaves in zip(np.split(part.nodes, part.node_starts[1:-1]), values, strict=True):
                yield nodes, summarise(nodes, leaves, self.n_pure, self.criterion, keep_means)

    def __iter__(self) -> Iterator[Tree]:
        unit = self.target_unit if self.criterion == SQUARED_ERROR else 1 / ONE
        for nodes, (weights, means, gains) in self.summaries(keep_means=True):
            yield Tree(nodes, weights, means * unit, gains)

    def __getstate__(self) -> dict[str, Any]:
        """The same arrays, however the trees were batched and wherever they are."""
        whole = join_parts([Part(*map(to_host, part)) for part in self.parts])
        return {name: value for name, value in vars(self).items() if name != "parts"} | whole._asdict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name not in Part._fields})
        self.parts = [Part(*(state[name] for name in Part._fields))]

    def _check_state(self) -> None:
        (part,) = self.parts
        ensure(self.criterion in (GINI, ENTROPY, SQUARED_ERROR), "the trees have an unknown criterion")
        ensure(
            all(type(n) is int and 0 < n < 1 << 31 for n in (self.n_outputs, self.reach)), "the trees have wrong sizes"
        )
        ensure(0 < self.weight_unit < np.inf and 0 < self.target_unit < np.inf, "the trees have wrong units")
        kinds = (np.int64, np.int64, np.uint16 if self.n_pure else np.int64, np.int64)
        for array, kind in zip(part, kinds, strict=True):
            ensure(
                array.dtype == kind and array.ndim == 1 and array.flags.c_contiguous, "a tree's array has a wrong type"
            )
        ensure(len(part.node_starts) == len(part.value_starts) > 1, "there are no trees")
        for starts, total in (
            (part.node_starts, len(part.nodes)),
            (part.value_starts, len(part.values) / self.n_outputs),
        ):
            ensure(starts[0] == 0 and starts[-1] == total and (starts[1:] >= starts[:-1]).all(), "trees overlap")
        sizes = np.diff(part.node_starts)
        ensure(sizes.min() > 0, "a tree is empty")
        order = np.empty(sizes.max(), np.int64)
        ensure(trees_are_sound(part, self.reach, self.n_pure, order), "a tree's node points outside it")
