"""Decode a fitted genome into readable terms, with refined thresholds and round ranges."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats, Indices

from ....genome.discretise import build_condition_encoding
from ....genome.fields import Field, list_thresholds
from ....rules.comparisons import get_previous_threshold
from ....rules.conditions import CategoricalCondition, Condition, IntervalCondition
from ....rules.terms import LinearTerm, Term
from ...thresholds import refine_thresholds, rewrite_flag_conditions
from ..genome import CONSTANT, OUTPUT_INDEX, TERM_KIND, ScorecardEncoding
from ..numeric_features import FeatureRange
from ..selection import ScorecardFit
from .final_fit import compute_feature_scale
from .partitioning import partition_terms
from .rounding import floor_to_power_of_ten, round_to_multiple


def decode_terms(
    fit: ScorecardFit,
    encoding: ScorecardEncoding,
    ranges: Mapping[str, FeatureRange],
    data: Dataset,
    directions: Mapping[str, int],
    min_rule_weight: float,
) -> list[Term]:
    """Return the terms of `fit` in display order.

    Parameters
    ----------
    fit : ScorecardFit
    encoding : ScorecardEncoding
    ranges : mapping
        The range of each numeric feature, by name.
    data : Dataset
        The rows of `fit`.
    directions : mapping
        The monotonic constraints, by name.
    min_rule_weight : float
        A threshold is not moved so that less weight than this is on one side of its rule.

    Returns
    -------
    list of Term
        Their points, per unit of any linear feature, serve only to start the final fit.
    """
    all_rows = np.ones(len(data), np.bool_)
    rules: dict[bytes, Term] = {}  # A rule that several outputs share is decoded once.
    terms = []
    for column, words in enumerate(fit.terms, fit.design.objective.output_count):
        rule_key = words[:OUTPUT_INDEX].tobytes()
        if rule_key not in rules:
            conditions = encoding.decode_conditions(words)
            linear_term = None
            if words[TERM_KIND] == CONSTANT:
                compute_gains = partial(_compute_row_gains, fit, column)
                refined, matches = refine_thresholds(
                    conditions, all_rows, compute_gains, data, encoding
                )
                if min(data.weights @ matches, data.weights @ ~matches) >= min_rule_weight:
                    conditions = refined
            else:
                feature = int(words[TERM_KIND]) - 1
                field = encoding.fields[feature]
                linear_term = _decode_linear_term(field, int(words[feature]), ranges[field.name])
            rules[rule_key] = Term(conditions, 0, linear_term)
        points = float(fit.coefficients[column])
        if linear_term := rules[rule_key].linear_term:
            points /= compute_feature_scale(linear_term, data)
        terms.append(replace(rules[rule_key], points=points, output_index=int(words[OUTPUT_INDEX])))
    terms = partition_terms([_simplify_term(term, data) for term in terms], data)
    summed_points: defaultdict[Term, float] = defaultdict(float)
    for term in terms:
        conditions = _rewrite_code_conditions(term.conditions, data, directions)
        summed_points[replace(term, conditions=conditions, points=0)] += term.points
    terms = [replace(term, points=points) for term, points in summed_points.items()]
    return _sort_for_display(terms, data)


def _compute_row_gains(fit: ScorecardFit, column: int, row_indices: Indices) -> Floats:
    """Return the approximate loss reduction of each row from matching the term in `column`."""
    coefficient = fit.coefficients[column]
    output_index = fit.design.output_indices[column]
    gradient = fit.derivatives.gradient[output_index, row_indices]
    hessian = fit.derivatives.hessian[output_index, row_indices]
    is_matched = fit.design.columns[column, row_indices]
    midpoint_gradient = gradient + hessian * coefficient * (0.5 - is_matched)
    return np.asarray(-coefficient * midpoint_gradient, float)


def _decode_linear_term(field: Field, value_mask: int, feature_range: FeatureRange) -> LinearTerm:
    """Return the linear term over the lowest run of bins in `value_mask`, with round bounds."""
    minimum, median, maximum, resolution = feature_range
    bins = range(field.interval_count)
    first_bin = next((index for index in bins if value_mask >> index & 1), bins[-1])
    run = list(takewhile(lambda index: value_mask >> index & 1, bins[first_bin:])) or [first_bin]
    edges = np.clip([minimum, *field.cuts, maximum], minimum, maximum).tolist()
    exact_bounds = edges[first_bin], edges[run[-1] + 1]
    width = (exact_bounds[1] - exact_bounds[0]) or maximum - minimum

    def choose_step(min_step_count: int) -> float:
        return max(floor_to_power_of_ten(width / min_step_count), resolution)

    def round_bound(bound: float) -> float:
        step = choose_step(100 if bound in (minimum, maximum) else 10)
        rounded = round_to_multiple(bound, step)
        if rounded < minimum:
            rounded += step
        elif rounded > maximum:
            rounded -= step
        return round_to_multiple(rounded, step)

    low, high = sorted(map(round_bound, exact_bounds))
    origin = round_to_multiple(median, choose_step(4))
    return LinearTerm(field.name, 1.0, low, high, min(max(origin, low), high))


def _simplify_term(term: Term, data: Dataset) -> Term:
    """Negate a lone condition if that is more readable. The intercept absorbs the difference."""
    if len(term.conditions) == 1 and not term.linear_term:
        (condition,) = term.conditions
        field = build_condition_encoding(data, [condition]).fields[0]
        negation = field.decode_conditions(field.encode_condition(condition) ^ field.full_mask)
        prefers_lower_bound = data.schema[condition.column].is_flag
        rank = partial(_rank_readability, data=data, prefers_lower_bound=prefers_lower_bound)
        if len(negation) == 1 and rank(negation[0]) < rank(condition):
            term = replace(term, conditions=tuple(negation), points=-term.points)
    return term


def _rewrite_code_conditions(
    conditions: Sequence[Condition], data: Dataset, directions: Mapping[str, int]
) -> tuple[Condition, ...]:
    """Return `conditions` with equalities on the features that hold two consecutive integers.

    A feature with a monotonic constraint keeps its threshold, which holds for new values too.
    """

    def rewrite_condition(condition: Condition) -> Condition:
        name = condition.column
        is_number = data.schema[name].kind == "number"
        if not (isinstance(condition, IntervalCondition) and is_number) or name in directions:
            return condition
        column = np.asarray(data.columns[name])
        codes = np.fmin.reduce(column).round() + np.arange(2)
        is_match = condition.evaluate(codes)
        if is_match.sum() != 1 or not (np.isin(column, codes) | np.isnan(column)).all():
            return condition
        code = float(codes[is_match][0])
        return replace(condition, ranges=((get_previous_threshold(code), code),))

    return tuple(map(rewrite_condition, rewrite_flag_conditions(conditions, data)))


def _rank_readability(
    condition: Condition, data: Dataset, prefers_lower_bound: bool
) -> tuple[int, bool, float]:
    """Return a sort key that prefers short, affirmative conditions that match few rows."""
    is_negative = False
    if isinstance(condition, CategoricalCondition):
        is_negative = condition.negated or condition.values == ("false",)
    elif isinstance(condition, IntervalCondition):
        is_negative = prefers_lower_bound and condition.ranges[0][0] is None
    support = float(data.weights @ condition.evaluate(data.columns[condition.column]))
    return condition.size, is_negative, support


def _sort_for_display(terms: list[Term], data: Dataset) -> list[Term]:
    """Group terms by their features, largest coefficients first, with interactions last."""
    importances: Counter[tuple[str, ...]] = Counter()
    for term in terms:
        scale = compute_feature_scale(term.linear_term, data) if term.linear_term else 1.0
        importances[term.columns] += round(1000 * abs(term.points) * scale)

    def get_sort_key(term: Term) -> tuple[object, ...]:
        thresholds = (
            [term.linear_term.low] if term.linear_term else list_thresholds(term.conditions[0])
        )
        is_interaction = len(term.columns) > 1
        is_constant = not term.linear_term
        importance = importances[term.columns]
        return is_interaction, -importance, term.columns, is_constant, thresholds, term.output_index

    return sorted(terms, key=get_sort_key)
