"""Deep forests on GPUs and CPUs. Public names load on first use, so importing is quick and a fork is safe."""

from importlib import import_module
from typing import Any

from mlwgpu import device

__version__ = "0.1.0"

_HOMES = {
    "mlwgpu.forest": [
        "CompletelyRandomForestClassifier",
        "CompletelyRandomForestRegressor",
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
    ],
    "mlwgpu.deep": [
        "CascadeForestClassifier",
        "CascadeForestRegressor",
        "MLWGCForestClassifier",
        "MultiGrainedScanner",
        "hum_score",
    ],
    "mlwgpu.io.model_file": ["load", "save"],
    "mlwgpu.io.tables": ["read_table"],
    "mlwgpu.omics": ["LassoSelector", "MultiOmicsClassifier"],
    "mlwgpu.profiling": ["profile"],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}

__all__ = ["device", *sorted(_HOME_OF)]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'mlwgpu' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
