"""The task that most suites share: fit an estimator, then score it on rows that it has not seen."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any

from benchmarks import peers
from benchmarks.harness import Trial
from benchmarks.synthetic import Split
from mlwgpu.device import Array, to_host

Builder = Callable[[Split, int], Any]  # of the data and a seed


def of_kind(trial: Trial, kind: str, n_trees: int, **settings: Any) -> Builder:
    trial.record(trees=(n_trees := trial.options.n_trees(n_trees)))

    def build(data: Split, seed: int) -> Any:
        model = peers.build(trial, kind, n_trees, data.X, data.y, seed)
        return model.set_params(**settings) if settings else model

    return build


def learn(
    trial: Trial,
    build: Builder,
    splits: Sequence[Split],
    seeds: int = 1,
    once: bool = False,
    score: Callable[[Array, Array], float] = peers.score,
) -> Any:
    """Times the first fit, and returns its model. The scores are means over all splits and seeds."""
    first, scores, errors = None, [], []
    for seed, split in product(range(seeds), splits):
        data = Split(*map(trial.put, split))
        models = partial(build, data, seed)
        models()  # imports, before any clock starts
        fit = partial(_fit_new, models, data)
        model = fit() if first is not None else trial.measure(fit, once)[1]
        seconds, predicted = trial.time(partial(peers.outputs, model, data.X_test))
        if first is None:
            first, warm = model, [] if once else trial.runs(partial(peers.outputs, model, data.X_test))
            trial.record(predict_s=min([seconds, *warm]), layers=len(getattr(model, "layer_scores_", ())) or None)
        predicted, truth = to_host(predicted), to_host(data.y_test)
        if hasattr(model, "predict_proba") or hasattr(model, "predict"):  # not the scanner
            scores.append(score(predicted, truth))
        if data.y.dtype.kind == "f":
            errors.append(float(((predicted - truth) ** 2).mean()) ** 0.5)
    trial.record(scores=scores, score=fmean(scores) if scores else None, rmse=fmean(errors) if errors else None)
    return first


def _fit_new(models: Callable[[], Any], data: Split) -> Any:
    return peers.fit(models(), data.X, data.y)
