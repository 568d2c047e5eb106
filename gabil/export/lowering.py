"""Lower a rule list or a scorecard to the expression tree that the printers take."""

from collections.abc import Callable, Iterable
from typing import Any

from evolvent.estimators.export import nodes
from evolvent.estimators.export.nodes import Arithmetic, Branch, Case, Expression, Literal

from ..rules.base import RuleModel
from ..rules.comparisons import convert_to_bounds, get_previous_threshold
from ..rules.condition_groups import ConditionGroup, RuleTerms, group_rules
from ..rules.conditions import CategoricalCondition, Condition, IntervalCondition
from ..rules.decision_list import DecisionList
from ..rules.scorecard import AdditiveModel, convert_to_multiplier
from ..rules.terms import LinearTerm, Term, group_by_rule
from ..text.condition_printing import get_printed_points
from .outputs import Output, check_output


def lower_model(model: RuleModel, output: Output) -> Expression:
    """Return the tree that computes `output` of `model`, or raise `ValueError` if it has none."""
    check_output(model, output)
    if isinstance(model, AdditiveModel):
        return _lower_scorecard(model, output)
    assert isinstance(model, DecisionList)
    return _lower_rule_list(model, output)


def _lower_rule_list(model: DecisionList, output: Output) -> Expression:
    results: list[Expression]
    if output == "risk":
        risks = model.rates[:, model.positive].tolist()
        results = [nodes.Call("float", (Literal(risk),)) for risk in risks]
    elif output == "rule":
        results = [Literal(number) for number in range(1, len(model) + 1)]
    else:
        results = [Literal(model.classes[rule.label]) for rule in model]
    conditions = [_lower_conditions(rule.conditions) for rule in model.rules[:-1]]
    return Case(tuple(map(Branch, conditions, results[:-1], strict=True)), results[-1])


def _lower_scorecard(model: AdditiveModel, output: Output) -> Expression:
    groups = group_rules(model) + [[rule] for rule in group_by_rule(model.missing_points)]
    labels = tuple(map(Literal, model.classes))
    if model.is_multiplicative:
        factors = _lower_groups(groups, _lower_multiplier, nodes.ONE)
        return nodes.Product(convert_to_multiplier(model.intercept[0]), factors)
    if model.is_survival:
        total = _lower_total(groups, 0, model.start)
        return _lower_event_risk(model, total) if output == "risk" else total
    if model.is_nonnegative and output == "prediction":
        return nodes.NonNegative(_lower_total(groups, 0, model.intercept[0]))
    if model.positive is None:
        totals = tuple(
            _lower_total(groups, output_index, intercept)
            for output_index, intercept in enumerate(model.intercept)
        )
        if len(totals) == 1:  # Regression, or a target with one class.
            return labels[0] if labels and output == "prediction" else totals[0]
        return nodes.ArgMax(totals, model.decision_offset, None if output == "total" else labels)

    total = _lower_total(groups, 0, model.start)  # A binary total excludes the intercept.
    if output == "total":
        return total
    if output == "risk":
        points_below_even = Arithmetic(Literal(-model.intercept[0]), "-", total)
        odds_against = nodes.Call("exp2", (Arithmetic(points_below_even, "/", Literal(model.pdo)),))
        return Arithmetic(Literal(1), "/", Arithmetic(Literal(1), "+", odds_against))
    high_class = model.positive if model.pdo > 0 else 1 - model.positive
    operator = ">" if high_class else ">="  # The first class wins a tie.
    is_high = nodes.Comparison(total, operator, model.decision_threshold)
    return Case((Branch(is_high, labels[high_class]),), labels[1 - high_class])


def _lower_event_risk(model: AdditiveModel, total: Expression) -> Expression:
    """Return the probability of an event by the main horizon of the survival `model`."""
    baseline = model.get_baseline()
    hazard = float(baseline.evaluate(baseline.main_horizon))
    hazard_ratio = nodes.Call("exp2", (Arithmetic(total, "/", Literal(model.pdo)),))
    log_survival = Arithmetic(Literal(-hazard, is_double=True), "*", hazard_ratio)
    return Arithmetic(Literal(1), "-", nodes.Call("exp", (log_survival,)))


def _lower_total(groups: list[ConditionGroup], output_index: int, start: float) -> nodes.Sum:
    terms = _lower_groups(groups, lambda rule: _lower_points(rule, output_index), nodes.ZERO)
    return nodes.Sum(start, terms)


def _lower_groups(
    groups: list[ConditionGroup], lower_rule: Callable[[RuleTerms], Expression], default: Literal
) -> tuple[Expression, ...]:
    """Return an expression for each group: that of its first matching rule, or else `default`."""
    terms: list[Expression] = []
    for group in groups:
        points = [lower_rule(rule) for rule in group]
        conditions = [_lower_conditions(_list_requirements(rule[0])) for rule in group]
        if conditions[0].conditions:
            terms.append(Case(tuple(map(Branch, conditions, points, strict=True)), default))
        else:
            terms += points
    return tuple(terms)


def _list_requirements(term: Term) -> tuple[Condition, ...]:
    """Return the conditions of `term`, and one that keeps special values out of a linear term."""
    if not (term.linear_term and term.linear_term.excluded):
        return term.conditions
    is_ordinary = IntervalCondition(
        term.linear_term.column, ((None, None),), excluded=term.linear_term.excluded
    )
    return (*term.conditions, is_ordinary)


def _lower_points(rule: RuleTerms, output_index: int) -> Expression:
    term = next((term for term in rule if term.output_index == output_index), None)
    if term is None:
        return nodes.ZERO
    if term.linear_term is None:
        return Literal(term.points)
    scaled = Arithmetic(Literal(term.points), "*", _lower_distance(term.linear_term))
    return Arithmetic(scaled, "/", Literal(term.linear_term.step))


def _lower_multiplier(rule: RuleTerms) -> Expression:
    (term,) = rule
    multiplier = convert_to_multiplier(get_printed_points(term))
    linear_term = term.linear_term
    if linear_term is None:
        return Literal(multiplier)
    step = -linear_term.step if linear_term.is_downward else linear_term.step
    steps = Arithmetic(_lower_distance(linear_term), "/", Literal(step))
    return nodes.Call("pow", (Literal(multiplier, is_double=True), steps))


def _lower_distance(term: LinearTerm) -> Expression:
    """Return the clipped value of the column of `term`, less its origin."""
    column = nodes.Column(term.column, fill=Literal(term.origin))
    clipped = nodes.Clip(column, Literal(term.low), Literal(term.high))
    return Arithmetic(clipped, "+" if term.origin < 0 else "-", Literal(abs(term.origin)))


def _lower_conditions(conditions: Iterable[Condition]) -> nodes.And:
    return nodes.And(tuple(map(_lower_condition, conditions)))


def _lower_condition(condition: Condition) -> nodes.Predicate:
    if isinstance(condition, CategoricalCondition):
        return nodes.Membership(
            condition.column, condition.values, condition.missing, condition.negated
        )
    ranges = tuple(convert_to_bounds(low, high) for low, high in _split_ranges(condition))
    return nodes.InRanges(condition.column, ranges, condition.missing)


def _split_ranges(condition: IntervalCondition) -> list[tuple[Any, Any]]:
    """Return the ranges of `condition`, with a gap at each excluded value."""
    ranges: list[tuple[Any, Any]] = list(condition.ranges)
    for value in condition.excluded:
        split_ranges = []
        for low, high in ranges:
            if (low is None or low < value) and (high is None or value <= high):
                parts = (low, get_previous_threshold(value)), (value, high)
                split_ranges += [part for part in parts if part[0] != part[1]]
            else:
                split_ranges.append((low, high))
        ranges = split_ranges
    return ranges
