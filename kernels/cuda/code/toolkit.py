"""All that the kernels take from the compiler."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba_cuda_mlir import cuda, extending, types

__all__ = ["constructible", "cuda", "step"]

Record = TypeVar("Record")


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel, or a part of one."""
    options = {"typing_registry": extending.typing_registry, "annotations_as_signatures": False}
    return extending.register_jitable(**options)(function)


def constructible(record: Record) -> Record:
    """Lets kernels build a named tuple, from positional fields. The compiler itself can only read one."""

    @extending.lower_builtin(record, types.VarArg(types.Any))
    def construct(builder: Any, target: Any, fields: Any, keywords: Any) -> None:
        builder.store_var(target, tuple(builder.load_vars(fields)))

    return record
