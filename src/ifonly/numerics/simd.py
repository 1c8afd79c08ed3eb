"""A vector of float64 for compiled code, with one lane for each pair of series.

Left to itself, the compiler vectorises a loop over pairs only through memory. Naming the vector
keeps it in registers, and LLVM cuts it to fit the processor: AVX-512, AVX2, SSE or NEON.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes("Lanes")
_Typed = tuple[Any, Callable[..., Any]]  # a signature, and what emits its code


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic
def load(_: Any, array: Any, row: Any) -> _Typed:
    """`array[row]`, of a contiguous (rows, LANES) array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> _Typed:
    """`array[row] = lanes`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def spread(_: Any, value: Any) -> _Typed:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> _Typed:
    """`a + b`."""
    return _lanes(a, b), lambda context, builder, signature, arguments: builder.fadd(*arguments)


@intrinsic
def add_squared_gap(_: Any, total: Any, a: Any, b: Any) -> _Typed:
    """`total + (a - b) ** 2`, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        gap = builder.fsub(arguments[1], arguments[2])
        square = builder.fmul(gap, gap, flags=["contract"])
        return builder.fadd(arguments[0], square, flags=["contract"])

    return _lanes(total, a, b), emit


@intrinsic
def least(_: Any, a: Any, b: Any) -> _Typed:
    """The smaller of `a` and `b` in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)

    return _lanes(a, b), emit


@intrinsic
def below(_: Any, a: Any, b: Any) -> _Typed:
    """`a < b`, as one bit for each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(LANES))

    return types.uint16(a, b), emit
