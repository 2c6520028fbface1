"""Our estimators and other libraries' forests, built alike and scored alike."""

import math
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import mlwgpu
from benchmarks.harness import OURS, Skip, Trial
from mlwgpu.device import CPU, Array, Device, to_host

KINDS = ("random", "completely_random")
FOREST_NAMES = {"random": "RandomForest", "extra_trees": "ExtraTrees", "completely_random": "CompletelyRandomForest"}


class Peer(NamedTuple):
    module: str
    devices: tuple[str, ...]
    kinds: tuple[str, ...] = tuple(FOREST_NAMES)


PEERS = {
    OURS: Peer("mlwgpu", ("cpu", "cuda"), (*FOREST_NAMES, "cascade", "scanner", "model")),
    "sklearn": Peer("sklearn", ("cpu",)),
    "intelex": Peer("sklearnex", ("cpu",)),
    "xgboost": Peer("xgboost", ("cpu", "cuda"), ("random",)),
    "cuml": Peer("cuml", ("cuda",), ("random",)),
}


def installed() -> list[str]:
    return [name for name, peer in PEERS.items() if find_spec(peer.module)]


def device_for(peer: str, wanted: Device) -> Device:
    devices = PEERS[peer].devices
    return wanted if wanted.name in devices else mlwgpu.device.resolve_device(devices[0])


def having(kind: str, peers: tuple[str, ...] = tuple(PEERS)) -> list[str]:
    return [peer for peer in peers if kind in PEERS[peer].kinds]


def build(trial: Trial, kind: str, n_trees: int, X: Array, y: Array, seed: int = 0, min_split: int = 2) -> Any:
    """The trial's peer's estimator of that kind. A `y` of floats asks for regression."""
    peer, regression = trial.case.peer, y.dtype.kind == "f"
    role = "Regressor" if regression else "Classifier"
    if kind not in FOREST_NAMES:
        deep = {"cascade": f"CascadeForest{role}", "scanner": "MultiGrainedScanner", "model": "MLWGCForestClassifier"}
        return getattr(mlwgpu, deep[kind])(n_trees=n_trees, random_state=seed, **trial.placement)
    if peer == "xgboost":
        return _xgboost_forest(trial, role, n_trees, X.shape[1], seed)
    name = FOREST_NAMES[kind]
    settings: dict[str, Any] = {"n_estimators": n_trees, "min_samples_split": min_split, "random_state": seed}
    if peer == OURS:
        return getattr(mlwgpu, name + role)(**settings, **trial.placement)
    if kind == "completely_random":
        name, settings = "ExtraTrees", settings | {"max_features": 1, "bootstrap": True}
    if peer == "cuml":
        _pool_cuml_memory()
        settings |= {"max_depth": None, "n_bins": 128, "n_streams": 16}
    else:
        settings["n_jobs"] = trial.threads
    return getattr(import_module(f"{PEERS[peer].module}.ensemble"), name + role)(**settings)


def _pool_cuml_memory() -> None:
    resources = import_module("rmm.mr")
    if not isinstance(resources.get_current_device_resource(), resources.PoolMemoryResource):
        resources.set_current_device_resource(resources.PoolMemoryResource(resources.CudaMemoryResource()))


def _xgboost_forest(trial: Trial, role: str, n_trees: int, width: int, seed: int) -> Any:
    """One unshrunk round of parallel trees, as in XGBoost's "Random Forests" tutorial, but grown in full."""
    xgboost = import_module("xgboost")
    if trial.device is not CPU and not xgboost.build_info()["USE_CUDA"]:
        raise Skip("this build of XGBoost has no CUDA")
    return getattr(xgboost, f"XGB{role}")(
        n_estimators=1,
        num_parallel_tree=n_trees,
        learning_rate=1.0,
        subsample=0.632,  # the share of rows that a bootstrap holds
        colsample_bynode=1.0 if role == "Regressor" else math.sqrt(width) / width,
        max_depth=0,
        min_child_weight=0.0,
        reg_lambda=1e-5,
        tree_method="hist",
        random_state=seed,
        **trial.placement,
    )


def fit(model: Any, X: Array, y: Array) -> Any:
    """Refuses a fit that scikit-learn-intelex has quietly handed to scikit-learn."""
    model.fit(X, y)
    if type(model).__module__.startswith("sklearnex") and not hasattr(model, "_onedal_estimator"):
        raise Skip("scikit-learn-intelex falls back to scikit-learn on this input")
    return model


def outputs(model: Any, X: Array) -> Array:
    """Class probabilities, targets, or the scanner's class vectors."""
    method = next(name for name in ("predict_proba", "predict", "transform") if hasattr(model, name))
    return getattr(model, method)(X)


def score(predicted: Array, y: Array) -> float:
    """R² for targets. For classes numbered from 0, the accuracy of each row's or window's class vector."""
    predicted, y = np.asarray(to_host(predicted)), to_host(y)
    if y.dtype.kind == "f":
        return float(1 - np.mean((predicted - y) ** 2) / y.var())
    return float(np.mean(predicted.argmax(axis=-1).reshape(len(y), -1) == y[:, None]))
