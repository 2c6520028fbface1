"""Vector code that Numba does not find for itself, as portable LLVM.

Inside a kernel, `load` and `repeated` give a `Vector` of LANES numbers, and `load_bytes` and `repeated_byte` one of
BYTE_LANES. Operators work lane by lane, and the right operand may be a single number. Integers compare as signed.
Products and sums of floats may be fused, so use them for estimates only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
BYTE_LANES = 64
SIGN = 128  # vectors compare bytes as signed, so codes are shifted by this
Lanes = Any  # a `Vector`, as a kernel sees it
_PLACE = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, length: int = LANES) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"Vector({dtype}, {length})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.length))


def _instruction(function: Callable[..., Any]) -> Any:
    """`function` takes the arguments' types, and gives the signature and what generates the code."""
    return intrinsic(function)


def _shuffle(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_PLACE, len(places))(places))


def _repeat(builder: Any, value: Any, length: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, length)(None), value, _PLACE(0))
    return _shuffle(builder, single, single, [0] * length)


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    entry = builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(entry, kind.as_pointer())


def _define(symbols: list[Any], result: Callable[[Vector], Vector], generate: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Vector | None:
        return result(left) if isinstance(left, Vector) and (right == left or right in types.number_domain) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector, other), (left, right) = signature.args, args
        if other != vector:
            right = _repeat(builder, context.cast(builder, right, other, vector.dtype), vector.length)
        return generate(builder, isinstance(vector.dtype, types.Float), left, right)

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        lower_builtin(symbol, Vector, types.Any)(lower)


def _arithmetic(symbols: list[Any], on_integers: str, on_floats: str) -> None:
    def generate(builder: Any, floats: bool, left: Any, right: Any) -> Any:
        return getattr(builder, on_floats if floats else on_integers)(left, right, flags=["contract"] * floats)

    _define(symbols, lambda vector: vector, generate)


def _comparison(symbol: Any, sign: str) -> None:
    def generate(builder: Any, floats: bool, left: Any, right: Any) -> Any:
        return (builder.fcmp_ordered if floats else builder.icmp_signed)(sign, left, right)

    _define([symbol], lambda vector: Vector(types.boolean, vector.length), generate)


_arithmetic([operator.add, operator.iadd], "add", "fadd")
_arithmetic([operator.sub], "sub", "fsub")
_arithmetic([operator.mul], "mul", "fmul")
_arithmetic([operator.truediv], "sdiv", "fdiv")
_arithmetic([operator.and_, operator.iand], "and_", "and_")
_comparison(operator.lt, "<")
_comparison(operator.gt, ">")
_comparison(operator.eq, "==")
_comparison(operator.ne, "!=")


def _loader(length: int) -> Any:
    def load(_: Any, array: Any, first: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = context.get_value_type(signature.return_type)
            return builder.load(_address(context, builder, signature, args, kind), align=1)

        return Vector(array.dtype, length)(array, types.int64), generate

    return intrinsic(load)


def _repeater(length: int) -> Any:
    def repeated(_: Any, value: Any) -> Any:
        return Vector(value, length)(value), lambda context, builder, signature, args: _repeat(builder, args[0], length)

    return intrinsic(repeated)


def _converter(instruction: str, dtype: Any) -> Any:
    def convert(_: Any, integers: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(args[0], context.get_value_type(signature.return_type))

        return Vector(dtype)(integers), generate

    return intrinsic(convert)


widened = _converter("zext", types.int32)  # of bytes from 0 to 255, or of int32
as_floats = _converter("sitofp", types.float32)
load, repeated = _loader(LANES), _repeater(LANES)
load_bytes, repeated_byte = _loader(BYTE_LANES), _repeater(BYTE_LANES)


@_instruction
def store(_: Any, array: Any, first: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return types.none(array, types.int64, Vector(array.dtype, vector.length)), generate


@_instruction
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return chosen(mask, chosen, chosen), lambda context, builder, signature, args: builder.select(*args)


@_instruction
def lane_bits(_: Any, mask: Any) -> Any:
    """Bit i is set where lane i is true."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), generate


@_instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


@_instruction
def count_true(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.ctpop(builder.bitcast(args[0], ir.IntType(mask.length))), ir.IntType(64))

    return types.int64(mask), generate


@_instruction
def running_sums(_: Any, integers: Any) -> Any:
    """Each round joins groups of lanes in pairs: the second's lanes gain the last sum of the first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, zeros = args[0], args[0].type(None)
        for group in (1 << bit for bit in range(LANES.bit_length() - 1)):
            gained = [lane - lane % group - 1 if lane & group else LANES + lane for lane in range(LANES)]
            sums = builder.add(sums, _shuffle(builder, sums, zeros, gained))
        return sums

    return integers(integers), generate


@_instruction
def last_lane(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _PLACE(LANES - 1))

    return vector.dtype(vector), generate


@_instruction
def highest_lane(_: Any, floats: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type.element, [args[0].type])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fmax.v{LANES}f32")
        return builder.call(reduce, args, fastmath=["nnan"])

    return types.float32(floats), generate


@_instruction
def stay_rolled(_: Any) -> Any:
    """Keeps the compiler from unrolling a short loop, whose remainder would add branches to mispredict."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=["convergent"])

    return types.none(), generate


@_instruction
def prefetch(_: Any, array: Any, entry: Any) -> Any:
    """Asks for an entry's cache line. The entry may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, cgutils.int8_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _PLACE, _PLACE, _PLACE])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, _PLACE(0), _PLACE(3), _PLACE(1)])  # to read, to keep, of data

    return types.none(array, types.int64), generate
