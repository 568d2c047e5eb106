"""Match and fill in Python expressions. In a pattern, a one-letter name is a wildcard."""

import ast
import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

from ..introspection import find_definition

type Bindings = dict[str, ast.expr]


@functools.cache
def parse_expression(source: str) -> ast.expr:
    """Return the AST of `source`, which callers share and must not modify."""
    return ast.parse(source, mode="eval").body


@functools.cache
def get_definition(function: Any) -> tuple[list[str], ast.expr]:
    """Return the parameter names and the returned expression of a library `function`."""
    definition = find_definition(function)
    assert definition is not None
    statement = definition.body[-1]
    assert isinstance(statement, ast.Return) and statement.value is not None
    return [parameter.arg for parameter in definition.args.args], statement.value


def match_pattern(pattern: str, expression: ast.AST) -> Bindings | None:
    """Return the subexpression for each wildcard if `expression` matches `pattern`, or None."""
    bindings: Bindings = {}

    def is_match(expected: Any, actual: Any) -> bool:
        if isinstance(expected, ast.Name) and len(expected.id) == 1:
            if not isinstance(actual, ast.expr) or isinstance(actual, ast.Slice):
                return False
            bound = bindings.setdefault(expected.id, actual)
            return bound is actual or ast.unparse(bound) == ast.unparse(actual)
        if type(expected) is not type(actual):
            return False
        if isinstance(expected, list):
            return len(expected) == len(actual) and all(
                map(is_match, expected, actual, strict=True)
            )
        if not isinstance(expected, ast.AST):
            return bool(expected == actual)
        fields = [name for name in expected._fields if name != "ctx"]
        return all(is_match(getattr(expected, name), getattr(actual, name)) for name in fields)

    return bindings if is_match(parse_expression(pattern), expression) else None


def fill_pattern(pattern: str, bindings: Mapping[str, ast.expr]) -> ast.expr:
    """Return the expression `pattern`, with each name in `bindings` replaced."""

    def fill(node: Any) -> Any:
        if isinstance(node, ast.Name) and node.id in bindings:
            return bindings[node.id]
        return map_children(node, fill)

    expression: ast.expr = fill(parse_expression(pattern))
    return expression


def map_children[T: ast.AST](node: T, transform: Callable[[Any], Any]) -> T:
    """Return a copy of `node` with `transform` applied to each of its child nodes."""
    result = copy.copy(node)
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            setattr(result, name, list(map(transform, value)))
        elif isinstance(value, ast.AST):
            setattr(result, name, transform(value))
    return result
