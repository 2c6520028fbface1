"""The whole model: its fit, start-up, saving and loading, and a cascade layer on 10.5 million rows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mlwgpu
from benchmarks.harness import MEGABYTE, OURS, Case, Options, Skip, Trial
from benchmarks.learning import learn, of_kind
from benchmarks.synthetic import Split, clusters
from mlwgpu.device import CPU

PUBLISHED_TREES = 60  # for both sides: scikit-learn would need many minutes for 300
FIRST_FIT = """
import numpy as np, mlwgpu
y = np.arange({n}) % 3
X = np.random.default_rng(0).normal(size=({n}, {width})) + 0.6 * y[:, None]
mlwgpu.MLWGCForestClassifier(n_trees={n_trees}, device={device!r}, n_jobs={n_jobs}, random_state=0).fit(X, y)
"""


def cases(options: Options) -> Iterator[Case]:
    yield Case("default", "model", default)
    yield Case("first-fit", "model", first_fit)
    yield from (Case("published", "model", published, peer) for peer in (OURS, "sklearn"))
    yield Case("200k-rows", "model", many_rows)
    yield Case("large-layer", "cascade", large_layer)


def paper_sized(options: Options, times: int = 1) -> Split:
    return clusters(times * options.size(369, 30), options.size(340, 12), 3, 0.6)


def default(trial: Trial) -> None:
    model = learn(trial, of_kind(trial, "model", 300), [paper_sized(trial.options)])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.mlw")
        trial.record(save_s=min(trial.runs(partial(model.save, path))), file_mb=path.stat().st_size / MEGABYTE)
        mlwgpu.load(path)  # loads the kernel that checks the trees
        trial.record(load_s=min(trial.runs(partial(mlwgpu.load, path))))


def first_fit(trial: Trial) -> None:
    """From the start of Python to its exit: a small model on the CPU, and one of the paper's size on a GPU."""
    n, width, n_trees = (60, 20, 30) if trial.device is CPU or trial.options.tiny else (369, 340, 300)
    code = FIRST_FIT.format(n=n, width=width, n_trees=n_trees, **trial.placement)
    start = partial(subprocess.run, [sys.executable, "-c", code], check=True)
    trial.record(trees=n_trees, cold_s=trial.time(start)[0], note=f"{n} x {width}")  # fills the cache, if need be
    trial.record(seconds=min(trial.runs(start)))


def published(trial: Trial) -> None:
    from benchmarks.plain import PlainModel

    n_trees, data = trial.options.n_trees(PUBLISHED_TREES), [paper_sized(trial.options)]
    if trial.case.peer == OURS:
        learn(trial, of_kind(trial, "model", n_trees, voting="published"), data)
    else:
        trial.record(trees=n_trees)
        learn(trial, lambda _, seed: PlainModel(n_trees, trial.options.size(trial.threads, 1), seed), data, once=True)


def many_rows(trial: Trial) -> None:
    data = clusters(trial.options.size(200_000, 100), 28, 2, 0.3, trial.options.size(5_000, 100))
    learn(trial, of_kind(trial, "model", 300), [data], once=trial.device is CPU)


def large_layer(trial: Trial) -> None:
    """Four forests of 100 trees, with the binning before them and their held-out votes."""
    if trial.device is CPU and not trial.options.tiny:
        raise Skip("needs a GPU")
    data = clusters(trial.options.size(10_500_000, 100), 28, 2, 0.3, 5_000, trial.device.xp)
    learn(trial, of_kind(trial, "cascade", 100, max_layers=1, memory_limit="40GB"), [data])
