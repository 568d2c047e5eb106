"""Built-in functions and derivatives. Each is written once, for both NumPy arrays and SIMD lanes.

No function is protected: outside its domain, it returns NaN or infinity as NumPy does.
"""

from dataclasses import dataclass
from typing import Any

from ...compiler.simd import inline_subroutine
from .simd_math import (
    absolute,
    acos,
    asin,
    atan,
    cos,
    exp,
    is_less,
    log,
    maximum,
    minimum,
    power,
    sin,
    sqrt,
    tan,
    tanh,
)

BINARY = ("add", "sub", "mul", "div", "pow", "min", "max")
TRIGONOMETRIC = ("tanh", "sin", "cos", "tan", "asin", "acos", "atan")
FUNCTION_NAMES = (*BINARY, "square", "sqrt", "exp", "log", "abs", *TRIGONOMETRIC)

# Function codes: the indices in FUNCTION_NAMES, then three for the other kinds of node.
# Kernels rely on the order. For example, ``code < SQUARE`` tests for a binary function.
ADD, SUB, MUL, DIV, POW, MIN, MAX, SQUARE, SQRT, EXP, LOG, ABS, TANH = range(13)
SIN, COS, TAN, ASIN, ACOS, ATAN, USER_FUNCTION, CONSTANT, VARIABLE = range(13, 22)


def apply_function(code: int, a: Any, b: Any) -> Any:
    """Return the function with this `code` applied to `a` and `b`. A unary one ignores `b`."""
    if code == ADD:
        return a + b
    if code == SUB:
        return a - b
    if code == MUL:
        return a * b
    if code == DIV:
        return a / b
    if code == POW:
        return power(a, b)
    if code == SQUARE:
        return a * a
    if code == SQRT:
        return sqrt(a)
    if code == EXP:
        return exp(a)
    if code == LOG:
        return log(a)
    if code == SIN:
        return sin(a)
    if code == COS:
        return cos(a)
    if code == MIN:
        return minimum(a, b)
    if code == MAX:
        return maximum(a, b)
    if code == TANH:
        return tanh(a)
    if code == ABS:
        return absolute(a)
    if code == TAN:
        return tan(a)
    if code == ATAN:
        return atan(a)
    return asin(a) if code == ASIN else acos(a)


def compute_vjp(code: int, argument_index: int, adjoint: Any, a: Any, b: Any, result: Any) -> Any:
    """Return the vector-Jacobian product: `adjoint` times the derivative by one argument.

    Parameters
    ----------
    code : int
        The function code.
    argument_index : int
        0 to differentiate by `a`, or 1 by `b`.
    adjoint : array or lanes
        The derivative of the tree's root by the function's result.
    a, b, result : array or lanes
        The arguments and the result of the forward pass.
    """
    if code == ADD:
        return adjoint
    if code == SUB:
        return adjoint * (1 - 2 * argument_index)
    if code == MUL:
        return adjoint * (a if argument_index else b)
    if code == DIV:
        return adjoint * result / b * -1 if argument_index else adjoint / b
    if code == POW:
        return adjoint * result * (log(a) if argument_index else b / a)
    if code == SQUARE:
        return adjoint * a * 2
    if code == SQRT:
        return adjoint / (2 * result)
    if code == EXP:
        return adjoint * result
    if code == LOG:
        return adjoint / a
    if code == SIN:
        return adjoint * cos(a)
    if code == COS:
        return adjoint * sin(a) * -1
    if code in (MIN, MAX):
        # Where a < b, a minimum selects argument 0 and a maximum selects argument 1.
        is_selected = is_less(a, b) if (code == MAX) == argument_index else is_less(b, a)
        return adjoint * is_selected
    if code == TANH:
        return adjoint * (1 - result * result)
    if code == ABS:
        return adjoint * a / result
    if code == TAN:
        return adjoint * (1 + result * result)
    if code == ATAN:
        return adjoint / (1 + a * a)
    return adjoint / sqrt(1 - a * a) * (1 if code == ASIN else -1)


apply_function_simd = inline_subroutine(apply_function)
compute_vjp_simd = inline_subroutine(compute_vjp)


@dataclass(frozen=True)
class BuiltIn:
    """The built-in function with this `code`, on NumPy arrays.

    Checkpoints hash the names of this class and its field, so they must not change.
    """

    code: int

    def __call__(self, *arguments: Any) -> Any:
        return apply_function(self.code, arguments[0], arguments[-1])

    def compute_vjp(self, argument_index: int, adjoint: Any, arguments: Any, result: Any) -> Any:
        """Return `adjoint` times the derivative of `result` by ``arguments[argument_index]``."""
        return compute_vjp(self.code, argument_index, adjoint, arguments[0], arguments[-1], result)
