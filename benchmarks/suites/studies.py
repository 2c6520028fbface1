"""The studies' estimators, and the commands that take any table, on the shapes of the `shapes` suite."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.harness import Case, Options, Skip, Trial
from benchmarks.suites.shapes import SHAPES, make_split
from mlwgpu.device import Array

TREES = 6  # a study fits its model several times


def _two_classes(y: Array) -> Array:
    return y == y.max()


def _survival(y: Array) -> Array:
    """The last class dies sooner, and a third of the patients are censored."""
    from mlwgpu.survival import make_outcome

    rng = np.random.default_rng(0)
    return make_outcome(rng.exponential(1 / (1 + _two_classes(y))), rng.random(len(y)) > 1 / 3)


class Subject(NamedTuple):
    module: str
    name: str
    target: Callable[[Array], Array] = lambda y: y


ESTIMATORS = {
    "lasso_selector": Subject("omics", "LassoSelector"),
    "lasso": Subject("sparse", "LassoClassifier"),
    "elastic_net": Subject("sparse", "ElasticNetClassifier"),
    "hlr": Subject("sparse", "HLRClassifier"),
    "ridge": Subject("sparse", "RidgeClassifier"),
    "logistic": Subject("sparse", "LogisticClassifier"),
    "ann": Subject("sparse", "ANNClassifier"),
    "ridge_logistic": Subject("study", "RidgeLogisticClassifier"),
    "information_gain": Subject("hierarchy", "InformationGainSelector"),
    "pca": Subject("hierarchy", "PCAEmbedding"),
    "tsne": Subject("hierarchy", "TSNEEmbedding"),
    "network": Subject("hierarchy", "DropoutNetworkClassifier"),
    "hierarchy": Subject("hierarchy", "HierarchicalClassifier"),
    "wgcna": Subject("survival", "WGCNA"),
    "svm_rfe": Subject("survival", "SVMRFE", _two_classes),
    "gene_lasso": Subject("survival", "GeneLasso", lambda y: y.astype(float)),
    "image_screen": Subject("survival", "ImageScreen", _survival),
    "ridge_cox": Subject("survival", "RidgeCox", _survival),
}
# On the mostly missing table: most of the others refuse it.
IMPUTING = tuple(kind for kind, subject in ESTIMATORS.items() if subject.module == "sparse")
PAST_A_LIMIT = {("100k-columns", "wgcna"), ("5m-rows", "svm_rfe"), ("rare", "svm_rfe")}
COMMANDS = ("fit", "predict", "evaluate")


def cases(options: Options) -> Iterator[Case]:
    names = [name for name, shape in SHAPES.items() if shape.n_classes]
    for name in names[: options.size(len(names), 1)]:
        for kind in IMPUTING if name == "missing" else (*ESTIMATORS, *COMMANDS):
            if (name, kind) not in PAST_A_LIMIT:
                yield Case(name, kind, run_command if kind in COMMANDS else fit_estimator)


def _table(trial: Trial) -> tuple[Array, Array]:
    X, y, *_ = make_split(trial.case.workload, trial.options, images=False)
    return X.toarray() if sparse.issparse(X) else X, y


def fit_estimator(trial: Trial) -> None:
    subject, (X, y) = ESTIMATORS[trial.case.kind], _table(trial)
    estimator = getattr(import_module(f"mlwgpu.{subject.module}"), subject.name)()
    offered = trial.placement | {"random_state": 0}
    estimator.set_params(**{key: value for key, value in offered.items() if key in estimator.get_params()})
    try:
        trial.measure(partial(estimator.fit, X, subject.target(y)))
    except ImportError as error:
        raise Skip(str(error)) from error


def _write_table(path: Path, X: Array, y: Array) -> None:
    import pyarrow as pa
    from pyarrow import csv

    columns = {"id": np.char.add("s", np.arange(len(y)).astype(str)), "label": np.char.add("c", y.astype(str))}
    columns |= {f"x{nth}": pa.array(column, from_pandas=True) for nth, column in enumerate(X.T)}
    csv.write_csv(pa.table(columns), path)


def _command(*arguments: object) -> None:
    """In this process, so that a timeout ends it and its memory is seen."""
    from mlwgpu.cli import main

    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        try:
            main([*map(str, arguments), "--quiet"])
        except SystemExit as end:
            if end.code:
                raise RuntimeError(messages.getvalue().strip()) from None


def run_command(trial: Trial) -> None:
    """From a CSV file to the files that the command writes. `evaluate` has two folds."""
    kind, n_trees = trial.case.kind, trial.options.n_trees(TREES)
    trial.record(trees=n_trees)
    with tempfile.TemporaryDirectory() as folder:
        table, model, out = (Path(folder, name) for name in ("table.csv", "model.mlw", "out"))
        _write_table(table, *_table(trial))
        common = ("--data", f"x={table}", "--device", trial.device.name, "--jobs", trial.threads)
        training = (*common, "--target", "label", "--trees", n_trees)
        arguments = {
            "fit": (*training, "--out", model),
            "predict": (model, *common, "--out", out.with_suffix(".csv")),
            "evaluate": (*training, "--folds", 2, "--out", out),
        }
        if kind == "predict":
            _command("fit", *arguments["fit"])
        trial.measure(partial(_command, kind, *arguments[kind]), once=True)
