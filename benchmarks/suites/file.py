"""Your own table: every estimator and peer learns from four fifths of its rows, and is scored on the rest."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.harness import Case, Options, Trial
from benchmarks.learning import learn, of_kind
from benchmarks.synthetic import Split

TREES = {"random": 100, "completely_random": 100, "cascade": 100, "model": 300}


def _read(options: Options) -> Split:
    """`read_cohort` is `read_table` with the labels matched to the rows, and a patient's rows marked as one group."""
    from benchmarks.real import N_FOLDS, as_splits
    from mlwgpu.io.cohort import read_cohort
    from mlwgpu.io.log import examples
    from mlwgpu.io.numbers import to_numbers
    from mlwgpu.study.folds import inner_splits

    cohort = read_cohort({"table": options.path}, options.labels or (), target=options.target)
    for dropped in cohort.log.dropped:
        print(f"Left out: {examples(dropped.names)} ({dropped.reason}).", file=sys.stderr)
    y: Any = to_numbers(cohort.labels, source=options.target) if options.regression else cohort.labels
    folds = inner_splits(np.zeros(len(y)) if options.regression else y, N_FOLDS, cohort.patients)
    if not folds or y.nunique() < 2 or (not options.regression and 2 * y.nunique() > len(y)):
        raise ValueError(
            f"{options.target} has {y.nunique()} distinct value(s) in {len(y)} rows, too few or too many to learn as "
            "classes. For a numeric target, add --regression."
        )
    return as_splits(cohort.data["table"], y, folds[:1])[0]


def cases(options: Options) -> Iterator[Case]:
    task = partial(fit_table, data=_read(options))
    for kind in TREES:
        if kind != "model" or not options.regression:
            yield from (Case("table", kind, task, peer) for peer in peers.having(kind))


def fit_table(trial: Trial, data: Split) -> None:
    learn(trial, of_kind(trial, trial.case.kind, TREES[trial.case.kind]), [data])
