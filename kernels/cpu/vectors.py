"""Vector code that Numba does not find for itself, as portable LLVM."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

VECTOR_BYTES = 64


def _count_below(typing_context: Any, array: Any, first: Any, value: Any) -> Any:
    """Of the VECTOR_BYTES of `array` from entry `first` on, how many entries are less than `value`."""
    length = 8 * VECTOR_BYTES // array.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lane = ir.VectorType(args[2].type, length), ir.IntType(32)
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        loaded = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        single = builder.insert_element(vector(None), args[2], lane(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(lane, length)(None))
        compare = builder.fcmp_ordered if isinstance(array.dtype, types.Float) else builder.icmp_signed
        lower = builder.bitcast(compare("<", loaded, repeated), ir.IntType(length))
        return builder.zext(builder.ctpop(lower), ir.IntType(64))

    return types.int64(array, types.int64, array.dtype), generate


count_below: Any = intrinsic(_count_below)
