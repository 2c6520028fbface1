"""Prediction through 300 trees: one row, 100 rows, and a large batch."""

from collections.abc import Iterator
from functools import partial

from benchmarks import peers
from benchmarks.harness import OURS, Case, Options, Trial
from benchmarks.synthetic import Split, clusters
from mlwgpu.device import CPU

TREES, CALLS = 300, 10
# Training rows, columns, classes and their spread; then the rows of the largest batch.
SHAPES = {
    "table": (20_000, 28, 2, 0.3, 100_000),
    "wide": (369, 1_818, 3, 0.1, 10_000),
    "classes": (16_000, 16, 26, 1.0, 100_000),
}


def cases(options: Options) -> Iterator[Case]:
    for name in SHAPES:
        for kind in peers.KINDS:
            yield from (Case(name, kind, predict, peer) for peer in peers.having(kind))


def predict(trial: Trial) -> None:
    (n, width, n_classes, spread, n_rows), size = SHAPES[trial.case.workload], trial.options.size
    data = Split(
        *map(trial.put, clusters(size(n, 120), size(width, 50), size(n_classes, 4), spread, size(n_rows, 200)))
    )
    n_trees = trial.options.n_trees(TREES)
    model = peers.fit(peers.build(trial, trial.case.kind, n_trees, data.X, data.y), data.X, data.y)
    _, predicted = trial.measure(partial(model.predict_proba, data.X_test))
    trial.record(trees=n_trees, rows=len(data.X_test), score=peers.score(predicted, data.y_test))
    # Threads slow a small batch down, so a peer gets the better of one and all. Ours must do well as it is.
    choices = {1, trial.threads} if trial.case.peer != OURS and trial.device is CPU else set()
    for name, batch in {"rows_100_ms": data.X_test[:100], "one_row_ms": data.X_test[:1]}.items():
        models = (model.set_params(n_jobs=threads) for threads in choices) if choices else [model]
        seconds = min(min(trial.runs(partial(each.predict_proba, batch), size(CALLS, 1))) for each in models)
        trial.record(**{name: 1e3 * seconds})
