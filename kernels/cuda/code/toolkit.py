"""All that the kernels take from the compiler."""

from typing import Any, TypeVar

from numba_cuda_mlir import cuda, extending, types

__all__ = ["constructible", "cuda"]

Record = TypeVar("Record")


def constructible(record: Record) -> Record:
    """Lets kernels build a named tuple, from positional fields. The compiler itself can only read one."""

    @extending.lower_builtin(record, types.VarArg(types.Any))
    def construct(builder: Any, target: Any, fields: Any, keywords: Any) -> None:
        builder.store_var(target, tuple(builder.load_vars(fields)))

    return record
