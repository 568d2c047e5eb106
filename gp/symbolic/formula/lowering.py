"""Lower a formula to the expression tree that the SQL and Python printers take."""

from collections.abc import Sequence
from dataclasses import replace

from evolvent.estimators.export import nodes

from ...primitives import Primitive
from ...program import Program
from .features import Feature
from .symbols import fold

_OPERATORS = {"add": "+", "sub": "-", "mul": "*"}
_MICROSECONDS_PER_SECOND = 1e6


def lower_formula(program: Program, features: Sequence[Feature]) -> nodes.Expression:
    """Return the expression tree of `program`, whose variable ``#i`` is ``features[i]``."""

    def lower_variable(index: int) -> nodes.Expression:
        return nodes.Variable(f"x{index}", _lower_feature(features[index]))

    return nodes.Call("float", (fold(program, _lower_constant, lower_variable, _lower_call),))


def _lower_constant(value: float) -> nodes.Expression:
    return nodes.Literal(value, is_double=True)


def _lower_call(primitive: Primitive, arguments: list[nodes.Expression]) -> nodes.Expression:
    if primitive.name in _OPERATORS:
        return nodes.Arithmetic(arguments[0], _OPERATORS[primitive.name], arguments[1])
    return nodes.Call(primitive.name, tuple(arguments))


def _lower_feature(feature: Feature) -> nodes.Expression:
    if feature.kind == "missing":
        return nodes.Indicator(nodes.Membership(feature.name, missing=True))
    if feature.values:
        return nodes.Indicator(nodes.Membership(feature.name, feature.values))
    fill = (
        None
        if feature.fill_value is None
        else nodes.Literal(float(feature.fill_value), is_double=True)
    )
    if feature.kind == "number":
        return nodes.Column(feature.name, fill)
    _, unit = feature.offset_and_scale
    column = nodes.Column(feature.name, fill, unit_seconds=unit / _MICROSECONDS_PER_SECOND)
    return replace(column, origin=feature.origin) if feature.origin else column
