"""What a study writes down about itself: versions, and its figures as JSON."""

import json
import math
import platform
from importlib.metadata import version
from typing import Any

import numpy as np

import mlwgpu


def versions(*extra_packages: str) -> dict[str, str]:
    packages = ("numpy", "numba", "scipy", "scikit-learn", "pandas", *extra_packages)
    return {"mlwgpu": mlwgpu.__version__, "python": platform.python_version(), **{p: version(p) for p in packages}}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(figures: dict[str, Any]) -> str:
    """Strict JSON: NumPy values become plain ones, and a figure that is undefined becomes null."""
    return json.dumps(_plain(figures), indent=2, allow_nan=False) + "\n"
