"""Parse an initial formula that a user wrote in Python's infix notation, without executing it."""

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...grammar import Grammar
from ...program import Program
from .features import Feature
from .symbols import MAX_NODES, build_program

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_NAMED_CONSTANTS = {"pi": math.pi, "e": math.e}
_PLACEHOLDER_PREFIX = "_feature_"


def parse_guess(text: str, features: Sequence[Feature], grammar: Grammar) -> Program:
    """Return the expression tree of an infix formula.

    Parameters
    ----------
    text : str
        The formula, with each variable written as its feature prints. ``^`` means ``**``.
    features : sequence of Feature
        ``features[i]`` becomes the variable ``#i``.
    grammar : Grammar
        The functions that `text` may call.

    Raises
    ------
    ValueError
        If `text` is malformed or too long, or has an unknown name.
    """
    names = [symbol.name for symbol in grammar.symbols]
    arities = dict(zip(names, grammar.tables.arity, strict=True))
    # A column named pi is quoted where the constant appears beside it.
    reserved_names = {*names, "pi"} if "`pi`" in text else set(names)
    source = _insert_placeholders(text, features, reserved_names).replace("^", "**").strip()
    try:
        expression = ast.parse(source, mode="eval").body
        tokens = list(_iterate_tokens(expression, arities, features))
        if len(tokens) > MAX_NODES:
            raise ValueError(f"it has {len(tokens)} nodes, and the maximum is {MAX_NODES}")
        return build_program(tokens, grammar)
    except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError) as error:
        message = error.msg if isinstance(error, SyntaxError) else error
        raise ValueError(f"Cannot read the guess {text[:80]!r}: {message}.") from None


def _insert_placeholders(text: str, features: Sequence[Feature], reserved_names: set[str]) -> str:
    """Return `text` with each feature replaced by an identifier that holds its index."""
    indices = {
        variant.format_infix(reserved_names): index
        for index, feature in enumerate(features)
        for variant in (feature, replace(feature, has_missing=False))
    }
    alternatives = "|".join(map(re.escape, sorted(indices, key=len, reverse=True)))
    return re.sub(
        rf"(?<![\w.])({alternatives})(?!\w)",
        lambda match: f"{_PLACEHOLDER_PREFIX}{indices[match[1]]}",
        text,
    )


def _iterate_tokens(
    node: ast.expr, arities: Mapping[str, int], features: Sequence[Feature]
) -> Iterator[str]:
    """Yield the labels of an expression's nodes in prefix order."""
    children: list[ast.expr] = []
    match node:
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e300:
            yield repr(float(value))
        case ast.Name(name) if name.startswith(_PLACEHOLDER_PREFIX):
            yield f"#{name.removeprefix(_PLACEHOLDER_PREFIX)}"
        case ast.Name(name) if name in _NAMED_CONSTANTS:
            yield repr(_NAMED_CONSTANTS[name])
        case ast.UnaryOp(ast.USub(), operand):
            yield from ("mul", "-1")
            children = [operand]
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            yield _OPERATORS[type(operator)]
            children = [left, right]
        case ast.Call(ast.Name(name), arguments, []) if arities.get(name) == len(arguments):
            yield name
            children = arguments
        case _:
            fragment = re.sub(
                rf"{_PLACEHOLDER_PREFIX}(\d+)",
                lambda match: features[int(match[1])].format_infix(),
                ast.unparse(node),
            )
            raise ValueError(f"{fragment[:60]} is not a number, a column or a function of these")
    for child in children:
        yield from _iterate_tokens(child, arities, features)
