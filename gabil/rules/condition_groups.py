"""A scorecard as it is printed: rules on one column form a group, whose first match counts.

The learner's terms are cumulative: ``age > 30`` adds 3, and ``age > 50`` adds 2 more. As a group,
that is ``IF age > 50 +5, ELSE IF age > 30 +3``, which has the same conditions and totals.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evolvent.datasets.inference.columns import CategoricalColumn, Column

from .conditions import CategoricalCondition, Condition
from .scorecard import AdditiveModel, sum_decimals
from .terms import Term

type RuleTerms = list[Term]
"""The terms of one rule: one for each output that it adds points to."""
type ConditionGroup = list[RuleTerms]
"""The rules of one IF and its ELSE IFs. Any two of their conditions are nested or disjoint."""

MAX_GROUP_SIZE = 64


def group_rules(scorecard: AdditiveModel) -> list[ConditionGroup]:
    """Return the rules of `scorecard` in groups.

    Each rule has the cumulative points, and the training statistics, of the rows for which it is
    the first match in its group.
    """
    return [_make_exclusive(rules) for rules in _split_into_groups(scorecard.terms_by_rule)]


def find_enclosing_terms(terms: Sequence[Term]) -> list[list[int]]:
    """Return, for each of one output's `terms`, the indices of those that its line includes."""
    enclosing: list[list[int]] = []
    for rules in _split_into_groups([[term] for term in terms]):
        start = len(enclosing)
        for outers in _find_enclosing_rules(rules) or []:
            enclosing.append([start + outer for outer in outers])
    return enclosing


def ungroup_rules(group: ConditionGroup) -> list[Term] | None:
    """Return the cumulative terms that are equivalent to `group`, or None if it is not valid."""
    enclosing = _find_enclosing_rules(group)
    if enclosing is None:
        return None
    if any(outer < index for index, outers in enumerate(enclosing) for outer in outers):
        return None
    terms = []
    for rule, outers in zip(group, enclosing, strict=True):
        if not outers:
            terms += _add_points(rule, [])
            continue
        negated_parent = [replace(term, points=-term.points) for term in group[outers[0]]]
        increments = _add_points(rule, negated_parent)
        terms += [term for term in increments if term.points] or increments[:1]
    return terms


def _split_into_groups(rules: list[RuleTerms]) -> list[list[RuleTerms]]:
    groups: list[list[RuleTerms]] = []
    for rule in rules:
        if groups and _find_enclosing_rules([*groups[-1], rule]) is not None:
            groups[-1].append(rule)
        else:
            groups.append([rule])
    return groups


def _make_exclusive(rules: list[RuleTerms]) -> ConditionGroup:
    """Convert cumulative `rules` to a group in which only the first match counts."""
    enclosing = _find_enclosing_rules(rules) or [[]]

    def get_sort_key(index: int) -> tuple[int, int]:
        """Keep the rules with the same outermost rule together, from the most deeply nested."""
        outers = enclosing[index]
        return outers[-1] if outers else index, -len(outers)

    group = []
    for index in sorted(range(len(rules)), key=get_sort_key):
        children = [
            rule for rule, outers in zip(rules, enclosing, strict=True) if outers[:1] == [index]
        ]
        inherited_terms = [term for outer in enclosing[index] for term in rules[outer]]
        terms = _add_points(rules[index], inherited_terms)
        group.append([_subtract_statistics(term, children) for term in terms])
    return group


def _add_points(rule: RuleTerms, extra_terms: list[Term]) -> RuleTerms:
    """Return `rule` with the points of `extra_terms` added, as one term for each output."""
    all_terms = rule + extra_terms
    terms = []
    for output_index in dict.fromkeys(term.output_index for term in all_terms):
        new_term = replace(rule[0], output_index=output_index, mean=None)
        base_term = next((term for term in rule if term.output_index == output_index), new_term)
        points = sum_decimals(t.points for t in all_terms if t.output_index == output_index)
        terms.append(replace(base_term, points=points))
    return terms


def _subtract_statistics(term: Term, children: list[RuleTerms]) -> Term:
    """Return `term` with the training rows of the nested `children` removed from its statistics."""
    if not children:
        return term
    weight = round(term.rows - sum(child[0].rows for child in children), 6)
    child_sums = [
        other.rows * other.mean
        for child in children
        for other in child
        if other.output_index == term.output_index and other.mean is not None
    ]
    if term.mean is None or len(child_sums) != len(children) or weight <= 0:
        return replace(term, rows=max(0.0, weight), mean=None)
    return replace(term, rows=weight, mean=(term.rows * term.mean - sum(child_sums)) / weight)


def _find_enclosing_rules(rules: Sequence[RuleTerms]) -> list[list[int]] | None:
    """Return, for each rule, the indices of the rules that contain it, from the innermost.

    Return None if `rules` cannot form a group.
    """
    if len(rules) == 1:
        return [[]]
    terms = [rule[0] for rule in rules]
    is_simple = all(term.linear_term is None and len(term.conditions) == 1 for term in terms)
    if len(terms) > MAX_GROUP_SIZE or not is_simple:
        return None
    conditions = [term.conditions[0] for term in terms]
    if len({condition.column for condition in conditions}) > 1:
        return None
    values = _make_representative_values(conditions)
    matches = np.array([condition.evaluate(values) for condition in conditions], np.int64)
    overlaps = matches @ matches.T
    sizes = matches.sum(axis=1)
    is_subset = overlaps == sizes[:, None]
    # Two conditions conflict if they are equal, or if they overlap only in part.
    is_conflict = (overlaps > 0) & (is_subset == is_subset.T)
    if is_conflict[np.triu_indices(len(conditions), 1)].any():
        return None
    by_size = np.argsort(sizes, kind="stable").tolist()
    return [[j for j in by_size if j != i and is_subset[i, j]] for i in range(len(conditions))]


def _make_representative_values(conditions: list[Condition]) -> Column:
    """Return a column with a value from each equivalence class of `conditions`."""
    thresholds: set[float] = set()
    categories: set[str] = set()
    for condition in conditions:
        if isinstance(condition, CategoricalCondition):
            categories.update(condition.values)
        else:
            thresholds.update(condition.list_edges())
            for value in condition.excluded:  # It may hide the threshold that represents a range.
                thresholds.update([value, math.nextafter(value, -math.inf)])
    if thresholds:
        return np.array([*thresholds, np.inf, np.nan])
    return CategoricalColumn(np.arange(-1, len(categories) + 1), [*categories, "\0other"])
