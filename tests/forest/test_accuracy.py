"""Beside scikit-learn's forests on real data, over seeds."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import mlwgpu


def twins(kind, task, n_trees, seed):
    options = {"max_features": 1, "bootstrap": True} if kind == "CompletelyRandomForest" else {}
    theirs = getattr(ensemble, ("ExtraTrees" if options else kind) + task)(n_trees, random_state=seed, **options)
    return getattr(mlwgpu, kind + task)(n_trees, random_state=seed), theirs


def mean_losses(kind, task, X, y, loss):
    """Ours and scikit-learn's. Small sets get more trees and seeds, and large ones are cut down."""
    n_trees, n_seeds, n_train = (20, 3, 3000) if len(y) > 6000 else (30, 10, 0.5)
    losses = []
    for seed in range(n_seeds):
        sizes = {"train_size": n_train, "test_size": n_train}
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed, **sizes)
        losses.append([loss(m.fit(X_train, y_train).predict(X_test), y_test) for m in twins(kind, task, n_trees, seed)])
    return np.mean(losses, axis=0)


@pytest.fixture(scope="module")
def sets(data_dir):
    letter, adult, genes, labels = (
        pd.read_csv(data_dir / name, index_col=0)
        for name in ("letter/letter.csv.gz", "adult/adult.csv.gz", "brca/expression.csv.gz", "brca/labels.csv")
    )
    subtype = labels.iloc[:, 0].reindex(genes.index).dropna()
    found = {"brca": (genes.loc[subtype.index].iloc[:, :200], subtype)}
    for name, table, target in (("letter", letter, "y_box"), ("adult", adult, "age")):
        X = pd.get_dummies(table.drop(columns=["label", "split"]), dtype=float)
        found |= {name: (X, table["label"]), f"{name} regression": (X.drop(columns=target), X[target])}
    found["diabetes"] = load_diabetes(return_X_y=True)
    return {name: tuple(map(np.asarray, pair)) for name, pair in found.items()}


@pytest.mark.parametrize("name", ["letter", "adult", "brca"])
@pytest.mark.parametrize("kind", ["RandomForest", "CompletelyRandomForest", "ExtraTrees"])
def test_classifiers_are_as_accurate(sets, kind, name):
    ours, theirs = mean_losses(kind, "Classifier", *sets[name], lambda predicted, y: np.mean(predicted != y))
    assert ours < theirs + (0.02 if name == "brca" else 0.01)  # two or three standard errors of these few seeds


@pytest.mark.parametrize("name", ["letter regression", "adult regression", "diabetes"])
@pytest.mark.parametrize("kind", ["RandomForest", "CompletelyRandomForest", "ExtraTrees"])
def test_regressors_are_within_three_percent(sets, kind, name):
    ours, theirs = mean_losses(
        kind, "Regressor", *sets[name], lambda predicted, y: np.sqrt(np.mean((predicted - y) ** 2))
    )
    assert ours < 1.03 * theirs
