"""Print a formula as infix text."""

import keyword
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...primitives import Primitive
from ...program import Program
from .closed_forms import find_closed_form
from .functions import FUNCTION_NAMES
from .symbols import fold

# Precedence levels, from the lowest to the highest.
SUM, PRODUCT, POWER, ATOM = range(4)

_INFIX_PARENTHESES = "({})"
# A quoted name, a string literal, a parenthesis, or a binary plus or minus.
_INFIX_TOKEN = re.compile(r"""`[^`]*`|'(\\.|[^'])*'|"(\\.|[^"])*"|[()]| [-+] """)


class Fragment(NamedTuple):
    """The text of a subexpression, and the precedence of its outermost operator."""

    text: str
    precedence: int = ATOM

    def format_operand(
        self, min_precedence: int, parentheses: str = _INFIX_PARENTHESES, is_leading: bool = False
    ) -> str:
        """Return the text, in parentheses if its precedence or its minus sign requires them."""
        has_inner_minus = self.text[0] == "-" and not is_leading
        if self.precedence < min_precedence or has_inner_minus:
            return parentheses.format(self.text)
        return self.text


def quote_name(name: str, reserved_names: Container[str] = FUNCTION_NAMES) -> str:
    """Return `name`, in backticks as in pandas unless it is an identifier that is not reserved."""
    if name.isidentifier() and not keyword.iskeyword(name) and name not in reserved_names:
        return name
    return f"`{escape_unprintable(name).replace('`', '``')}`"


def to_infix(program: Program, variables: Sequence[str]) -> str:
    """Return `program` in Python's notation, with the text ``variables[i]`` for feature i.

    The text preserves the order of operations and every digit.
    """

    def format_call(primitive: Primitive, arguments: list[Fragment]) -> Fragment:
        name = primitive.name
        left = arguments[0]
        right = arguments[-1]
        if name in ("add", "sub"):
            return format_sum(name, left, right, _INFIX_PARENTHESES)
        if name == "mul":
            return format_product(left, right, "*", _INFIX_PARENTHESES)
        if name == "div":
            numerator = left.format_operand(PRODUCT, is_leading=True)
            return Fragment(f"{numerator}/{right.format_operand(POWER)}", PRODUCT)
        if name in ("pow", "square"):
            exponent = right.format_operand(ATOM) if name == "pow" else "2"
            return Fragment(f"{left.format_operand(ATOM)}**{exponent}", POWER)
        return Fragment(f"{name}({', '.join(argument.text for argument in arguments)})")

    return fold(program, format_number, lambda index: Fragment(variables[index]), format_call).text


def format_number(value: float) -> Fragment:
    """Return the infix text of `value`: its closed form if it has one, or else its digits."""
    form = find_closed_form(value)
    if form is None:
        return Fragment(format_constant(value))
    upper, lower = form.list_factors(("pi", "pi**2"))
    text = "*".join(upper)
    if lower:
        text += f"/({'*'.join(lower)})" if len(lower) > 1 else f"/{lower[0]}"
    sign = "-" * (value < 0)
    if form.is_root:
        return Fragment(f"{sign}sqrt({text})")
    return Fragment(sign + text, ATOM if text == "pi" else PRODUCT)


def split_infix_terms(infix: str) -> list[str]:
    """Return `infix` split before each + and - of its outermost sums, which may be in a call."""
    depth = 0
    offsets_by_depth = defaultdict(list)
    for token in _INFIX_TOKEN.finditer(infix):
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
        elif token[0] in (" + ", " - "):
            offsets_by_depth[depth].append(token.start())
    min_depth = min(offsets_by_depth, default=0)
    offsets = [-1, *offsets_by_depth[min_depth], len(infix)]
    return [infix[start + 1 : end] for start, end in pairwise(offsets)]


def count_digits(value: float) -> int:
    """Return the number of significant digits in the shortest exact text of `value`."""
    mantissa = repr(abs(float(value))).partition("e")[0]
    return len(mantissa.replace(".", "").strip("0"))


def count_printed_digits(value: float) -> int:
    """Return `count_digits` of `value`, or the number of symbols in its closed form."""
    form = find_closed_form(value)
    if form is None:
        return count_digits(value)
    return sum(map(len, form.list_factors(("pi", "pi")))) + form.is_root


def format_constant(value: float) -> str:
    """Return the shortest text that parses back to exactly `value`."""
    text = repr(value).removesuffix(".0")
    if abs(value) < 1e6:
        return text
    return min(text, np.format_float_scientific(value, trim="-"), key=len)


def format_sum(name: str, left: Fragment, right: Fragment, parentheses: str) -> Fragment:
    """Return the sum or the difference of `left` and `right`, for the `name` "add" or "sub"."""
    is_addition = name == "add"
    if right.text[0] == "-" and right.precedence > SUM:  # Print a + -b as a - b.
        is_addition = not is_addition
        right = Fragment(right.text[1:], right.precedence)
    operator = "+" if is_addition else "-"
    return Fragment(f"{left.text} {operator} {right.format_operand(PRODUCT, parentheses)}", SUM)


def format_product(left: Fragment, right: Fragment, operator: str, parentheses: str) -> Fragment:
    """Return `left` and `right` joined by the multiplication `operator`."""
    if left.text == "-1":
        prefix = "-"
    else:
        prefix = left.format_operand(PRODUCT, parentheses, is_leading=True) + operator
    return Fragment(prefix + right.format_operand(POWER, parentheses), PRODUCT)


def escape_unprintable(name: str) -> str:
    """Return `name` with a backslash escape for each unprintable character."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in name
    )
