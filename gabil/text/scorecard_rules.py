"""Read a scorecard's rules from their syntax trees, before any name is resolved."""

import math
from itertools import batched
from typing import Any, NamedTuple

from lark import Token

from .condition_parser import (
    Disjunction,
    Predicate,
    read_conditions,
)
from .source import Source, Span, make_atom, make_syntax_error
from .syntax import parse_span

_MAX_MAGNITUDE = 1e100


class Points(NamedTuple):
    """A number of points, and in a multiclass scorecard the `label` of the class that gets them.

    If it `is_multiplier`, the `value` is the natural logarithm of what was written.
    """

    value: float
    label: Token | None
    is_multiplier: bool = False


class LinearTokens(NamedTuple):
    """The tokens of a PER clause, named as in `LinearTerm`."""

    column: Token
    step: Token
    low: Token
    high: Token
    origin: Token


class ParsedRule(NamedTuple):
    """A rule before its names are resolved. START and ELSE have no condition or linear term."""

    first_token: Token
    is_else: bool
    conditions: list[Disjunction]
    linear_term: LinearTokens | None
    points: list[Points]


def read_missing_entry(entry: Any, is_multiclass: bool) -> ParsedRule:
    """Return ``income +3``, from the sentence on missing values, as ``IF income is missing +3``."""
    name, points_tree = entry.children
    column = convert_to_atom(name)
    predicate = Predicate(column, (column.update("MISSING", "missing"),))
    return ParsedRule(column, False, [[predicate]], None, _read_ending(points_tree, is_multiclass))


def parse_rule(source: Source, span: Span, is_multiclass: bool) -> ParsedRule:
    """Return the rule at `span` of `source`. If `is_multiclass`, its points name classes."""
    start, end = span
    tree = parse_span(source, span, "scorecard_rule")
    keyword_offset = end - len(source.masked[start:end].lstrip())
    first_token = Token("WORD", "", keyword_offset, *source.locate(keyword_offset))
    *operands, points_tree = tree.children
    points = _read_ending(points_tree, is_multiclass)
    if tree.data in ("intercept_rule", "default_rule"):
        return ParsedRule(first_token, tree.data == "default_rule", [], None, points)

    prefix, conditions_tree = operands
    conditions = read_conditions(conditions_tree) if conditions_tree else []
    if tree.data == "conditional_rule":
        return ParsedRule(first_token, prefix is not None, conditions, None, points)
    if prefix.data == "downward":
        points = [each._replace(value=-each.value) for each in points]
    return ParsedRule(first_token, False, conditions, _read_linear_tokens(prefix), points)


def _read_ending(points_tree: Any, is_multiclass: bool) -> list[Points]:
    if (points_tree.data == "class_points") != is_multiclass:
        example = "cat: +5, dog: -2" if is_multiclass else "+5 or -1,200"
        message = f"with this legend, end each rule with points such as {example}."
        raise make_syntax_error(points_tree.children[0], message)
    return read_points(points_tree)


def _read_linear_tokens(tree: Any) -> LinearTokens:
    step, column, origin, *limits = tree.children
    column = convert_to_atom(column)
    if tree.data == "upward":
        return LinearTokens(column, step, origin, limits[0], origin)
    if tree.data == "downward":
        return LinearTokens(column, step, limits[0], origin, origin)
    return LinearTokens(column, step, limits[0], limits[1], origin)


def read_points(tree: Any) -> list[Points]:
    """Return the multiplier, the points, or the points by class in `tree`."""
    if tree.data == "multiplier":
        (token,) = tree.children
        multiplier = parse_points(token.update(value=token.lstrip("×x* ")))
        if multiplier <= 0:
            raise make_syntax_error(token, f"a multiplier must be above 0, not {multiplier:g}.")
        return [Points(math.log(multiplier), None, is_multiplier=True)]
    if tree.data == "points":
        return [Points(parse_points(tree.children[0]), None)]
    return [
        Points(parse_points(value), convert_to_atom(label.update(value=label.removesuffix(":"))))
        for label, value in batched(tree.children, 2, strict=True)
    ]


def convert_to_atom(token: Token) -> Token:
    """Return `token` with the type that its text has as a name or a value."""
    return make_atom(str(token), token.start_pos or 0, token.line, token.column)


def parse_points(token: Token) -> float:
    """Return the number in `token`, or raise `RuleTextError` if it is too large."""
    value = float(token.replace(",", ""))
    if not abs(value) < _MAX_MAGNITUDE:
        raise make_syntax_error(token, f"{token[:40]} is too large. The limit is {_MAX_MAGNITUDE}.")
    return value
