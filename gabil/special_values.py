"""Learn a scorecard in which codes such as -9 and 999 are categories, and not magnitudes.

The search sees each such column twice: as numbers in which the codes are missing, and as a
categorical feature of the codes. Its conditions are then rewritten on the one real column.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn
from evolvent.datasets.inference.schema import Attribute

from .models import Scorecard
from .rules.comparisons import get_previous_threshold
from .rules.conditions import CategoricalCondition, Condition, IntervalCondition
from .rules.scorecard import sum_decimals
from .rules.terms import SpecialValues, Term

_ORDINARY = "ordinary"
_CODE_PREFIX = "\0special "
"""It starts the name of a categorical feature of codes, which no real column can have."""


def separate_special_values(data: Dataset, special_values: SpecialValues) -> Dataset:
    """Return `data` with the `special_values` of each column moved to a categorical feature."""
    columns = dict(data.columns)
    attributes = {attribute.name: attribute for attribute in data.schema.attributes}
    for name, values in special_values.items():
        numbers = np.asarray(data.columns[name])
        present = [value for value in values if (numbers == value).any()]
        if not present or attributes[name].set_aside:
            continue
        codes = np.zeros(len(numbers), np.int64)
        for code, value in enumerate(present, 1):
            codes[numbers == value] = code
        categories = [_ORDINARY, *map(repr, present)]
        columns[name] = np.where(codes, np.nan, numbers)
        columns[_CODE_PREFIX + name] = CategoricalColumn(codes, categories)
        attributes[name] = replace(attributes[name], has_missing=True)
        attributes[_CODE_PREFIX + name] = Attribute(
            _CODE_PREFIX + name, "category", tuple(sorted(categories))
        )
    design_effects = dict(data.design_effects)
    design_effects |= {_CODE_PREFIX + name: factor for name, factor in design_effects.items()}
    schema = replace(data.schema, attributes=tuple(attributes.values()))
    return replace(data, schema=schema, columns=columns, design_effects=design_effects)


def merge_special_values(
    scorecard: Scorecard, data: Dataset, special_values: SpecialValues
) -> Scorecard:
    """Return `scorecard`, learned after `separate_special_values`, on the columns of `data`."""
    separated = {
        name.removeprefix(_CODE_PREFIX): [float(v) for v in attribute.values if v != _ORDINARY]
        for attribute in scorecard.schema.attributes
        if (name := attribute.name).startswith(_CODE_PREFIX)
    }
    terms = []
    intercept = list(scorecard.intercept)
    code_points: defaultdict[tuple[str, float, int], list[float]] = defaultdict(list)
    for term in scorecard.terms:
        name = term.columns[0].removeprefix(_CODE_PREFIX)
        if name not in separated or term.linear_term or len(term.conditions) > 1:
            conditions = tuple(_merge_condition(c, data, separated) for c in term.conditions)
            terms.append(replace(term, conditions=conditions))
            continue
        # Each code gets one rule with the sum of its points, so that no rule hides another.
        (condition,) = term.conditions
        ranges = condition.ranges if isinstance(condition, IntervalCondition) else ()
        matches_number, matches_missing, matched_codes = _find_matches(condition, separated[name])
        baseline = term.points if matches_number and not ranges else 0.0
        intercept[term.output_index] = sum_decimals([intercept[term.output_index], baseline])
        for code in separated[name]:
            points = term.points * (code in matched_codes) - baseline
            code_points[name, code, term.output_index].append(points)
        has_missing_rule = matches_missing != bool(baseline) and data.schema[name].has_missing
        if ranges or has_missing_rule:
            condition = _make_condition(name, ranges, has_missing_rule)
            terms.append(replace(term, conditions=(condition,), points=-baseline or term.points))
    for (name, code, output_index), summands in code_points.items():
        if points := sum_decimals(summands):
            condition = IntervalCondition(name, ((get_previous_threshold(code), code),))
            terms.append(Term((condition,), points, output_index=output_index))
    # The rules on a column's codes join those on its numbers, so that they print as one chain.
    first_indices = {term.columns: index for index, term in reversed(list(enumerate(terms)))}
    terms.sort(key=lambda term: (first_indices[term.columns], term.linear_term is None))
    merged = replace(scorecard, terms=tuple(terms), intercept=tuple(intercept), schema=data.schema)
    return merged.exclude_special_values(special_values)


def _merge_condition(
    condition: Condition, data: Dataset, separated: Mapping[str, list[float]]
) -> Condition:
    """Return the condition on a real column that matches the same training rows as `condition`."""
    name = condition.column.removeprefix(_CODE_PREFIX)
    if name not in separated:
        return condition
    codes = separated[name]
    matches_number, matches_missing, matched_codes = _find_matches(condition, codes)
    if isinstance(condition, IntervalCondition):
        ranges = list(condition.ranges)
    elif matches_number:
        numbers = np.asarray(data.columns[name])
        minimum = float(np.nanmin(numbers[~np.isin(numbers, codes)], initial=np.inf))
        ranges = [(get_previous_threshold(minimum), None)]
    else:
        ranges = []
    ranges += [(get_previous_threshold(code), code) for code in matched_codes]
    return _make_condition(name, ranges, matches_missing and data.schema[name].has_missing)


def _find_matches(condition: Condition, codes: list[float]) -> tuple[bool, bool, list[float]]:
    """Return whether `condition` matches the number 0 and a missing value, and which `codes`."""
    codes = sorted(codes)
    if not condition.column.startswith(_CODE_PREFIX):
        matches_number, matches_missing = condition.evaluate(np.array([0.0, np.nan])).tolist()
        return matches_number, matches_missing, codes if matches_missing else []
    categories = CategoricalColumn(np.arange(len(codes) + 1), [_ORDINARY, *map(repr, codes)])
    is_match = condition.evaluate(categories)
    return bool(is_match[0]), bool(is_match[0]), np.compress(is_match[1:], codes).tolist()


def _make_condition(name: str, ranges: Sequence[Any], matches_missing: bool) -> Condition:
    if ranges:
        return IntervalCondition(name, tuple(ranges), matches_missing)
    return CategoricalCondition(name, missing=matches_missing)
