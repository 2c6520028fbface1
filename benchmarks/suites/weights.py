"""HUM and the mean of the top 1/C, beside NumPy and scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import softmax

import mlwgpu
from benchmarks.harness import OURS, Case, Options, Trial

# The sizes of the classes.
HUMS = {
    "paper": (155, 243, 41),
    "2-classes": (500_000,) * 2,
    "5-classes": (20_000,) * 5,
    "26-classes": (4_000,) * 26,
}
# Samples, positions and classes.
TOPS = {"paper": (369, 256, 3), "4000-rows": (4_000, 301, 3), "26-classes": (16_000, 13, 26)}


def cases(options: Options) -> Iterator[Case]:
    for name in HUMS:
        peers = [OURS] if name == "5-classes" else [OURS, "sklearn"]  # no library samples tuples
        yield from (Case(name, "hum", hum, peer) for peer in peers)
    for name in TOPS:
        yield from (Case(name, "top", top, peer) for peer in (OURS, "sklearn"))


def hum(trial: Trial) -> None:
    from sklearn.metrics import roc_auc_score

    from benchmarks import plain

    full = HUMS[trial.case.workload]
    sizes = [trial.options.size(size, 8) for size in full[: trial.options.size(len(full), 7)]]
    y = np.repeat(np.arange(len(sizes)), sizes)
    proba = softmax(np.eye(len(sizes))[y] + np.random.default_rng(0).normal(size=(len(y), len(sizes))), axis=1)
    if trial.case.peer == OURS:
        work = partial(mlwgpu.hum_score, y, trial.put(proba), **trial.placement)
    elif len(sizes) == 3:
        work = partial(plain.hum, y, proba)
    else:  # HUM is the AUC for two classes, and gives way to the mean pairwise AUC for many
        work = partial(roc_auc_score, y, proba[:, 1] if len(sizes) == 2 else proba, multi_class="ovo")
    trial.record(value=float(trial.measure(work)[1]))


def top(trial: Trial) -> None:
    from benchmarks import plain
    from mlwgpu.deep.weights import mean_ability
    from mlwgpu.forest.runtime import Runtime

    n, n_positions, n_classes = TOPS[trial.case.workload]
    n, alpha = trial.options.size(n, 20), np.array([0.6, 0.4])
    vectors = np.random.default_rng(0).dirichlet(np.ones(n_classes), size=(n, 2, n_positions))
    vectors = trial.put(vectors.reshape(n, 2, -1).astype(np.float32))

    def work() -> float:
        if trial.case.peer == OURS:
            return mean_ability(vectors, alpha, n_classes, Runtime(trial.device, trial.threads))
        return plain.mean_of_top((vectors * alpha[:, None]).reshape(n, -1), n_classes)

    trial.record(value=float(trial.measure(work)[1]))
