"""A model's rules as an HTML table, for notebooks and for the report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evolvent.estimators.evaluation.report import render_template
from evolvent.estimators.formatting import (
    format_count,
    format_percent,
    format_probability,
    format_row_count,
)

from ..rules.condition_groups import group_rules
from ..rules.contributions import compute_typical_multiplier
from ..rules.decision_list import DecisionList
from ..rules.scorecard import AdditiveModel
from ..text.condition_printing import format_conditions, format_linear_term
from ..text.legend import (
    build_risk_table,
    compute_positive_fractions,
    format_intercept,
    format_legend,
    format_points,
    format_points_heading,
    format_risk_heading,
    has_start_line,
)
from ..text.literals import format_class_label


class RuleRow(NamedTuple):
    """A row of the table. `bar_widths` are those of a blue and an orange bar, as fractions."""

    number: int | str
    keyword: str
    clauses: list[str]
    output: str
    statistics: list[str]
    bar_widths: Sequence[float]


class RuleTable(NamedTuple):
    """The rules, the sentences above and below them, and any table from totals to probabilities."""

    titles: list[str]
    rows: list[RuleRow]
    introduction: list[str]
    legend: Sequence[str]
    probabilities: Sequence[Sequence[str]] = ()


def render_rule_table(table: RuleTable, has_heading: bool = False) -> str:
    """Return `table` as HTML. A report's section also `has_heading`, with the introduction."""
    return render_template(__package__, "rules.html", table=table, has_heading=has_heading)


def make_list_table(rules: DecisionList) -> RuleTable:
    """Return the table of the rule list `rules`."""
    rows = []
    for i, (rule, weight) in enumerate(zip(rules, rules.coverage, strict=True)):
        if rules.positive is None:
            rate = format_percent(rules.precision[i])
            correct_weight = rules.counts[i, rule.label]
            widths = np.array([correct_weight, weight - correct_weight]) / (
                rules.coverage.max() or 1
            )
        else:
            positive_rate = compute_positive_fractions(rules)[i]
            rate = format_probability(positive_rate)
            widths = np.nan_to_num([0, positive_rate])
        first_keyword, later_keyword = ("IF", "ELSE IF") if rule.conditions else ("ALWAYS", "ELSE")
        keyword = later_keyword if i else first_keyword
        label = format_class_label(rules.classes[rule.label])
        statistics = [format_row_count(weight), rate]
        conditions = format_conditions(rule, rules.schema)
        rows.append(RuleRow(i + 1, keyword, conditions, label, statistics, widths.tolist()))
    titles = ["THEN"]
    introduction = [_format_size(rules), "The first that matches decides."]
    if rules.has_statistics:
        titles += ["rows", "correct" if rules.positive is None else format_risk_heading(rules)]
        bars = "the rows: blue right, orange wrong" if rules.positive is None else "the risk"
        introduction.append(f"Figures are from the training rows. Bars show {bars}.")
    return RuleTable(titles, rows, introduction, format_legend(rules))


def make_scorecard_table(scorecard: AdditiveModel) -> RuleTable:
    """Return the table of `scorecard`."""
    rules = [(i, terms) for group in group_rules(scorecard) for i, terms in enumerate(group)]
    typical_points = [
        terms[0].points * compute_typical_multiplier(scorecard, terms[0]) for _, terms in rules
    ]
    full_width = max(map(abs, typical_points), default=0) or 1
    has_bars = len(scorecard.intercept) == 1
    rows = []
    if has_start_line(scorecard):
        statistics = [format_row_count(scorecard.rows)]
        rows.append(RuleRow("", "START", [], format_intercept(scorecard), statistics, []))
    for number, ((index_in_group, terms), typical) in enumerate(
        zip(rules, typical_points, strict=True), 1
    ):
        term = terms[0]
        keyword = "ELSE IF" if index_in_group else "IF"
        conditions = format_conditions(term, scorecard.schema)
        if term.linear_term:
            keyword = "PER"
            first = ", WHERE ".join(
                [format_linear_term(term.linear_term, scorecard.schema), *conditions[:1]]
            )
            conditions = [first, *conditions[1:]]
        widths = [max(-typical, 0) / full_width, max(typical, 0) / full_width] if has_bars else []
        statistics = [format_row_count(term.rows)]
        rows.append(
            RuleRow(
                number, keyword, conditions, format_points(scorecard, terms), statistics, widths
            )
        )
    titles = [format_points_heading(scorecard)]
    introduction = [_format_size(scorecard)]
    if not scorecard.is_multiplicative:  # Its legend says how to apply it.
        introduction.append("Add up the points of the rules that match.")
    if any(index_in_group for index_in_group, _ in rules):
        introduction.append("An ELSE IF counts only where none above it in its group matches.")
    if scorecard.has_statistics:
        titles.append("rows")
        introduction.append("Rows are training rows.")
        if has_bars:
            introduction.append(
                "Bars show typical points: orange raises the total, and blue lowers it."
            )
    return RuleTable(
        titles, rows, introduction, format_legend(scorecard), build_risk_table(scorecard)
    )


def _format_size(model: DecisionList | AdditiveModel) -> str:
    return f"{format_count(model.n_rules, 'rule')} with {format_count(model.size, 'condition')}."
