"""Vector values for Numba: 64 bytes, or LANES 64-bit words. LLVM lowers them to whatever the processor has.

Numba vectorises only simple loops. It neither keeps a recurrence's state in vector registers nor turns a comparison
into a bit mask, and the distance needs both.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        count = 64 if element.bitwidth == 8 else LANES
        self.llvm = ir.VectorType(ir.IntType(element.bitwidth), count)
        super().__init__(name=f"Vector({count} x {element})")


def _model(manager: Any, vector: Vector) -> Any:
    return models.PrimitiveModel(manager, vector, vector.llvm)


def _define(operation: Callable[..., Any], instruction: str, operands: int) -> None:
    def result(left: Any, right: Any = None) -> Any:
        return left if isinstance(left, Vector) and right in (None, left) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)

    type_callable(operation)(lambda context: result)
    lower_builtin(operation, *[Vector] * operands)(emit)


register_model(Vector)(_model)
_define(operator.invert, "not_", 1)
_define(operator.and_, "and_", 2)
_define(operator.or_, "or_", 2)
_define(operator.xor, "xor", 2)
_define(operator.add, "add", 2)
_define(operator.lshift, "shl", 2)
_define(operator.rshift, "lshr", 2)

_instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """Return a pointer to the element that a call's first two arguments, an array and a flat index, name."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), pointee.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    result = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, values, result), align=1)


@_instruction
def load(typing: Any, array: Any, index: Any) -> Any:
    """Return the vector at a flat index of a contiguous array."""
    return Vector(array.dtype)(array, types.intp), _emit_load


@_instruction
def load_word(typing: Any, array: Any, index: Any) -> Any:
    """Return the eight bytes from a flat index on, as an int64."""
    return types.int64(array, types.intp), _emit_load


@_instruction
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, values[2].type), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), emit


@_instruction
def splat(typing: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    vector = Vector(types.unliteral(scalar))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index = ir.IntType(32)
        first = builder.insert_element(vector.llvm(None), values[0], index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, vector.llvm.count)(None))

    return vector(types.unliteral(scalar)), emit


@_instruction
def equal_bits(typing: Any, left: Any, right: Any) -> Any:
    """Return an int64 whose bit k says whether two vectors of bytes agree in lane k."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned("==", *values), ir.IntType(64))

    return types.int64(left, right), emit


@_instruction
def where_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where left < right, and `otherwise` in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *values[:2]), *values[2:])

    return then(left, right, then, otherwise), emit


@_instruction
def popcount(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), emit
