"""The expression tree that every model lowers to, and that both printers take.

A condition on a missing value is false, unless its node has `missing` set.
"""

import datetime
from dataclasses import dataclass
from typing import Any, NamedTuple

COMPARISON_DECIMALS = 9
"""Sums are rounded to this many decimals before they are compared, so decimal ties stay ties."""


@dataclass(frozen=True)
class Literal:
    """A Boolean, a number or a string. SQL never reads one with `is_double` as an integer."""

    value: Any
    is_double: bool = False


ZERO = Literal(0)
"""The result of a `Case` branch that adds nothing to a `Sum`. Printers omit it where they can."""
ONE = Literal(1)
"""The same for a `Product`."""


@dataclass(frozen=True)
class Column:
    """The value of a numeric or date attribute, as a float.

    Attributes
    ----------
    name : str
    fill : Literal or None
        What replaces a missing value. Without it, the result is NaN, or NULL in SQL.
    origin : datetime.date
        For a date attribute, the value is the time since this date.
    unit_seconds : float
        For a date attribute, the length of the unit of that time.
    """

    name: str
    fill: Literal | None = None
    origin: datetime.date = datetime.date(1970, 1, 1)
    unit_seconds: float = 1.0


@dataclass(frozen=True)
class Clip:
    """A `column` limited to the range from `low` to `high`, which contains its fill value."""

    column: Column
    low: Literal
    high: Literal


@dataclass(frozen=True)
class Variable:
    """A subexpression, which Python assigns once to the identifier `name` and SQL inlines."""

    name: str
    value: Expression


@dataclass(frozen=True)
class Arithmetic:
    """``left <operator> right``, for one of + - * and /.

    The divisor must never be 0. If it can be, use the function "div".
    """

    left: Expression
    operator: str
    right: Expression


@dataclass(frozen=True)
class Call:
    """A function with NumPy's semantics. In SQL, an infinite or NaN result of the tree is NULL.

    `function` is one of div, pow, min, max, square, sqrt, exp, log, abs, tanh, sin, cos, tan, asin,
    acos and atan; or exp2, for exponents that cannot overflow; or float, which casts to a double.
    """

    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Indicator:
    """1.0 where `condition` is true, and 0.0 elsewhere."""

    condition: Predicate


class Branch(NamedTuple):
    """A `result` and the `condition` under which a `Case` has it."""

    condition: Predicate
    result: Expression


@dataclass(frozen=True)
class Case:
    """The result of the first of `branches` whose condition is true, or else `default`."""

    branches: tuple[Branch, ...]
    default: Expression


@dataclass(frozen=True)
class Sum:
    """`start` plus the `terms`, added in order as doubles and printed one term to a line."""

    start: float
    terms: tuple[Expression, ...]


@dataclass(frozen=True)
class NonNegative:
    """`total`, or 0 where that is negative."""

    total: Sum


@dataclass(frozen=True)
class Product:
    """`start` times the `terms`, multiplied in order as doubles and printed one term to a line."""

    start: float
    terms: tuple[Expression, ...]


@dataclass(frozen=True)
class ArgMax:
    """The label of the highest score. The first wins a tie.

    Attributes
    ----------
    scores : tuple of Sum
        They have equally many terms, and terms at the same index have the same conditions.
    offsets : tuple of float
        Added to the scores only to compare them. It may be empty.
    labels : tuple of Literal or None
        One for each score. With None, the result is the winning score itself.
    """

    scores: tuple[Sum, ...]
    offsets: tuple[float, ...]
    labels: tuple[Literal, ...] | None


@dataclass(frozen=True)
class Membership:
    """Whether `column` is one of `values`, or is missing if `missing`. `negated` inverts that."""

    column: str
    values: tuple[str, ...] = ()
    missing: bool = False
    negated: bool = False


class Bound(NamedTuple):
    """``<operator> value``, where `operator` is one of > >= <= < and =."""

    operator: str
    value: float | datetime.datetime


@dataclass(frozen=True)
class InRanges:
    """Whether `column` is in any of `ranges`, or is missing if `missing`.

    A range has one bound, or a lower bound and then an upper one.
    """

    column: str
    ranges: tuple[tuple[Bound, ...], ...]
    missing: bool = False


@dataclass(frozen=True)
class Comparison:
    """``left <operator> threshold``, for > or >=. `left` is rounded to `COMPARISON_DECIMALS`."""

    left: Expression
    operator: str
    threshold: float


@dataclass(frozen=True)
class And:
    """Whether all of `conditions` are true."""

    conditions: tuple[Predicate, ...]


type Predicate = Membership | InRanges | Comparison | And
type Expression = (
    Literal
    | Column
    | Clip
    | Variable
    | Arithmetic
    | Call
    | Indicator
    | Case
    | Sum
    | NonNegative
    | Product
    | ArgMax
)
