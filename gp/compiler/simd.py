"""A numba type for a SIMD vector of 32 float32 lanes.

Arithmetic on this type is always SIMD, whereas a plain loop is only if LLVM's vectorizer accepts
it. A scalar operand is broadcast to all lanes, and the bitwise operators act on the floats' bit
patterns. These functions can be called only from kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from evolvent.ga.support.jit import subroutine

type Lanes = Any

LANE_COUNT = 32

_FLOATS = ir.VectorType(ir.FloatType(), LANE_COUNT)
_BITS = ir.VectorType(ir.IntType(32), LANE_COUNT)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))


def _to_vector(context: Any, builder: Any, value: Any, value_type: Any, vector_type: Any) -> Any:
    """Return lanes, or a broadcast scalar, as an LLVM vector of `vector_type`."""
    if value_type == _LANES:
        return builder.bitcast(value, vector_type)
    element_type = types.float32 if vector_type is _FLOATS else types.int32
    scalar = context.cast(builder, value, value_type, element_type)
    first_lane = builder.insert_element(vector_type(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, _BITS(None))


def _make_lowering(emit: Callable[..., Any], vector_type: Any = _FLOATS) -> Callable[..., Any]:
    """Return a lowering that calls ``emit(builder, *operands)`` on vectors of `vector_type`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            _to_vector(context, builder, value, value_type, vector_type)
            for value, value_type in zip(args, signature.args, strict=True)
        ]
        return builder.bitcast(emit(builder, *operands), _FLOATS)

    return lower


def _define_operator(function: Any, instruction: str, vector_type: Any, *flags: str) -> None:
    lower = _make_lowering(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=flags), vector_type
    )
    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    lower_builtin(function, _LanesType, _LanesType)(lower)
    lower_builtin(function, _LanesType, types.Number)(lower)
    lower_builtin(function, types.Number, _LanesType)(lower)


_define_operator(operator.add, "fadd", _FLOATS, "contract")
_define_operator(operator.sub, "fsub", _FLOATS, "contract")
_define_operator(operator.mul, "fmul", _FLOATS, "contract")
_define_operator(operator.truediv, "fdiv", _FLOATS)
_define_operator(operator.lshift, "shl", _BITS)
_define_operator(operator.rshift, "lshr", _BITS)
_define_operator(operator.and_, "and_", _BITS)
_define_operator(operator.or_, "or_", _BITS)
_define_operator(operator.xor, "xor", _BITS)


def _call_llvm_intrinsic(
    builder: Any, name: str, return_type: Any, *args: Any, **flags: Any
) -> Any:
    function_type = ir.FunctionType(return_type, [value.type for value in args])
    full_name = f"llvm.{name}.v{LANE_COUNT}f32"
    function = cgutils.get_or_insert_function(builder.module, function_type, full_name)
    return builder.call(function, args, **flags)


def _locate_vector(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _FLOATS.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_vector(typing_context: Any, buffer: Any, start: Any) -> Any:
    """Return the vector at the index `start` of `buffer`, a flat float32 array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_locate_vector(context, builder, signature, args), align=4)

    return _LANES(buffer, types.intp), lower


@intrinsic  # type: ignore[untyped-decorator]
def store_vector(typing_context: Any, buffer: Any, start: Any, vector: Any) -> Any:
    """Write `vector` at the index `start` of `buffer`, a flat float32 array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _locate_vector(context, builder, signature, args), align=4)

    return types.void(buffer, types.intp, _LANES), lower


@intrinsic  # type: ignore[untyped-decorator]
def broadcast_scalar(typing_context: Any, scalar: Any) -> Any:
    """Return `scalar` broadcast to every lane."""
    return _LANES(scalar), _make_lowering(lambda _, vector: vector)


@intrinsic  # type: ignore[untyped-decorator]
def select_if_less(typing_context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where ``a < b``, and `otherwise` in the rest, NaN included."""

    def emit_select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _LANES(a, b, then, otherwise), _make_lowering(emit_select)


@intrinsic  # type: ignore[untyped-decorator]
def compute_sqrt(typing_context: Any, vector: Any) -> Any:
    """Return the square root of each lane of `vector`."""
    lower = _make_lowering(lambda builder, x: _call_llvm_intrinsic(builder, "sqrt", _FLOATS, x))
    return _LANES(vector), lower


@intrinsic  # type: ignore[untyped-decorator]
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the float32 sum of the lanes of `vector`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = ir.FloatType()(0)
        return _call_llvm_intrinsic(
            builder, "vector.reduce.fadd", zero.type, zero, *args, fastmath=("reassoc",)
        )

    return types.float32(_LANES), lower


@intrinsic  # type: ignore[untyped-decorator]
def call_python_object(typing_context: Any, address: Any, integers: Any) -> Any:
    """Call the Python object at `address` on a tuple of `integers`. Its exceptions propagate."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        api = context.get_python_api(builder)
        gil_state = api.gil_ensure()
        boxed = list(map(api.long_from_longlong, cgutils.unpack_tuple(builder, args[1])))
        result = api.call_function_objargs(builder.inttoptr(args[0], api.pyobj), boxed)
        for reference in (*boxed, result):
            api.decref(reference)
        api.gil_release(gil_state)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)

    return types.void(types.int64, types.UniTuple(types.int64, len(integers))), lower


def inline_subroutine(function: Callable[..., Any]) -> Any:
    """Return `function` as an always inlined subroutine, so that its vectors stay in registers."""
    return subroutine(function, forceinline=True)


@inline_subroutine
def compute_abs(x: Lanes) -> Lanes:
    """Return the absolute value of each lane of `x`."""
    return x & 0x7FFFFFFF
