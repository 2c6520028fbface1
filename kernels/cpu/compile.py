"""How Numba compiles the CPU kernels: free of the GIL, and cached on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from mlwgpu.kernels.cache import shared_functions, source_digest

Function = Callable[..., Any]

# With no runtime there is no counting of references, which threads that share an array would fight over.
_BARE = {"_nrt": False, "error_model": "numpy"}


def _compile(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        compiled._cache = FunctionCache(function)
        index = compiled._cache._cache_file
        index._source_stamp = (index._source_stamp, source_digest("cpu"))
    return compiled


def kernel(function: Function) -> Function:
    return _compile(function, error_model="numpy")


def bare_kernel(function: Function) -> Function:
    """A kernel that allocates nothing."""
    return _compile(function, **_BARE)


def step(function: Function) -> Function:
    """A part of a kernel, merged into its caller."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_BARE)(function)


def trunk(function: Function) -> Function:
    """A step that holds most of its kernel. It is merged before it is compiled, or all would be compiled twice."""
    return njit(inline="always")(function)


def detour(function: Function) -> Function:
    """A part of a kernel that stays a call, so that it takes no registers from the usual path."""
    return register_jitable(no_cfunc_wrapper=True, **_BARE)(function)


for _rule in shared_functions():
    step(_rule)
