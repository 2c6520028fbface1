"""Compiling a kernel with numba-cuda-mlir, behind an entry point that takes only addresses and integers.

Arrays that are built inside the kernel have a known stride and offset, which saves a 64-bit product at every access.
"""

from functools import cache
from importlib import import_module
from typing import Any

from numba.core import event
from numba_cuda_mlir import compiler, cuda, extending, types

from mlwgpu.kernels.cache import shared_functions
from mlwgpu.kernels.cuda.code.toolkit import constructible, step
from mlwgpu.kernels.cuda.launch import Form, Kernel

for _rule in shared_functions():
    step(_rule)

_constructible_once = cache(constructible)


def _rebuild(form: Form, parameters: list[Any], names: dict[str, Any]) -> str:
    """The expression that undoes `launch.flatten`. Appends the types of the words that it reads."""
    word = len(parameters)
    if isinstance(form, tuple):
        record, fields = form
        names[record.__name__] = _constructible_once(record)
        return f"{record.__name__}({', '.join(_rebuild(field, parameters, names) for field in fields)})"
    if isinstance(form, str):
        parameters += types.CPointer(getattr(types, form)), types.int64
        return f"cuda.carray(word{word}, word{word + 1})"
    if form is None:
        parameters.append(types.int64)
        return f"word{word}"
    return f"int64({int(form)})"


def compile_kernel(kernel: Kernel, forms: tuple[Form, ...]) -> Any:
    module, name = kernel.name.split(".")
    body = getattr(import_module(f"mlwgpu.kernels.cuda.code.{module}"), name)
    parameters: list[Any] = []
    names = {"__name__": __name__, "cuda": cuda, "int64": types.int64, "body": body}
    arguments = ", ".join([_rebuild(form, parameters, names) for form in forms])
    exec(f"def {name}({', '.join(f'word{i}' for i in range(len(parameters)))}):\n    body({arguments})", names)
    extending.refresh_registries()
    with event.trigger_event("numba:compiler_lock"):  # profiles count this as compilation
        entry = cuda.jit(max_registers=kernel.max_registers)(names[name])
        return compiler.compile_result(entry, types.void(*parameters))
