"""The multi-omics study on real cohorts: accuracy, calibration, shuffled labels and speed.

Run as `python -m benchmarks.omics [TASK ...]`, with MLWGPU_DATA naming the data folder. A task with "-shuffled" after
its name has its labels permuted. "paper" times the 10 x 10 protocol, and "wide" one selection from 485,577 columns.
"""

import argparse
import os
import resource
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from mlwgpu import LassoSelector, MultiOmicsClassifier
from mlwgpu.io.cohort import read_cohort
from mlwgpu.omics import evaluate
from mlwgpu.omics.results import Study
from mlwgpu.omics.selection import _standardise
from mlwgpu.study import lasso

SMALLEST_CLASS = 15
ACCURACY_TASKS = {
    "brca-methylation": ("brca", "pam50", ["methylation"]),
    "brca-expression": ("brca", "pam50", ["expression"]),
    "brca-mirna": ("brca", "pam50", ["mirna"]),
    "gbm-methylation": ("gbm", "subtype", ["methylation"]),
    "gbm-mirna": ("gbm", "subtype", ["mirna"]),
    "luad-rna": ("luad", "expression_subtype", ["rna"]),
}
TASKS = ACCURACY_TASKS | {
    "brca-fused": ("brca", "pam50", ["methylation", "expression", "mirna"]),
    "gbm-fused": ("gbm", "subtype", ["methylation", "mirna"]),
    "luad-stage-rna": ("luad", "stage", ["rna"]),
    "luad-stage-fused": ("luad", "stage", ["methylation", "rna", "cnv"]),
}


def read_task(task: str) -> tuple[dict[str, pd.DataFrame], pd.Series]:
    study, target, layers = TASKS[task.removesuffix("-shuffled")]
    folder = Path(os.environ["MLWGPU_DATA"], study)
    cohort = read_cohort({name: folder / f"{name}.csv.gz" for name in layers}, folder / "labels.csv", target=target)
    cohort = cohort.subset(cohort.labels.map(cohort.labels.value_counts()) >= SMALLEST_CLASS, "small class")
    y = cohort.labels
    if task.endswith("-shuffled"):
        y = pd.Series(np.random.default_rng(0).permutation(y), y.index)
    return cohort.data, y


def summary(study: Study) -> dict[str, float]:
    ours = study.scores["mlwgpu"]
    return {
        **{name: scores.accuracy.value for name, scores in study.scores.items()},
        "best_layer": max(scores["mlwgpu"].accuracy.value for scores in study.modality_scores.values()),
        "auc": ours.auc.value,
        "confidence": ours.confidence,
        "beats_majority": study.beats_majority,
    }


def time_paper_protocol(model: MultiOmicsClassifier) -> None:
    """The staging paper's sizes: 369 patients, and 340 columns selected from each of three layers."""
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [130, 204, 35])
    signal = np.eye(3)[y] @ (rng.normal(size=(3, 2000)) * (np.arange(2000) % 50 == 0))
    layers = {name: rng.normal(size=signal.shape) + 0.4 * signal for name in ("a", "b", "c")}
    start = perf_counter()
    evaluate(model.set_params(budget=340, inner_folds=10), layers, y, folds=10)
    print(f"paper protocol, 369 patients, 3 layers of 2,000 columns cut to 340: {perf_counter() - start:.0f} s")


def time_wide_selection(n_jobs: int | None) -> None:
    """Ten shared factors, one of them tied to the class, make the columns correlated as methylation probes are."""
    rng = np.random.default_rng(0)
    y, factors = rng.integers(0, 3, 369), rng.standard_normal((369, 10), np.float32)
    factors[:, 0] += y
    X = rng.standard_normal((369, 485_577), np.float32)
    X += 0.4 * factors @ rng.standard_normal((10, X.shape[1]), np.float32)
    X.ravel()[rng.integers(0, X.size, X.size // 100)] = np.nan
    start = perf_counter()
    selected = LassoSelector(n_jobs=n_jobs).fit(X, y).columns_
    seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"selection from 369 x 485,577 with 1% missing: {seconds:.1f} s, process peak {peak:.1f} GiB", flush=True)
    Y = lasso.class_indicators(y)
    unscreened = lasso._merged_paths(_standardise(X, n_jobs)[0].astype(float), Y - Y.mean(axis=1, keepdims=True), 200)
    print(f"{np.isin(lasso.entry_order(unscreened), selected).sum()} of the unscreened lasso's 200 columns")


def main() -> None:
    shuffled = [f"{task}-shuffled" for task in (*ACCURACY_TASKS, "brca-fused")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=[*TASKS, *shuffled], help=f"any of {', '.join(TASKS)}, paper, wide")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--trees", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rows = {}
    for task in given.tasks:
        model = MultiOmicsClassifier(
            n_trees=given.trees, device=given.device, n_jobs=given.jobs, random_state=given.seed
        )
        if task == "paper":
            time_paper_protocol(model)
        elif task == "wide":
            time_wide_selection(given.jobs)
        else:
            start = perf_counter()
            rows[task] = summary(evaluate(model, *read_task(task))) | {"seconds": perf_counter() - start}
            print(task, {name: round(value, 3) for name, value in rows[task].items()}, flush=True)
    if set(ACCURACY_TASKS) <= set(rows):
        rows["mean of the six"] = pd.DataFrame([rows[task] for task in ACCURACY_TASKS]).mean().to_dict()
    if rows:
        print(pd.DataFrame.from_dict(rows, orient="index").astype(float).round(3).to_string())


if __name__ == "__main__":
    main()
