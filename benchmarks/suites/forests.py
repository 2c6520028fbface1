"""One forest through the public `fit`, binning included."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mlwgpu
from benchmarks import peers
from benchmarks.harness import OURS, Case, Options, Trial
from benchmarks.synthetic import WORKLOADS, Split, Workload, copy_windows
from mlwgpu.device import CPU


def cases(options: Options) -> Iterator[Case]:
    for name in WORKLOADS:
        for kind in peers.KINDS:
            yield from (Case(name, kind, ours, threads=threads) for threads in options.threads)
            yield from (Case(name, kind, theirs, peer) for peer in peers.having(kind) if peer != OURS)


def prepare(trial: Trial) -> tuple[Workload, Split, Callable[[int], Any]]:
    """The workload, its data as this peer takes it, and a function that fits so many trees."""
    load, kind = WORKLOADS[trial.case.workload].sized(trial.options), trial.case.kind
    data, scans = Split(*map(trial.put, load.make())), load.window and trial.case.peer == OURS
    if load.window and not scans:
        X, X_test = copy_windows(data.X, load.window), copy_windows(data.X_test, load.window)
        data = Split(X, data.y.repeat(len(X) // len(data.y)), X_test, data.y_test)

    def fit(n_trees: int) -> Any:
        if scans:
            whole = {"max_windows": None, "pooling": None, "random_state": 0, **trial.placement}
            model = mlwgpu.MultiGrainedScanner(windows=[load.window], forests=[kind], n_trees=n_trees, **whole)
        else:
            model = peers.build(trial, kind, n_trees, data.X, data.y, min_split=load.min_split)
        return peers.fit(model, data.X, data.y)

    peers.build(trial, "scanner" if scans else kind, 1, data.X, data.y)  # imports, before any clock starts
    return load, data, fit


def _test(trial: Trial, model: Any, load: Workload, data: Split, prefix: str = "") -> None:
    predicted = peers.outputs(model, data.X_test)
    predicted = predicted.reshape(-1, load.n_classes) if load.window else predicted
    seconds = min(trial.runs(partial(peers.outputs, model, data.X_test)))
    trial.record(**{f"{prefix}score": peers.score(predicted, data.y_test), f"{prefix}predict_s": seconds})


def ours(trial: Trial) -> None:
    load, data, fit = prepare(trial)
    trial.record(trees=load.n_trees)
    _, model = trial.measure(partial(fit, load.n_trees))
    _test(trial, model, load, data)
    parts = (model.scan_.forests[0][0] if load.window else model.trees_).parts
    n_nodes = sum(len(part.nodes) for part in parts)
    trial.record(
        node_bytes=sum(part.nodes.nbytes for part in parts) / n_nodes,
        leaf_bytes=sum(part.values.nbytes for part in parts) / n_nodes,
    )
    few = _few_trees(trial, load)
    if few < load.n_trees and len(trial.options.peers) > 1 and trial.threads == max(trial.options.threads):
        _test(trial, fit(few), load, data, "few_")


def _few_trees(trial: Trial, load: Workload) -> int:
    """Whole rounds of the threads, and at least two, so that no thread of a peer is left idle."""
    rounds = max(2, -(-load.few_trees // trial.threads))
    return min(rounds * trial.threads, load.n_trees) if trial.device is CPU else load.n_trees


def whole_forest_seconds(timed: dict[int, float], n_trees: int) -> float:
    """Extends the line through two forests' times, so that a fixed cost, such as binning, is charged only once."""
    (fewer, shorter), (more, longer) = sorted(timed.items())
    return longer + (n_trees - more) * max(longer - shorter, 0) / (more - fewer)


def theirs(trial: Trial) -> None:
    load, data, fit = prepare(trial)
    few = _few_trees(trial, load)
    trial.record(trees=few)
    seconds, model = trial.measure(partial(fit, few))
    if few < load.n_trees:
        trial.record(seconds=None)  # not yet the whole forest's, should the time run out
        timed = {few: seconds, trial.threads: min(trial.runs(partial(fit, trial.threads)))}
        note = f"extended to {load.n_trees} trees from {trial.threads} and {few}"
        trial.record(seconds=whole_forest_seconds(timed, load.n_trees), timed=timed, note=note)
    _test(trial, model, load, data, "few_" if few < load.n_trees else "")
