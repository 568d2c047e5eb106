"""The line width and the operator precedence that both printers use."""

from enum import IntEnum

MAX_LINE_WIDTH = 100
INDENT = "    "


class Precedence(IntEnum):
    """How tightly a printed expression binds, from the loosest."""

    CONDITIONAL = 0
    ADDITIVE = 1
    MULTIPLICATIVE = 2
    ATOMIC = 3


def get_precedence(operator: str) -> Precedence:
    """Return the precedence of `operator`, which is one of + - * and /."""
    return Precedence.ADDITIVE if operator in ("+", "-") else Precedence.MULTIPLICATIVE


def format_operation(
    left: str, left_precedence: Precedence, operator: str, right: str, right_precedence: Precedence
) -> str:
    """Return ``left <operator> right``, with the parentheses that keep the order of evaluation."""
    precedence = get_precedence(operator)
    if left_precedence < precedence:
        left = f"({left})"
    # Floating-point operations are not associative, so a + (b + c) keeps its parentheses.
    if right_precedence <= precedence or right.startswith("-"):
        right = f"({right})"
    return f"{left} {operator} {right}"
