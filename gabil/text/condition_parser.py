"""Build conditions from their syntax trees, and infer a schema if none is given."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from lark import Token

from evolvent.datasets.inference.columns import ColumnKind
from evolvent.datasets.inference.date_parts import DATE_PART_NAMES
from evolvent.datasets.inference.schema import Attribute, TableSchema

from ..rules.comparisons import get_previous_threshold
from ..rules.conditions import (
    CategoricalCondition,
    Condition,
    IntervalCondition,
    OrdinalCondition,
    Threshold,
)
from .literals import BOOLEANS, DATE, TIME
from .resolution import (
    infer_attribute_from_thresholds,
    is_literal,
    normalize_category,
    parse_threshold,
    resolve_category,
    resolve_token,
)
from .source import ATOM, LINE_START, Source, compile_phrase, make_syntax_error
from .syntax import decode_token, split_date_part

_OPERATOR_ALIASES = {"≤": "<=", "≥": ">=", "==": "=", "≠": "!=", "<>": "!="}
_MIRRORED_OPERATORS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_EMPTY_RANGE_MESSAGE = "this range is empty."
_ATOM = re.compile(ATOM)
_ORDER_STATEMENT = compile_phrase(
    rf"{LINE_START}Order of (?P<name>(?:weekday|month|hour)\({ATOM}\)|{ATOM}): "
    rf"(?P<values>{ATOM}(?:\s*<\s*{ATOM})++)[^\S\n]*$"
)


class Predicate(NamedTuple):
    """One operand of an "or", before its names are resolved.

    Attributes
    ----------
    column : Token
    members : tuple of Token
        The values of a membership predicate, which may include MISSING.
    negated : bool
    bounds : tuple of (str, Token)
        The operators and values of an inequality, which has no `members`.
    is_equation : bool
        Whether it is ``=`` or ``!=`` with a number or a date, which implies the column's kind.
    """

    column: Token
    members: tuple[Token, ...] = ()
    negated: bool = False
    bounds: tuple[tuple[str, Token], ...] = ()
    is_equation: bool = False

    @property
    def values(self) -> list[Token]:
        """The `members` other than MISSING."""
        return [member for member in self.members if member.type != "MISSING"]


type Disjunction = list[Predicate]
"""One condition, as the operands of its "or"."""


class Order(NamedTuple):
    """The statement ``Order of size: small < medium < large``."""

    column: Token
    tokens: list[Token]

    @property
    def values(self) -> tuple[str, ...]:
        """The categories, in ascending order."""
        return tuple(dict.fromkeys(map(decode_token, self.tokens)))


def extract_orders(source: Source) -> list[Order]:
    """Return the "Order of" statements of `source`, and remove them from it."""
    matches = list(_ORDER_STATEMENT.finditer(source.masked))
    orders = []
    for match in matches:
        atoms = _ATOM.finditer(source.masked, *match.span("values"))
        tokens = [source.make_token(atom.span()) for atom in atoms]
        orders.append(Order(source.make_token(match.span("name")), tokens))
    source.remove(match.span() for match in matches)
    return orders


def read_conditions(tree: Any) -> list[Disjunction]:
    """Return the conditions in `tree`, a "conditions" node of the grammar."""
    conditions = []
    for node in tree.children:
        needs_parentheses = node.data == "bare" and len(tree.children) > 1
        predicates: Disjunction = []
        for child in node.children:
            if isinstance(child, Token):  # "or missing" refers to the first predicate's column.
                predicates.append(Predicate(predicates[0].column, (child,)))
                continue
            predicates.append(_read_predicate(child))
            if needs_parentheses and len(predicates) > 1:
                message = "put brackets around an 'or' beside an AND."
                raise make_syntax_error(predicates[-1].column, message)
        conditions.append(predicates)
    return conditions


def _read_predicate(node: Any) -> Predicate:
    if node.data == "membership":
        column, negation, *members = node.children
        return Predicate(column, tuple(members), negated=negation is not None)
    if node.data == "between":
        return _read_between(*node.children)
    left, operator_token, right = node.children
    operator = _normalize_operator(operator_token)
    if operator not in _MIRRORED_OPERATORS:
        return Predicate(left, (right,), negated=operator == "!=", is_equation=is_literal(right))
    if is_literal(left) and not is_literal(right):
        return Predicate(right, bounds=((_MIRRORED_OPERATORS[operator], left),))
    return Predicate(left, bounds=((operator, right),))


def _read_between(
    left: Token, left_token: Token, column: Token, right_token: Token, right: Token
) -> Predicate:
    left_operator = _normalize_operator(left_token)
    right_operator = _normalize_operator(right_token)
    are_inequalities = {left_operator, right_operator} <= _MIRRORED_OPERATORS.keys()
    if not are_inequalities or left_operator[0] != right_operator[0]:
        raise make_syntax_error(left_token, "write a range as in 20 < age <= 30.")
    bounds = ((_MIRRORED_OPERATORS[left_operator], left), (right_operator, right))
    return Predicate(column, bounds=bounds)


def _normalize_operator(token: Token) -> str:
    return _OPERATOR_ALIASES.get(token, str(token))


def infer_schema(conditions: Iterable[Disjunction], orders: list[Order]) -> TableSchema:
    """Return a partial schema of the columns in `conditions` and `orders`.

    Each column's kind is inferred from the values that it is compared with.
    """
    members: dict[str, list[Token]] = defaultdict(list)
    thresholds: dict[str, list[Token]] = defaultdict(list)
    declared = {}
    for order in orders:
        name = decode_token(order.column)
        declared[name] = Attribute(name, "category", order.values, is_ordered=True)
    for predicate in (predicate for condition in conditions for predicate in condition):
        name = decode_token(predicate.column)
        members[name] += predicate.values
        thresholds[name] += [token for _, token in predicate.bounds]
        if predicate.is_equation:
            thresholds[name] += predicate.members
        if predicate.column.type == "PART":
            column, part = split_date_part(predicate.column)
            kind: ColumnKind = "category" if DATE_PART_NAMES[part] else "number"
            declared[column] = Attribute(column, "date")
            declared[name] = Attribute(name, kind, DATE_PART_NAMES[part], source=(column, part))
    inferred = {name: _infer_attribute(name, members[name], thresholds[name]) for name in members}
    return TableSchema(tuple((inferred | declared).values()), is_partial=True)


def _infer_attribute(name: str, members: list[Token], thresholds: list[Token]) -> Attribute:
    if thresholds or (members and all(map(_is_date_or_time, members))):
        return infer_attribute_from_thresholds(name, thresholds + members)
    if members and all(token.lower() in BOOLEANS for token in members):
        return Attribute(name, "boolean", tuple(BOOLEANS))
    return Attribute(name, "category", tuple(sorted({*map(decode_token, members)})))


def _is_date_or_time(token: Token) -> bool:
    return token.type == "WORD" and bool(DATE.fullmatch(token) or TIME.fullmatch(token))


def resolve_attribute(token: Token, schema: TableSchema) -> Attribute:
    """Return the column or date part of `schema` that `token` names, or raise `RuleTextError`."""
    return schema[resolve_token(token, schema.indices, "a column")]


def build_condition(predicates: Disjunction, schema: TableSchema, orders: list[Order]) -> Condition:
    """Return the disjunction of `predicates` as one condition, or raise `RuleTextError`.

    Names are resolved in `schema`. `orders` override the order of its ordinal columns.
    """
    first, *others = predicates
    attribute = resolve_attribute(first.column, schema)
    for predicate in others:
        if resolve_attribute(predicate.column, schema) is not attribute:
            message = "'or' joins conditions on one column. Write two rules instead."
            raise make_syntax_error(predicate.column, message)
        if first.negated or predicate.negated:
            message = "'not' cannot be combined with 'or'. A missing value matches 'is not'."
            raise make_syntax_error(predicate.column, message)
    value_tokens = [token for predicate in predicates for token in predicate.values]
    missing = len(value_tokens) < sum(len(predicate.members) for predicate in predicates)
    inequalities = [predicate for predicate in predicates if predicate.bounds]

    if attribute.kind in ("category", "boolean") or not (value_tokens or inequalities):
        values = tuple(dict.fromkeys(resolve_category(token, attribute) for token in value_tokens))
        if not inequalities:
            return CategoricalCondition(attribute.name, values, missing, first.negated)
        name = decode_token(first.column)
        stated_orders = [order for order in orders if decode_token(order.column) == name]
        return _build_ordinal_condition(inequalities, attribute, stated_orders, values, missing)
    if first.negated:
        excluded = sorted({parse_threshold(token, attribute) for token in value_tokens})
        lows = [None, *excluded]
        highs = [*map(get_previous_threshold, excluded), None]
        return IntervalCondition(attribute.name, tuple(zip(lows, highs, strict=True)), not missing)
    ranges = []
    for predicate in predicates:
        if predicate.bounds:
            ranges.append(_build_range(predicate, attribute))
        for token in predicate.values:
            value = parse_threshold(token, attribute)
            ranges.append((get_previous_threshold(value), value))
    return IntervalCondition(attribute.name, tuple(ranges), missing)


def _build_range(
    predicate: Predicate, attribute: Attribute
) -> tuple[Threshold | None, Threshold | None]:
    low: Any = None
    high: Any = None
    for operator, token in predicate.bounds:
        threshold = parse_threshold(token, attribute)
        if operator in (">=", "<"):
            threshold = get_previous_threshold(threshold)
        if operator.startswith(">"):
            low = threshold
        else:
            high = threshold
    if low is not None and high is not None and low >= high:
        raise make_syntax_error(predicate.bounds[0][1], _EMPTY_RANGE_MESSAGE)
    return low, high


def _build_ordinal_condition(
    inequalities: list[Predicate],
    attribute: Attribute,
    stated_orders: list[Order],
    listed_values: Iterable[str],
    missing: bool,
) -> CategoricalCondition:
    """Evaluate `inequalities` in the last of `stated_orders`, or else in the attribute's order."""
    if not (stated_orders or attribute.is_ordered):
        raise make_syntax_error(
            inequalities[0].column,
            f"{attribute.name!r} holds neither numbers nor dates. Use 'is' or 'in', or add a line "
            "such as 'Order of size: low < medium < high'.",
        )
    order = stated_orders[-1].values if stated_orders else attribute.values
    matching = set(listed_values)
    for predicate in inequalities:
        in_range = set(order)
        for operator, token in predicate.bounds:
            index = order.index(resolve_token(token, order, f"in the order of {attribute.name!r}"))
            split = index + 1 if operator in ("<=", ">") else index
            in_range &= set(order[:split] if operator.startswith("<") else order[split:])
        if not in_range:
            raise make_syntax_error(predicate.bounds[0][1], _EMPTY_RANGE_MESSAGE)
        matching |= in_range
    if order == attribute.values and len(matching) < len(order):
        values = tuple(value for value in order if value in matching)
        return OrdinalCondition(attribute.name, values, missing, order=order)
    values = tuple(sorted(normalize_category(value, attribute) for value in matching))
    return CategoricalCondition(attribute.name, values, missing)
