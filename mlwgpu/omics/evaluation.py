"""Nested cross-validation of the multi-omics model and its rivals."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlwgpu.omics.baselines import BASELINES
from mlwgpu.omics.checkpoints import Checkpoints
from mlwgpu.omics.classifier import MultiOmicsClassifier
from mlwgpu.omics.fold import MAJORITY, OURS, PUBLISHED, Plan, Task
from mlwgpu.omics.layers import as_layers, per_sample
from mlwgpu.omics.results import Study
from mlwgpu.omics.schedule import schedule
from mlwgpu.profiling import stage
from mlwgpu.progress import progress_bar
from mlwgpu.study.base import one_blas_thread
from mlwgpu.study.folds import given_split, group_codes, stratified_folds

ALWAYS_SCORED = frozenset({OURS, PUBLISHED, MAJORITY, *BASELINES})


def evaluate(
    model: MultiOmicsClassifier,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    folds: int = 5,
    repeats: int = 1,
    split: Any = None,
    rivals: Mapping[str, Any] | None = None,
    sweep: Sequence[tuple[int, int]] = (),
    checkpoints: Path | None = None,
    client: Any = None,
) -> Study:
    """Score `model` and the baselines on the same outer folds, with every choice made inside them.

    Parameters
    ----------
    model : gives the settings, the seed and `verbose`; it stays unfitted.
    X, y, groups : as for `MultiOmicsClassifier.fit`.
    folds, repeats : of the stratified outer cross-validation.
    split : "train" or "test" for each sample; takes the place of the folds.
    rivals : further classifiers by name. They see all usable columns, imputed, and select their own.
    sweep : (scanning, cascade) tree counts to score as well.
    checkpoints : a folder for finished folds, from which the same call resumes. `Study.forget` empties it.
    client : a Dask client, whose workers then share the folds and modalities.
    """
    if model.estimator is not None:
        raise ValueError("evaluate scores the deep forest; pass another estimator in `rivals`.")
    if taken := ALWAYS_SCORED & set(rivals or {}):
        raise ValueError(f"A rival cannot take the name of a built-in model: {sorted(taken)}.")
    layers, ids = as_layers(X, model.modalities)
    labels = per_sample(y, layers, ids, "y")
    groups = None if groups is None else per_sample(groups, layers, ids, "groups")
    selector, forest, seed = model.parts()
    if split is None:
        outer = stratified_folds(labels, folds, repeats, groups, seed)
    else:
        outer = given_split(per_sample(split, layers, ids, "The split"), labels, groups)
    classes, numbers = np.unique(labels, return_inverse=True)
    plan = Plan(
        values={name: layer.values(name) for name, layer in layers.items()},
        rows={name: layer.rows for name, layer in layers.items()},
        y=numbers,
        groups=group_codes(groups, len(ids)),
        folds=outer,
        selector=selector,
        forest=forest,
        inner_folds=model.inner_folds,
        seed=seed,
        rivals=dict(rivals or {}),
        sweep=list(dict.fromkeys(sweep)),
    )
    kept = Checkpoints(checkpoints, plan)
    tasks = [Task(fold, name) for fold in range(len(outer)) for name in layers]
    results = kept.read(tasks)
    left = [task for task in tasks if task not in results]
    title = f"Resuming, {len(results)} of {len(tasks)} fits done" if results else "Cross-validating"
    with progress_bar(title, len(left), bool(model.verbose)) as advance, one_blas_thread():
        for task, result in schedule(plan, left, client):
            kept.write(task, result)
            results[task] = result
            advance(1)
    with stage("scores"):
        columns = {name: pd.Index(layer.frame.columns) for name, layer in layers.items()}
        return Study(plan, results, ids, classes, columns, len(tasks) - len(left), kept.remove)
