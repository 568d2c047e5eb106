"""Conditions on one column in SQL.

A false condition may be NULL, so the results can be used with WHEN, AND and OR, but not with NOT.
"""

import datetime
import operator
import re
import unicodedata
from collections.abc import Collection, Iterator

from evolvent.datasets.inference.columns import MICROSECOND
from evolvent.datasets.inference.date_parts import DATE_PART_NAMES
from evolvent.datasets.inference.schema import Attribute, TableSchema

from .dialects import Dialect
from .formats import get_alternative_spellings, get_numeric_spellings
from .nodes import Bound, InRanges, Membership
from .sql_columns import read_comparable_number
from .sql_dates import read_comparable_date

_CASE_INSENSITIVE_DIALECTS = ("mysql", "tsql")
"""Their default collations ignore letter case."""
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
_MAX_BMP_CODE_POINT = 0xFFFF
_OPERATORS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
}


def format_membership(dialect: Dialect, schema: TableSchema, node: Membership) -> str:
    """Return the condition `node`, on an attribute of `schema`, as SQL in `dialect`."""
    attribute = schema[node.column]
    if attribute.source or attribute.kind == "number":
        operand = read_comparable_number(dialect, schema, node.column)
    elif attribute.kind == "date":
        operand, _ = read_comparable_date(dialect, attribute)
    else:
        operand = dialect.quote_identifier(node.column)

    conditions = []
    if node.values:
        conditions.append(_format_equality(dialect, attribute, operand, node.values, node.negated))
    if node.missing and attribute.notation and attribute.kind in ("category", "boolean"):
        text = dialect.render("COALESCE(CAST({0} AS TEXT), '')", operand)
        na_values = ["", *attribute.notation.na_values]
        conditions.append(dialect.format_in_list(text, na_values, negated=node.negated))
    elif node.missing != node.negated:
        conditions.append(f"{operand} IS NULL")
    elif not node.values:
        conditions.append(f"{operand} IS NOT NULL")
    if node.missing and node.negated:
        return " AND ".join(conditions)
    return _join_alternatives(conditions)


def format_ranges(dialect: Dialect, schema: TableSchema, node: InRanges) -> str:
    """Return the condition `node`, on an attribute of `schema`, as SQL in `dialect`."""
    attribute = schema[node.column]
    if attribute.kind == "date":
        has_open_start = any(bounds[0].operator in ("<", "<=") for bounds in node.ranges)
        operand, offset = read_comparable_date(
            dialect, attribute, matches_empty=node.missing or has_open_start
        )
        ranges = [list(_format_date_bounds(bounds, offset)) for bounds in node.ranges]
    else:
        matches_zero = node.missing or any(map(_contains_zero, node.ranges))
        operand = read_comparable_number(dialect, schema, node.column, matches_zero=matches_zero)
        ranges = [
            [f"{bound.operator} {dialect.format_literal(bound.value)}" for bound in bounds]
            for bounds in node.ranges
        ]
    conditions = [" AND ".join(f"{operand} {bound}" for bound in bounds) for bounds in ranges]
    if node.missing:
        conditions.append(f"{operand} IS NULL")
    return _join_alternatives(conditions)


def _join_alternatives(conditions: list[str]) -> str:
    return f"({' OR '.join(conditions)})" if len(conditions) > 1 else conditions[0]


def _contains_zero(bounds: tuple[Bound, ...]) -> bool:
    return all(_OPERATORS[bound.operator](0.0, bound.value) for bound in bounds)


def _format_date_bounds(bounds: tuple[Bound, ...], offset: str) -> Iterator[str]:
    """Yield `bounds` in terms of > and <= only, with the UTC `offset` after each timestamp.

    SQLite compares dates as text. Every shorter spelling of a timestamp sorts before the longest,
    so only > and <= are correct, and only with the longest.
    """
    for sign, timestamp in bounds:
        assert isinstance(timestamp, datetime.datetime)
        if sign in (">", ">=", "="):
            low = timestamp if sign == ">" else timestamp - MICROSECOND
            yield f"> '{low.isoformat(' ', 'microseconds')}{offset}'"
        if sign in ("<", "<=", "="):
            high = timestamp - MICROSECOND if sign == "<" else timestamp
            yield f"<= '{high.isoformat(' ', 'microseconds')}{offset}'"


def _format_equality(
    dialect: Dialect, attribute: Attribute, operand: str, values: Collection[str], negated: bool
) -> str:
    if attribute.source:
        names = DATE_PART_NAMES[attribute.source[1]]
        codes = [0 if name == "Sun" else names.index(name) + 1 for name in values]
        return dialect.format_in_list(operand, codes, negated=negated)
    spellings = [*values, *get_alternative_spellings(attribute, values)]
    if attribute.kind != "boolean":
        if dialect.name == "tsql":
            _reject_padded_values(attribute, values)
        if dialect.name == "bigquery" and all(map(_NUMERAL.fullmatch, attribute.values)):
            # The column may be numeric, and BigQuery compares no number with a string.
            operand = dialect.apply_template("text", operand)
            spellings += get_numeric_spellings(attribute, values)
        has_letters = any(character.isalpha() for character in "".join(values))
        ignores_case = has_letters and dialect.name in _CASE_INSENSITIVE_DIALECTS
        is_exact = ignores_case or _has_near_duplicates(attribute)
        return dialect.format_in_list(operand, spellings, negated=negated, exact=is_exact)
    booleans = [value == "true" for value in values]
    if attribute.notation is None:
        return dialect.format_in_list(operand, booleans, negated=negated)
    digits = [str(int(boolean)) for boolean in booleans]  # SQLite and MySQL store 1 and 0.
    text = dialect.render("CAST({0} AS TEXT)", operand)
    return dialect.format_in_list(text, spellings + digits, negated=negated)


def _reject_padded_values(attribute: Attribute, values: Collection[str]) -> None:
    """Raise `ValueError` if only trailing spaces tell one of `values` from another category."""
    others = {other.rstrip(" ") for other in attribute.values if other not in values}
    for value in values:
        if value.rstrip(" ") in others:
            raise ValueError(
                f"SQL Server ignores trailing spaces, so it cannot tell {value!r} from another "
                f"value of {attribute.name!r}. Trim the column and fit again."
            )


def _has_near_duplicates(attribute: Attribute) -> bool:
    """Return whether a collation could treat two of the attribute's values as equal."""
    return len(set(map(_compute_collation_key, attribute.values))) < len(attribute.values)


def _compute_collation_key(text: str) -> str:
    """Return `text` without case, accents, whitespace, control characters or emoji."""
    return "".join(
        character
        for character in unicodedata.normalize("NFKD", text.casefold())
        if unicodedata.category(character)[0] not in "MCZ" and ord(character) <= _MAX_BMP_CODE_POINT
    )
