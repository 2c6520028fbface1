"""Real data: one set that scikit-learn ships, and the public sets in the folder that MLWGPU_DATA names."""

import os
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.harness import Skip
from benchmarks.synthetic import Split
from benchmarks.targets import UCR

N_FOLDS, MOST_VARIABLE = 5, 300


def _path(name: str) -> Path:
    if not os.environ.get("MLWGPU_DATA") or not (path := Path(os.environ["MLWGPU_DATA"], name)).exists():
        raise Skip(f"needs {name} in the folder that MLWGPU_DATA names")
    return path


@cache
def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(_path(name), index_col=0)


def as_splits(X: np.ndarray, y: np.ndarray, folds: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[Split]:
    """Floats stay targets, and other labels are numbered from 0, as every peer accepts."""
    X, y = np.asarray(X, np.float32), np.asarray(y)
    y = y.astype(np.float32) if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1].astype(np.int32)
    return [Split(X[train], y[train], X[test], y[test]) for train, test in folds]


def _given_split(name: str, target: str | None = None) -> list[Split]:
    """With a `target`, regression of that column on the others."""
    table = _read(f"{name}.csv.gz").copy()
    train, y = (table.pop("split") == "train").to_numpy(), table.pop("label")
    y = y if target is None else table.pop(target).astype(float)
    return as_splits(pd.get_dummies(table), y, [(train, ~train)])


def _images(name: str) -> list[Split]:
    with np.load(_path(name)) as file:
        train = file["split"] == "train"
        return as_splits(file["X"], file["y"], [(train, ~train)])


def _folds(X: np.ndarray, y: np.ndarray) -> list[Split]:
    folds = KFold if y.dtype.kind == "f" else StratifiedKFold
    return as_splits(X, y, folds(N_FOLDS, shuffle=True, random_state=0).split(X, y))


def _most_variable(data: Split) -> Split:
    columns = np.sort(np.argsort(-np.nanvar(data.X, axis=0), kind="stable")[:MOST_VARIABLE])
    return data._replace(X=data.X[:, columns], X_test=data.X_test[:, columns])


def _omics(name: str, labels: str, column: str, select: bool = True) -> list[Split]:
    table, y = _read(f"{name}.csv.gz"), _read(f"{Path(name).parent}/{labels}.csv")[column].dropna()
    splits = _folds(table.loc[y.index].to_numpy(), y.to_numpy())
    return list(map(_most_variable, splits)) if select else splits


SETS: dict[str, Callable[[], list[Split]]] = {
    **{name: partial(_given_split, f"ucr/{name}") for name in UCR},
    "letter": partial(_given_split, "letter/letter"),
    "adult": partial(_given_split, "adult/adult"),
    "brca": partial(_omics, "brca/expression", "labels", "pam50", select=False),
    "brca-methylation": partial(_omics, "brca/methylation", "labels", "pam50"),
    "brca-expression": partial(_omics, "brca/expression", "labels", "pam50"),
    "gbm-methylation": partial(_omics, "gbm/methylation", "labels", "subtype"),
    "diabetes": lambda: _folds(*load_diabetes(return_X_y=True)),
    "adult-age": partial(_given_split, "adult/adult", "age"),
    "mouse-weight": partial(_omics, "mouse_liver/expression", "traits", "weight_g"),
    "mnist5k": partial(_images, "mnist5k/mnist5k.npz"),
    **{name: partial(_images, "orl/orl_faces.npz") for name in ("orl", "orl-tuned")},
}
