"""Inputs that reach every branch of the kernels, and what must be equal on both devices."""

import numpy as np

import mlwgpu
from mlwgpu.device import to_host


def make(n_samples, width, n_classes, *, missing=0.0, zeros=0.0, targets=0):
    rng = np.random.default_rng(1)
    y = rng.permutation(n_samples) % n_classes
    X = rng.normal(size=(n_samples, width)) + 0.7 * (y % 3)[:, None]
    X[:, :2] = X[:, :2].round()  # ties, and features that turn constant
    X[rng.random(X.shape) < zeros] = 0
    X[rng.random(X.shape) < missing] = np.nan
    X[: n_samples // 20] = X[0]  # rows that cannot be told apart
    return X, (y[:, None] + rng.normal(size=(n_samples, targets))).round(1).squeeze() if targets else y


# name: estimator, its parameters, the data's, and whether samples have weights
FORESTS = {
    "random": ("RandomForestClassifier", {"oob_score": True}, (5, 3, {}), False),
    "many classes": ("RandomForestClassifier", {}, (4, 9, {}), False),
    "spilled classes": ("RandomForestClassifier", {"max_depth": 2, "max_features": 1}, (3, 50, {}), False),
    "missing": ("RandomForestClassifier", {"min_samples_split": 6}, (4, 2, {"missing": 0.3}), False),
    "sparse": ("RandomForestClassifier", {"max_features": 1}, (7, 2, {"zeros": 0.9}), False),
    "wide": ("RandomForestClassifier", {"max_features": 3, "max_depth": 3}, (70, 2, {}), False),
    "weights": ("RandomForestClassifier", {"max_samples": 0.7, "min_weight_fraction_leaf": 0.002}, (4, 5, {}), True),
    "entropy": ("RandomForestClassifier", {"criterion": "entropy", "min_samples_leaf": 4}, (4, 3, {}), True),
    "completely random": ("CompletelyRandomForestClassifier", {}, (5, 3, {"missing": 0.1, "zeros": 0.7}), False),
    "extra trees": ("ExtraTreesClassifier", {"min_samples_leaf": 2}, (5, 3, {"missing": 0.1}), False),
    "regression": (
        "RandomForestRegressor",
        {"max_features": 2, "oob_score": True, "min_weight_fraction_leaf": 0.01},
        (4, 3, {"targets": 1}),
        False,
    ),
    "two targets": ("ExtraTreesRegressor", {"min_samples_leaf": 3}, (2, 3, {"targets": 2, "missing": 0.1}), True),
    "random regression": ("CompletelyRandomForestRegressor", {}, (4, 3, {"targets": 1}), False),
}


def fit_forest(case, n_samples, n_trees, device, put=np.asarray):
    name, parameters, (width, n_classes, options), weighted = FORESTS[case]
    X, y = make(n_samples, width, n_classes, **options)
    weights = np.random.default_rng(2).lognormal(0, 2, n_samples) * (np.arange(n_samples) % 7 > 0) if weighted else None
    model = getattr(mlwgpu, name)(n_trees, random_state=0, device=device, **parameters).fit(put(X), put(y), weights)
    predict = getattr(model, "predict_proba", model.predict)
    return state_of(model) | {"predicted": to_host(predict(put(X[:40]))), "leaves": to_host(model.apply(put(X[:40])))}


def state_of(value, path=""):
    """Every fitted value, by its path."""
    if isinstance(value, mlwgpu.saving.Saveable):
        value = {name: each for name, each in value.__getstate__().items() if not name.startswith(("device", "starts"))}
    if isinstance(value, list | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: each for name, item in items for key, each in state_of(item, f"{path}/{name}").items()}
    return {path: value}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for path in expected:
        np.testing.assert_array_equal(found[path], expected[path], err_msg=path, strict=True)
