"""Arithmetic and functions in SQL, with guards for the inputs on which they are undefined.

Databases raise an error, or return NULL, where NumPy returns infinity. But 1/(1 + 1/0) is 0, so a
huge number represents infinity, and the result is NULL only if no outer function absorbs it.
"""

import math
from typing import NamedTuple

from .dialects import Dialect
from .layout import Precedence, format_operation, get_precedence


class Operand(NamedTuple):
    """A printed SQL expression, and what is known about its value.

    Attributes
    ----------
    text : str
    infinity_guards : tuple of str
        The SQL conditions under which it represents infinity.
    lower_bound : float
    precedence : Precedence
    is_constant : bool
        Whether it is a literal, whose value is then `lower_bound`.
    """

    text: str
    infinity_guards: tuple[str, ...] = ()
    lower_bound: float = -math.inf
    precedence: Precedence = Precedence.ATOMIC
    is_constant: bool = False


def format_arithmetic(left: Operand, operator: str, right: Operand) -> Operand:
    """Return ``left <operator> right``, which is infinite where either operand is."""
    text = format_operation(left.text, left.precedence, operator, right.text, right.precedence)
    guards = left.infinity_guards + right.infinity_guards
    return Operand(text, guards, precedence=get_precedence(operator))


class FunctionPrinter:
    """Prints function calls in `dialect`.

    `undefined_guards` collects the SQL conditions under which a call is NaN, innermost first.
    """

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.undefined_guards: list[str] = []
        self._infinity = dialect.format_literal(1e100)

    def format_call(self, function: str, arguments: list[Operand]) -> Operand:
        """Return the call of `function`, a name that `Call` allows, on one or two `arguments`."""
        dialect = self.dialect
        first = arguments[0]
        x = first.text
        match function:
            case "float":
                return Operand(dialect.cast_to_double(x), first.infinity_guards)
            case "div":
                return self._format_division(first, arguments[1])
            case "min" | "max":
                return self._format_extremum(function, first, arguments[1])
            case "square":
                return Operand(dialect.render("POWER({0}, 2)", x), first.infinity_guards, 0)
            case "abs":
                return Operand(dialect.render("ABS({0})", x), first.infinity_guards, 0)
            case "exp":
                return Operand(self._format_exp(x), (f"{x} > 709.78",), 1e-300)
            case "exp2":
                return Operand(f"POWER({dialect.format_double(2)}, {x})")
            case "tanh":  # MySQL and SQL Server have no TANH.
                doubled = format_arithmetic(Operand("2e0"), "*", first)
                return Operand(f"(1e0 - 2e0 / ({self._format_exp(doubled.text)} + 1e0))")
            case "sqrt":
                self._require_non_negative(first)
                return Operand(dialect.render("SQRT({0})", x), first.infinity_guards, 0)
            case "log":
                return self._format_log(first)
            case "pow":
                return self._format_power(first, arguments[1])
        return self._format_trigonometric(function, first)

    def _format_division(self, dividend: Operand, divisor: Operand) -> Operand:
        if divisor.lower_bound > 0:
            return format_arithmetic(dividend, "/", divisor._replace(infinity_guards=()))
        is_zero = f"{divisor.text} = 0"
        self.undefined_guards.append(f"{is_zero} AND {dividend.text} = 0")
        epsilon = self.dialect.format_literal(1e-100)
        nonzero_divisor = Operand(f"COALESCE(NULLIF({divisor.text}, 0), {epsilon})", (is_zero,))
        return format_arithmetic(dividend, "/", nonzero_divisor)

    def _format_extremum(self, function: str, first: Operand, second: Operand) -> Operand:
        template, choose = ("least", min) if function == "min" else ("greatest", max)
        text = self.dialect.apply_template(template, f"{first.text}, {second.text}")
        return Operand(text, lower_bound=choose(first.lower_bound, second.lower_bound))

    def _format_exp(self, exponent: str) -> str:
        """Clip `exponent` at both ends, since PostgreSQL raises an error on underflow too."""
        capped = self.dialect.apply_template("least", f"{exponent}, 680e0")
        clipped = self.dialect.apply_template("greatest", f"{capped}, -300e0")
        return self.dialect.render("EXP({0})", clipped)

    def _format_log(self, argument: Operand) -> Operand:
        self._require_non_negative(argument)
        if argument.lower_bound > 0:
            return Operand(self.dialect.render("LN({0})", argument.text), argument.infinity_guards)
        text = self.dialect.render(
            "COALESCE(LN(NULLIF({0}, 0)), -{1})", argument.text, self._infinity
        )
        return Operand(text, (*argument.infinity_guards, f"{argument.text} = 0"))

    def _format_power(self, base: Operand, exponent: Operand) -> Operand:
        is_integer_exponent = exponent.is_constant and exponent.lower_bound % 1 == 0
        if base.lower_bound < 0 and not is_integer_exponent:
            is_fractional = f"{exponent.text} <> FLOOR({exponent.text})"
            self.undefined_guards.append(f"{base.text} < 0 AND {is_fractional}")
        power = self.dialect.render("POWER({0}, {1})", base.text, exponent.text)
        if base.lower_bound > 0 or exponent.lower_bound >= 0:
            return Operand(power, base.infinity_guards)
        is_infinite = f"{base.text} = 0 AND {exponent.text} < 0"
        text = f"CASE WHEN {is_infinite} THEN {self._infinity} ELSE {power} END"
        return Operand(text, (is_infinite,))

    def _format_trigonometric(self, function: str, argument: Operand) -> Operand:
        if function != "atan":
            self.undefined_guards += argument.infinity_guards
        if function in ("asin", "acos"):
            self.undefined_guards.append(f"ABS({argument.text}) > 1")
        return Operand(self.dialect.render(function.upper() + "({0})", argument.text))

    def _require_non_negative(self, argument: Operand) -> None:
        if argument.lower_bound < 0:
            self.undefined_guards.append(f"{argument.text} < 0")
