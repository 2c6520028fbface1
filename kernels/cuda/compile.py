"""Compiling a kernel with numba-cuda-mlir, behind an entry point that takes only addresses and integers.

Arrays that are built inside the kernel have a known stride and offset, which saves a 64-bit product at every access.
"""

from functools import cache
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np
from numba.core import event
from numba_cuda_mlir import compiler, cuda, extending, types

from mlwgpu.kernels.cuda.code.toolkit import constructible
from mlwgpu.kernels.cuda.launch import Form, Kernel, Shared

_constructible_once = cache(constructible)


@cache
def _on_device(function: FunctionType) -> Any:
    """A plain function, and all that it calls, as device functions.

    `register_jitable` would do, but compiles a function anew at every call, which takes ten times as long.
    """
    names = {name: function.__globals__[name] for name in function.__code__.co_names if name in function.__globals__}
    names |= {name: _on_device(value) for name, value in names.items() if isinstance(value, FunctionType)}
    copy = FunctionType(function.__code__, names | {"__name__": function.__module__})
    return cuda.jit(device=True, inline=lambda *call: False)(copy)  # MLIR then inlines it, far sooner than Numba


def _rebuild(form: Form, parameters: list[Any], names: dict[str, Any]) -> str:
    """The expression that undoes `launch.flatten`. Appends the types of the words that it reads."""
    word = len(parameters)
    if isinstance(form, tuple):
        record, fields = form
        names[record.__name__] = _constructible_once(record)
        return f"{record.__name__}({', '.join(_rebuild(field, parameters, names) for field in fields)})"
    if isinstance(form, np.dtype):
        parameters += types.CPointer(getattr(types, form.name)), types.int64
        return f"cuda.carray(word{word}, word{word + 1})"
    if isinstance(form, Shared):  # only the entry point can declare it
        return f"cuda.shared.array({form.size}, types.{form.dtype})"
    if form is None:
        parameters.append(types.int64)
        return f"word{word}"
    return f"types.int64({int(form)})"


def compile_kernel(kernel: Kernel, forms: tuple[Form, ...]) -> Any:
    module, name = kernel.name.split(".")
    body = getattr(import_module(f"mlwgpu.kernels.cuda.code.{module}"), name)
    parameters: list[Any] = []
    names = {"__name__": __name__, "cuda": cuda, "types": types, "body": _on_device(body)}
    arguments = ", ".join([_rebuild(form, parameters, names) for form in forms])
    exec(f"def {name}({', '.join(f'word{i}' for i in range(len(parameters)))}):\n    body({arguments})", names)
    extending.refresh_registries()
    with event.trigger_event("numba:compiler_lock"):  # profiles count this as compilation
        entry = cuda.jit(max_registers=kernel.max_registers)(names[name])
        return compiler.compile_result(entry, types.void(*parameters))
