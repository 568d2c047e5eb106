"""Build a scorecard from the syntax trees of its rules and its legend."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lark import Token

from evolvent.datasets.inference.schema import TableSchema

from ..rules.baseline_hazard import BaselineHazard
from ..rules.condition_groups import MAX_GROUP_SIZE, ConditionGroup, ungroup_rules
from ..rules.scorecard import AdditiveModel, sum_decimals
from ..rules.terms import LinearTerm, SpecialValues, Term
from .condition_parser import (
    Order,
    Predicate,
    build_condition,
    infer_schema,
    resolve_attribute,
)
from .resolution import parse_number, resolve_labels
from .scorecard_layout import (
    HAZARD_EXAMPLE,
    LEGEND_EXAMPLES,
    Legend,
    extract_legend,
    find_rule_block,
)
from .scorecard_rules import (
    LinearTokens,
    ParsedRule,
    convert_to_atom,
    parse_points,
    parse_rule,
    read_missing_entry,
    read_points,
)
from .source import RuleTextError, Source, Span, make_syntax_error
from .syntax import decode_token, parse_span

_TIE_BREAK_OFFSET = 1e-6


def parse_scorecard[M: AdditiveModel](
    model_type: type[M],
    source: Source,
    orders: list[Order],
    schema: TableSchema | None,
    classes: list[Any] | None,
) -> M:
    """Return the scorecard in `source`. One without an "Odds" sentence is a regression model.

    Parameters
    ----------
    model_type : type
        The subclass of `AdditiveModel` to instantiate.
    source : Source
    orders : list of Order
        The "Order of" statements, which have been removed from `source`.
    schema, classes
        As for `parse_rules`.
    """
    sentences = extract_legend(source)
    odds = sentences.odds
    if classes and not odds:
        raise source.make_error(0, f"the target has classes. End the text with {LEGEND_EXAMPLES}")
    is_multiclass = odds is not None and odds.children[0] is None
    block = find_rule_block(source)
    title = _parse_title(source, block.header)
    rules = [parse_rule(source, span, is_multiclass) for span in block.rules]
    missing_rules = [
        read_missing_entry(entry, is_multiclass)
        for sentence in sentences.missing_points
        for entry in sentence.children
    ]
    if schema is None:
        schema = _infer_scorecard_schema(rules + missing_rules, orders)

    # Only a regression scorecard has its target's name as the heading of its points.
    target = decode_token(title) if title and not odds and title != "points" else None
    model = model_type(
        (), (0.0,), schema, target=target or source.find_target(block.start) or "class"
    )
    output_indices = [0] * len(rules + missing_rules)
    if is_multiclass:
        if not rules:
            raise source.make_error(0, "there are no rules. Write 'IF age > 30  cat: +5, dog: -2'.")
        model, output_indices = _apply_multiclass_legend(
            model, sentences, rules + missing_rules, classes
        )
    elif odds:
        model = _apply_binary_legend(model, sentences, classes)
    if odds:
        model = replace(model, pdo=model.pdo * _parse_pdo(odds.children[1]))
    model = _apply_regression_legend(model, sentences, rules + missing_rules, source)
    remaining_indices = iter(output_indices)
    model = _add_rules(model, rules, remaining_indices, orders)
    missing_points = _add_rules(model, missing_rules, remaining_indices, orders).terms
    model = replace(model, missing_points=missing_points)
    return model.exclude_special_values(_read_special_values(sentences.special_values, schema))


def _read_special_values(sentences: list[Any], schema: TableSchema) -> SpecialValues:
    special_values = {}
    for sentence in sentences:
        name, *codes = sentence.children
        column = convert_to_atom(name)
        if schema.is_partial and decode_token(column) not in schema.indices:
            continue  # Its rules have been deleted.
        attribute = resolve_attribute(column, schema)
        if attribute.kind != "number":
            raise make_syntax_error(
                column, f"{attribute.name!r} is not numeric, so it has no codes."
            )
        special_values[attribute.name] = tuple(sorted(set(map(parse_points, codes))))
    return special_values


def _parse_title(source: Source, span: Span) -> Token | None:
    """Return the heading of the points column, if there is a header."""
    if not source.masked[slice(*span)].strip():
        return None
    try:
        (title,) = parse_span(source, span, "header").children
    except RuleTextError:
        raise source.make_error(
            span[0], "a scorecard's rule starts with IF, PER or START."
        ) from None
    return convert_to_atom(title)


def _parse_pdo(token: Token) -> float:
    pdo = parse_points(token)
    if pdo <= 0:
        raise make_syntax_error(token, f"the points that double the odds must be above 0: {pdo:g}.")
    return pdo


def _infer_scorecard_schema(rules: list[ParsedRule], orders: list[Order]) -> TableSchema:
    conditions = [condition for rule in rules for condition in rule.conditions]
    for rule in rules:
        if rule.linear_term:  # Its numbers imply the column's kind and unit, as thresholds do.
            column, *numbers = rule.linear_term
            conditions.append([Predicate(column, bounds=tuple((">", token) for token in numbers))])
    return infer_schema(conditions, orders)


def _apply_regression_legend[M: AdditiveModel](
    model: M, sentences: Legend, rules: list[ParsedRule], source: Source
) -> M:
    """Return `model` as the multiplicative, survival or non-negative one that the text states."""
    has_multipliers = any(rule.points[0].is_multiplier for rule in rules)
    kinds = sentences.odds, sentences.floor, sentences.hazard, sentences.product or has_multipliers
    if sum(map(bool, kinds)) > 1:
        message = (
            "a scorecard has only one of odds, a hazard, multipliers and a floor at 0. Points that "
            "are added need a sign, as in 'START +5'."
        )
        raise source.make_error(0, message)
    if sentences.product or has_multipliers:
        for rule in rules:
            if not rule.points[0].is_multiplier:
                message = (
                    "either add points on every line, as in 'START +2' and '+5', or multiply on "
                    "every line, as in 'START 2' and '×1.25'."
                )
                raise make_syntax_error(rule.first_token, message)
        names = [name for sentence in sentences.product for name in sentence.children]
        exposure = decode_token(convert_to_atom(names[0])) if names else None
        return replace(model, regression_loss="poisson", exposure=exposure)
    for sentence in sentences.hazard:
        name, pdo = sentence.children
        target = decode_token(convert_to_atom(name)) if name else "event"
        model = replace(model, regression_loss="cox", target=target, pdo=_parse_pdo(pdo))
    for sentence in sentences.baseline:
        name, *numbers = sentence.children
        if not model.is_survival:
            raise make_syntax_error(name, f"add a sentence such as {HAZARD_EXAMPLE!r}")
        hazards = tuple(map(parse_points, numbers[::2]))
        times = tuple(map(parse_points, numbers[1::2]))
        try:
            baseline = BaselineHazard(times, hazards, horizons=times)
        except ValueError as error:
            raise make_syntax_error(numbers[0], f"{error}.") from None
        model = replace(model, baseline=baseline, exposure=decode_token(convert_to_atom(name)))
    return replace(model, is_nonnegative=bool(sentences.floor))


def _apply_binary_legend[M: AdditiveModel](
    model: M, sentences: Legend, classes: list[Any] | None
) -> M:
    """Return `model` with the classes, intercept and decision offset that `sentences` state."""
    rising_token, falling_token, even_token = sentences.odds.children[0].children
    decision = sentences.decision
    predicted_token = decision.children[0] if decision else rising_token
    tokens = [rising_token, predicted_token, falling_token or rising_token]
    classes, (rising, positive, _) = resolve_labels(list(map(convert_to_atom, tokens)), classes)
    # A low total gives the positive class if the scorecard has been rescaled.
    direction = -1 if decision and decision.data.endswith("ceiling") else 1
    if len(classes) != 2 or (rising == positive) != (direction > 0):
        message = (
            "name two classes as in 'Odds of yes to no', and answer the first above a total, "
            "or the second below one."
        )
        raise make_syntax_error(rising_token, f"{message} The classes are {classes[:9]}.")
    even_total = parse_points(even_token)
    offset = 0.0
    if decision:
        threshold = parse_points(decision.children[1])
        # The first class wins a tie, so wording that says otherwise shifts the threshold slightly.
        is_exclusive = decision.data.startswith("exclusive")
        tie_break = _TIE_BREAK_OFFSET * direction * (positive - is_exclusive)
        offset = sum_decimals([even_total, -threshold, tie_break])
    return replace(
        model,
        classes=tuple(classes),
        positive=positive,
        intercept=(-even_total,),
        pdo=float(direction),
        decision_offset=(offset,) if offset else (),
    )


def _apply_multiclass_legend[M: AdditiveModel](
    model: M, sentences: Legend, rules: list[ParsedRule], classes: list[Any] | None
) -> tuple[M, list[int]]:
    """Return `model` with its classes and decision offsets, and each of the rules' outputs."""
    offsets_tree = sentences.decision.children[0] if sentences.decision else None
    stated_offsets = read_points(offsets_tree) if offsets_tree else []
    all_points = stated_offsets + [points for rule in rules for points in rule.points]
    labels = [points.label for points in all_points if points.label is not None]
    classes, output_indices = resolve_labels(labels, classes)
    has_terms = any(rule.conditions or rule.linear_term for rule in rules)
    is_constant = len(classes) == 1 and not has_terms
    if len(classes) < 3 and not is_constant:
        message = f"points by class are for three or more classes. See {LEGEND_EXAMPLES}"
        raise make_syntax_error(rules[0].first_token, message)
    offsets = [0.0] * len(classes)
    for points, output_index in zip(stated_offsets, output_indices, strict=False):
        offsets[output_index] += points.value
    model = replace(
        model,
        classes=tuple(classes),
        intercept=(0.0,) * len(classes),
        decision_offset=tuple(offsets) if stated_offsets else (),
    )
    return model, output_indices[len(stated_offsets) :]


def _add_rules[M: AdditiveModel](
    model: M, rules: list[ParsedRule], output_indices: Iterator[int], orders: list[Order]
) -> M:
    """Return `model` with `rules`. `output_indices` has an element for each of their points."""
    schema = model.schema
    starts = [model.start] if model.has_risk_table else list(model.intercept)
    groups: list[tuple[Token, ConditionGroup]] = []
    for rule in rules:
        conditions = tuple(build_condition(each, schema, orders) for each in rule.conditions)
        linear_term = _build_linear_term(rule.linear_term, schema) if rule.linear_term else None
        terms = [Term(conditions, p.value, linear_term, next(output_indices)) for p in rule.points]
        if not (conditions or linear_term):
            for term in terms:
                starts[term.output_index] = sum_decimals([starts[term.output_index], term.points])
            if rule.is_else:
                _subtract_default(groups[-1][1] if groups else [], terms, rule.first_token)
        elif groups and rule.is_else:
            groups[-1][1].append(terms)
        else:
            groups.append((rule.first_token, [terms]))
    terms = [term for first_token, group in groups for term in _expand_group(first_token, group)]
    if model.has_risk_table:
        return replace(model, terms=tuple(terms), start=starts[0])
    return replace(model, terms=tuple(terms), intercept=tuple(starts))


def _subtract_default(group: ConditionGroup, defaults: list[Term], token: Token) -> None:
    """Make the points of `group` relative to its ELSE, whose points have been added to START."""
    if not group or group[0][0].linear_term:
        raise make_syntax_error(token, "in a scorecard, ELSE must follow an IF.")
    for rule in group:
        rule += [replace(rule[0], points=-t.points, output_index=t.output_index) for t in defaults]


def _expand_group(first_token: Token, group: ConditionGroup) -> list[Term]:
    terms = ungroup_rules(group)
    if terms is None:
        raise make_syntax_error(
            first_token,
            f"in a scorecard, ELSE IF joins up to {MAX_GROUP_SIZE} conditions on one column, each "
            "of which contains all or none of an earlier one. Start any other rule with IF.",
        )
    return terms


def _build_linear_term(tokens: LinearTokens, schema: TableSchema) -> LinearTerm:
    column, *numbers = tokens
    attribute = resolve_attribute(column, schema)
    if attribute.kind != "number":
        message = f"PER needs a numeric column, but {attribute.name!r} is a {attribute.kind}."
        raise make_syntax_error(column, message)
    step, low, high, origin = (parse_number(token, attribute) for token in numbers)
    try:
        return LinearTerm(attribute.name, step, low, high, origin)
    except ValueError as error:
        raise make_syntax_error(tokens.step, f"{error}.") from None
