"""Format conditions and linear terms as rule text."""

from evolvent.datasets.inference.schema import Attribute, TableSchema

from ..rules.comparisons import convert_to_bounds
from ..rules.conditions import CategoricalCondition, Condition, OrdinalCondition, Threshold
from ..rules.decision_list import Rule
from ..rules.terms import LinearTerm, Term
from .literals import format_attribute, format_threshold, format_value


def format_conditions(rule: Rule | Term, schema: TableSchema) -> list[str]:
    """Return the text of each condition of `rule`, whose columns are in `schema`.

    If there are several conditions, one that contains "or" is parenthesized.
    """
    texts = []
    for condition in rule.conditions:
        alternatives = _format_alternatives(condition, schema[condition.column])
        text = " or ".join(alternatives)
        needs_parentheses = len(alternatives) > 1 and len(rule.conditions) > 1
        texts.append(f"({text})" if needs_parentheses else text)
    return texts


def format_linear_term(term: LinearTerm, schema: TableSchema) -> str:
    """Return the text of `term` that follows PER, such as ``10 of age above 40, up to 90``."""
    attribute = schema[term.column]
    step = format_threshold(term.step, attribute.notation)
    origin = format_threshold(term.origin, attribute.notation)
    low = format_threshold(term.low, attribute.notation)
    high = format_threshold(term.high, attribute.notation)
    prefix = f"{step} of {format_attribute(attribute)}"
    if term.low == term.origin:
        return f"{prefix} above {origin}, up to {high}"
    if term.origin == term.high:
        return f"{prefix} below {origin}, down to {low}"
    return f"{prefix} above {origin}, within {low} to {high}"


def get_printed_points(term: Term) -> float:
    """Return the points of `term` as printed: negated for a linear term that says "below"."""
    return -term.points if term.linear_term and term.linear_term.is_downward else term.points


def format_term(term: Term, schema: TableSchema) -> str:
    """Return `term`, whose columns are in `schema`, on one line and without its points."""
    conditions = " AND ".join(format_conditions(term, schema))
    if term.linear_term is None:
        return conditions
    text = f"per {format_linear_term(term.linear_term, schema)}"
    return f"{text}, where {conditions}" if conditions else text


def is_inequality(condition: OrdinalCondition) -> bool:
    """Return whether `condition` prints with <= or >=, so that the text must state the order."""
    return any(low != high for low, high in condition.ranges)


def _format_alternatives(condition: Condition, attribute: Attribute) -> list[str]:
    """Return the operands of the condition's "or"."""
    name = format_attribute(attribute)
    if isinstance(condition, OrdinalCondition) and is_inequality(condition):
        alternatives = [
            _format_ordinal_range(name, low, high, condition.order)
            for low, high in condition.ranges
        ]
    elif isinstance(condition, CategoricalCondition):
        is_boolean = attribute.kind == "boolean"
        members = [value if is_boolean else format_value(value) for value in condition.values]
        if condition.negated:
            if condition.missing:
                members.append("missing")
            return [_format_membership(name, members, negated=True)]
        alternatives = [_format_membership(name, members, negated=False)] if members else []
    else:
        alternatives = [_format_range(attribute, low, high) for low, high in condition.ranges]
    if condition.missing:
        alternatives.append("missing" if alternatives else f"{name} is missing")
    return alternatives


def _format_membership(name: str, members: list[str], *, negated: bool) -> str:
    if len(members) == 1:
        return f"{name} {'is not' if negated else 'is'} {members[0]}"
    return f"{name} {'not in' if negated else 'in'} {{{', '.join(members)}}}"


def _format_ordinal_range(name: str, low: str, high: str, order: tuple[str, ...]) -> str:
    if low == high:
        return f"{name} is {format_value(low)}"
    if high == order[-1]:
        return f"{name} >= {format_value(low)}"
    text = f"{name} <= {format_value(high)}"
    return text if low == order[0] else f"{format_value(low)} <= {text}"


def _format_range(attribute: Attribute, low: Threshold | None, high: Threshold | None) -> str:
    bounds = convert_to_bounds(low, high)
    operator, value = bounds[-1]
    if operator == "=" and attribute.is_flag:
        operator = "is"
    text = f"{format_attribute(attribute)} {operator} {format_threshold(value, attribute.notation)}"
    if len(bounds) == 1:
        return text
    lower_operator, lower_value = bounds[0]
    mirrored_operator = lower_operator.replace(">", "<")
    return f"{format_threshold(lower_value, attribute.notation)} {mirrored_operator} {text}"
