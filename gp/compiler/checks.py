"""Raise where machine arithmetic would differ from Python's, so the caller can fall back to Python.

An integer would wrap around at 64 bits. A power or a `math` function would return NaN or infinity
outside its domain or range, where Python raises or returns a complex number.
"""

import math
import operator
from collections.abc import Iterable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

_INT64_BOUND = 2.0**63
_OVERFLOW_INSTRUCTIONS = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_OVERFLOW_PREDICATES: dict[Any, Any] = {
    operator.lshift: lambda a, b: not 0 <= b < 64 or int(a) << b >> b != a,
    operator.rshift: lambda a, b: not 0 <= b < 64,
    **dict.fromkeys(
        [operator.pow, pow], lambda a, b: b < 0 or not abs(float(a)) ** b < _INT64_BOUND
    ),
    **dict.fromkeys(
        [operator.neg, operator.abs, abs, int, round, math.floor, math.ceil, math.trunc],
        lambda a: not abs(float(a)) < _INT64_BOUND,
    ),
}
"""For integer operations with no hardware overflow flag, whether the arguments are out of range."""


def emit_range_check(
    context: Any, builder: Any, function: Any, signature: Any, arguments: list[Any], result: Any
) -> None:
    """Emit code that raises `ArithmeticError` if a call may differ from Python's.

    The call is ``result = function(*arguments)``, with the numba `signature`, and
    `is_range_checked` must be true of it. `context` and `builder` are as in `codegen`.
    """
    typed_arguments = list(zip(arguments, signature.args, strict=True))
    if isinstance(signature.return_type, types.Float):
        zero_or_nan = builder.fsub(result, result)
        is_out_of_range = builder.fcmp_unordered("!=", zero_or_nan, zero_or_nan)
        for value, value_type in typed_arguments:
            if isinstance(value_type, types.Float):  # A NaN argument propagates in Python too.
                is_number = builder.fcmp_ordered("==", value, value)
                is_out_of_range = builder.and_(is_out_of_range, is_number)
    elif function in _OVERFLOW_INSTRUCTIONS:
        left, right = (context.cast(builder, *pair, types.int64) for pair in typed_arguments)
        instruction = getattr(builder, f"{_OVERFLOW_INSTRUCTIONS[function]}_with_overflow")
        is_out_of_range = builder.extract_value(instruction(left, right), 1)
    else:
        is_out_of_range = context.compile_internal(
            builder, _OVERFLOW_PREDICATES[function], types.boolean(*signature.args), arguments
        )
    with cgutils.if_unlikely(builder, is_out_of_range):
        context.call_conv.return_user_exc(builder, ArithmeticError, ())


def is_range_checked(function: Any, signature: Any) -> bool:
    """Return whether a call of `function` with the numba `signature` needs a range check."""
    if isinstance(signature.return_type, types.Float):
        return function in (operator.pow, pow) or getattr(function, "__module__", "") == "math"
    if signature.return_type != types.int64:
        return False
    if function is int and not all(isinstance(type_, types.Float) for type_ in signature.args):
        return False
    if function in _OVERFLOW_PREDICATES:
        return bool(len(signature.args) == _OVERFLOW_PREDICATES[function].__code__.co_argcount)
    return function in _OVERFLOW_INSTRUCTIONS


def sum_checked(values: Iterable[Any], start: Any = 0) -> Any:
    """Return ``sum(values, start)``. It replaces the built-in, whose additions are unchecked."""
    total = start
    for value in values:
        total = total + value
    return total


class _CheckedLower(Lower):  # type: ignore[misc]
    def lower_expr(self, resty: Any, expr: Any) -> Any:
        result = super().lower_expr(resty, expr)
        function, operands = self._decompose_call(expr)
        if function is None:
            return result
        signature = self.fndesc.calltypes[expr]
        if is_range_checked(function, signature):
            typed_operands = zip(operands, signature.args, strict=True)
            arguments = [self._cast_var(operand, type_) for operand, type_ in typed_operands]
            value = self.context.cast(self.builder, result, resty, signature.return_type)
            emit_range_check(self.context, self.builder, function, signature, arguments, value)
        return result

    def _decompose_call(self, expr: Any) -> tuple[Any, list[Any]]:
        """Return the function and operands of an operator or positional call, or else None."""
        if expr.op == "binop":
            return expr.fn, [expr.lhs, expr.rhs]
        if expr.op == "inplace_binop":
            return expr.immutable_fn, [expr.lhs, expr.rhs]
        if expr.op == "unary":
            return expr.fn, [expr.value]
        if expr.op == "call" and not (expr.kws or expr.vararg):
            return getattr(self.typeof(expr.func.name), "typing_key", None), expr.args
        return None, []


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckedLowering(NativeLowering):  # type: ignore[misc]
    _name = "evolvent_checked_lowering"
    lowering_class = _CheckedLower


class CheckedCompiler(Compiler):  # type: ignore[misc]
    """Numba's nopython pipeline, with a range check after each operation that needs one."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_CheckedLowering if pass_class is NativeLowering else pass_class, description)
            for pass_class, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
