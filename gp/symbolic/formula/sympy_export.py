"""Convert a formula to a SymPy expression. Column names are never parsed."""

from collections.abc import Sequence
from typing import Any

from ...primitives import Primitive
from ...program import Program
from .closed_forms import find_closed_form
from .functions import FUNCTION_NAMES
from .symbols import fold


def to_sympy(program: Program, variables: Sequence[str]) -> Any:
    """Return `program` as a SymPy expression, with ``Symbol(variables[i])`` for feature i.

    The expression is unevaluated, since SymPy's rewrites can change where it is NaN.
    """
    try:
        import sympy
        from sympy.utilities.lambdify import implemented_function
    except ImportError:
        raise ImportError("to_sympy needs SymPy: pip install sympy") from None

    def convert_constant(value: float) -> Any:
        if value.is_integer() and abs(value) < 2**31:
            return sympy.Integer(int(value))
        if form := find_closed_form(value):
            exact = sympy.Rational(form.numerator, form.denominator) * sympy.pi**form.pi_power
            return (sympy.sqrt(exact) if form.is_root else exact) * (1 if value > 0 else -1)
        # With SymPy's default of 15 digits, lambdify would lose the last ones.
        digit_count = 15 if float(f"{value:.15g}") == value else 17
        return sympy.Float(repr(value), digit_count)

    def flatten(operation: Any, *operands: Any) -> Any:
        arguments = [inner for operand in operands for inner in operation.make_args(operand)]
        return operation(*arguments, evaluate=False)

    def negate(expression: Any) -> Any:
        first, *rest = sympy.Mul.make_args(expression)
        leading_factors = [-first] if first.is_Number else [-sympy.S.One, first]
        return flatten(sympy.Mul, *leading_factors, *rest)

    def convert_call(primitive: Primitive, arguments: list[Any]) -> Any:
        name = primitive.name
        left = arguments[0]
        right = arguments[-1]
        if name in ("add", "sub"):
            return flatten(sympy.Add, left, right if name == "add" else negate(right))
        if name == "mul":
            return flatten(sympy.Mul, left, right)
        if name == "div":
            reciprocal = sympy.Pow(right, -1, evaluate=False)
            return reciprocal if left == 1 else flatten(sympy.Mul, left, reciprocal)
        if name in ("pow", "square", "sqrt"):
            exponent = {"pow": right, "square": 2, "sqrt": sympy.S.Half}[name]
            return sympy.Pow(left, exponent, evaluate=False)
        if name in FUNCTION_NAMES:
            sympy_name = name.title() if name in ("abs", "min", "max") else name
            return getattr(sympy, sympy_name)(*arguments, evaluate=False)
        return implemented_function(name, primitive.function)(*arguments)

    return fold(
        program, convert_constant, lambda index: sympy.Symbol(variables[index]), convert_call
    )
