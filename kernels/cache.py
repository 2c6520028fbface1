"""What is kept between processes: where, and what compiled kernels are keyed on."""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from inspect import isfunction
from pathlib import Path
from typing import Any

from mlwgpu.kernels import bin_rules, layout, rules, weight_rules


def shared_functions() -> Iterator[Callable[..., Any]]:
    """The plain Python that each device registers with its compiler."""
    for module in (layout, rules, bin_rules, weight_rules):
        yield from (f for f in vars(module).values() if isfunction(f) and f.__module__ == module.__name__)


def cache_folder() -> Path:
    """The folder that `MLWGPU_CACHE` names, or else `mlwgpu` in the user's cache folder."""
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("MLWGPU_CACHE") or Path(shared, "mlwgpu"))


@cache
def source_digest(device: str) -> str:
    """Numba's cache sees edits to a kernel's own file only, so ours is keyed on every file that it may call."""
    here = Path(__file__).parent
    sources = sorted([*here.glob("*.py"), *(here / device).rglob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
