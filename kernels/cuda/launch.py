"""Launching kernels through CuPy, on its current stream.

The compiler's own launcher takes 250 µs a call and 2 s to import. Here a compiled kernel is a file, so a process
that finds it never imports the compiler.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import cupy

from mlwgpu.kernels.cache import cache_folder, source_digest
from mlwgpu.kernels.layout import Rule

WARP = 32
N_FIXED_RULE_FIELDS = 5

# An argument's form is None for an integer, an array's dtype, a constant, a Shared, or a named tuple's (class, forms).
Form = Any


@dataclass(frozen=True)
class Shared:
    """An argument that the kernel sees as an array in shared memory: all of `shared_bytes`, if it has no size."""

    dtype: str
    size: int = 0


def flatten(argument: Any, words: list[int]) -> Form:
    """Appends the argument's 64-bit words: an array is its address and its length."""
    if isinstance(argument, tuple):
        n_fixed = N_FIXED_RULE_FIELDS if isinstance(argument, Rule) else 0
        return type(argument), (*argument[:n_fixed], *[flatten(field, words) for field in argument[n_fixed:]])
    if isinstance(argument, cupy.ndarray):
        words += argument.data.ptr, argument.size
        return argument.dtype
    if isinstance(argument, Shared):
        return argument
    words.append(int(argument))
    return None


class Kernel(NamedTuple):
    """A function in `mlwgpu.kernels.cuda.code`. It sees each array, which must be contiguous, as flat."""

    name: str
    max_registers: int = 64  # lets a block have 1,024 threads

    def __call__(self, grid: int | tuple[int, int], threads: int, *arguments: Any, shared_bytes: int = 0) -> None:
        words: list[int] = []
        forms = tuple([flatten(argument, words) for argument in arguments])
        function = _load(self, forms, cupy.cuda.runtime.getDevice())
        function(grid if isinstance(grid, tuple) else (grid,), (threads,), tuple(words), shared_mem=shared_bytes)


def blocks_for(count: int, each: int) -> int:
    return max(1, -(-count // each))


@cache
def _count_warps(device_id: int) -> int:
    return 32 * cupy.cuda.Device(device_id).attributes["MultiProcessorCount"]


def resident_warps() -> int:
    """How many warps of 64 registers a thread the card holds at once."""
    return _count_warps(cupy.cuda.runtime.getDevice())


def cache_file(kernel: Kernel, forms: tuple[Form, ...], capability: str) -> Path:
    key = hashlib.sha256(repr((kernel, forms, capability, source_digest("cuda"))).encode()).hexdigest()[:24]
    return cache_folder() / f"{kernel.name}-{key}"


def compiled(kernel: Kernel, forms: tuple[Form, ...], capability: str) -> bytes:
    """The kernel's symbol, a line break and its machine code."""
    path = cache_file(kernel, forms, capability)
    with suppress(OSError):
        return path.read_bytes()
    result = import_module("mlwgpu.kernels.cuda.compile").compile_kernel(kernel, forms)
    binary = result.metadata["func_name"].encode() + b"\n" + result.metadata["cubin"]
    with suppress(OSError):  # no folder can be written to, so each process compiles for itself
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(binary)
        os.replace(draft.name, path)
    return binary


@cache
def _load(kernel: Kernel, forms: tuple[Form, ...], device_id: int) -> Any:
    symbol, _, cubin = compiled(kernel, forms, cupy.cuda.Device(device_id).compute_capability).partition(b"\n")
    module = cupy.cuda.Module()
    module.load(cubin)
    return module.get_function(symbol.decode())
