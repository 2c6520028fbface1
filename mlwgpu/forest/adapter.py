"""A random forest grown by another library, fold by fold, on our windows of bin codes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mlwgpu.device import CPU, Array, to_host
from mlwgpu.forest.foreign import ForeignTree, as_part, class_leaves, target_leaves
from mlwgpu.forest.libraries import LIBRARIES, Library, Rows
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.training import Plan, Training, child_seed
from mlwgpu.forest.trees import Trees
from mlwgpu.kernels.layout import MISSING, Part, Rule
from mlwgpu.kernels.parts import join_parts
from mlwgpu.profiling import stage

ADVICE = "Use engine='native', which copies nothing, or fewer windows (max_windows, stride)."


def _choose_windows(n_samples: int, training: Training, seed: int) -> Array:
    """For each sample, as many as one of our trees would draw: evenly spaced from a random start."""
    n_windows, n_drawn = len(training.windows.starts), training.windows_drawn
    offsets = np.random.RandomState(seed).randint(n_windows, size=(n_samples, 1))
    return (np.arange(n_drawn) * n_windows + offsets) // n_drawn


def _copy_windows(samples: Array, training: Training, seed: int, runtime: Runtime) -> tuple[Array, Array]:
    """A float32 row for each window, since neither library reads strides, and which features are never missing."""
    windows, home = training.windows, training.runtime.device
    view, chosen = windows.view(training.codes.array), _choose_windows(len(samples), training, seed)
    copied = runtime.empty((*chosen.shape, windows.n_features), np.float32, "a copy of the windows", ADVICE)
    for rows in runtime.chunks(len(samples), training.windows_drawn * (windows.n_features + 32)):
        places = (samples[rows, None], *np.divmod(chosen[rows], windows.grid[1]))
        copied[rows] = runtime.device.put(view[tuple(map(home.put, places))]).reshape(copied[rows].shape)
    copied = copied.reshape(-1, windows.n_features)
    return copied, to_host(copied.max(axis=0)) < MISSING


def _grow_fold(
    library: Library, training: Training, rule: Rule, samples: Array, n_trees: int, seed: int, runtime: Runtime
) -> Iterator[Part]:
    outcome = training.outcome
    if outcome.labels is None:
        targets = training.targets.reshape(len(outcome), -1)[samples]
        scale = float(np.abs(targets).max()) or 1.0  # so that neither float32 nor a library's tolerance matters
        y = targets[:, 0] / scale if outcome.n_outputs == 1 else targets / scale
        read_leaves, first_value = partial(target_leaves, scale=scale), y[:1]
    else:
        present, y = np.unique(to_host(outcome.labels)[samples], return_inverse=True)
        read_leaves, first_value = partial(class_leaves, present=present, n_classes=outcome.n_outputs), np.ones(1)

    def for_each_window(values: Array, dtype: type) -> Array:
        return runtime.device.put(np.repeat(values, training.windows_drawn, axis=0), dtype)

    X, never_missing = _copy_windows(samples, training, seed, runtime)
    weights = None if training.weights is None else for_each_window(training.weights[samples], np.float64)
    rows = Rows(X, for_each_window(y, np.float64 if outcome.labels is None else np.int32), weights)
    if (y == y[0]).all():  # there is nothing to learn, and cuML exports a single class in another form
        grown: Iterator[ForeignTree] = iter([ForeignTree.single_leaf(first_value)] * n_trees)
    else:
        grown = library.grow(rows, rule, n_trees, seed, runtime.n_threads)
    for tree in grown:
        yield as_part(tree, *read_leaves(tree.leaves), training.windows.taps, never_missing)
        training.runtime.advance(1)


def _runtime_with_room(engine: str, training: Training, rule: Rule) -> Runtime:
    """Where the library runs. Raises MemoryError unless the largest fold fits there."""
    library, ours, outcome = LIBRARIES[engine], training.runtime, training.outcome
    runtime = ours if ours.device is library.device else Runtime(library.device, ours.n_threads, ours.memory_limit)
    n_rows = training.windows_drawn * max(len(outcome.samples_outside(fold)) for fold in range(outcome.n_folds))
    size = n_rows * (4 * rule.n_features + 32) + library.workspace_bytes(rule, n_rows, runtime.n_threads)
    runtime.need(size, f"engine={engine!r} and its copy of {n_rows:,} rows of {rule.n_features:,} values", ADVICE)
    return runtime


def grow(engine: str, training: Training, plan: Plan) -> Trees:
    """Tree t leaves out fold t % n_folds, as ours do, so held-out voting is the same for both."""
    trees, rule, n_folds = training.no_trees(plan), training.job(plan).rule, training.outcome.n_folds
    if engine == "cuml" and not trees.n_pure and trees.n_outputs > 1:
        raise ValueError(f"engine='cuml' learns one target, and y has {trees.n_outputs}. Use engine='native'.")
    runtime = _runtime_with_room(engine, training, rule)
    parts: dict[int, Part] = {}
    with stage(f"{engine} forest"):
        for first in range(min(n_folds, plan.n_trees)):
            fold, places = (plan.first_tree + first) % n_folds, range(first, plan.n_trees, n_folds)
            samples = training.outcome.samples_outside(fold)
            seed = child_seed(plan.seed, plan.first_tree + first) % 2**32
            grown = _grow_fold(LIBRARIES[engine], training, rule, samples, len(places), seed, runtime)
            parts.update(zip(places, grown, strict=True))
    whole = join_parts([parts[place] for place in range(plan.n_trees)])
    return replace(trees, parts=[Part(*map(runtime.hold, whole)) if runtime.device is CPU else whole])
