"""The text around the rules: column headings, points, the risk table and the legend."""

import math
from collections.abc import Iterable

import numpy as np

from evolvent.estimators.formatting import format_probability
from evolvent.ga.genomes import Floats

from ..rules.attainable import compute_total_bounds, list_attainable_totals
from ..rules.base import RuleModel
from ..rules.condition_groups import RuleTerms
from ..rules.conditions import OrdinalCondition
from ..rules.decision_list import DecisionList
from ..rules.scorecard import AdditiveModel, convert_to_multiplier
from ..rules.terms import group_by_rule
from .condition_printing import get_printed_points, is_inequality
from .literals import (
    NUMBER,
    format_attribute,
    format_class_label,
    format_column_name,
    format_number,
    format_threshold,
    format_value,
)

_AFFIRMATIVE_LABELS = {"yes", "y", "true", "t", "1", "1.0"}
_NEGATIVE_LABELS = {"no", "n", "false", "f"}
_GENERIC_TARGET_NAMES = {"class", "label", "target", "y"}
_MAX_TICK_INTERVALS = 7
_MAX_DOUBLINGS = 8
"""A risk table that comes near even odds ends this far from them, at 0.4% and 99.6%."""


def format_risk_heading(model: RuleModel) -> str:
    """Return the heading for the positive class's probability in the binary `model`.

    Examples are ``churn`` where that class is yes, ``repaid=no`` and ``malignant``.
    """
    assert model.positive is not None
    label = model.classes[model.positive]
    label_text = format_class_label(label)
    target_text = format_column_name(model.target)
    lowercase_label = str(label).lower()
    if lowercase_label in _AFFIRMATIVE_LABELS:
        return label_text if model.target.lower() in _GENERIC_TARGET_NAMES else target_text
    if lowercase_label in _NEGATIVE_LABELS or NUMBER.fullmatch(lowercase_label):
        return f"{target_text}={label_text}"
    return label_text


def compute_positive_fractions(rules: DecisionList) -> Floats:
    """Return, for each of `rules`, the positive fraction of its training rows, or NaN."""
    with np.errstate(invalid="ignore"):
        return np.asarray(rules.counts[:, rules.positive] / rules.coverage)


def format_points(scorecard: AdditiveModel, rule: RuleTerms) -> str:
    """Return the points of a `rule` of `scorecard`: ``+5``, ``×1.25`` or ``cat: +5, dog: -2``."""
    points = [(term.output_index, get_printed_points(term)) for term in rule]
    return _format_points_by_output(scorecard, sorted(points))


def format_points_heading(scorecard: AdditiveModel) -> str:
    """Return the heading of the points: the target's name, if they are in its unit."""
    return "points" if scorecard.has_integer_points else format_column_name(scorecard.target)


def format_multiplier(points: float) -> str:
    """Return the multiplier whose natural logarithm is `points`, such as ``×1.25``."""
    return "×" + format_number(convert_to_multiplier(points))


def has_start_line(scorecard: AdditiveModel) -> bool:
    """Return whether `scorecard` prints START. A risk table has its intercept built in."""
    return not scorecard.has_risk_table or bool(scorecard.start)


def format_intercept(scorecard: AdditiveModel) -> str:
    """Return the points of START in `scorecard`, in the format of `format_points`."""
    if scorecard.has_risk_table:
        return format_number(scorecard.start, signed=True)
    if scorecard.is_multiplicative:
        return format_number(convert_to_multiplier(scorecard.intercept[0]))
    return _format_points_by_output(scorecard, enumerate(scorecard.intercept))


def build_risk_table(scorecard: AdditiveModel) -> list[list[str]]:
    """Return a row of round totals and rows of their risks, or [] if `scorecard` has none."""
    if scorecard.baseline is not None:
        return _build_horizon_table(scorecard)
    if len(scorecard.classes) != 2:
        return []
    totals = _choose_ticks(scorecard)
    risks = scorecard.points_to_probabilities(totals[:, None])[:, scorecard.positive]
    lowest_total_by_risk: dict[str, float] = {}
    for risk, total in zip(risks, totals, strict=True):
        lowest_total_by_risk.setdefault(format_probability(risk), total)
    return [
        ["Total", *map(format_number, lowest_total_by_risk.values())],
        [format_risk_heading(scorecard), *lowest_total_by_risk],
    ]


def format_legend(model: RuleModel) -> list[str]:
    """Return the sentences that are needed to apply the rules of `model`. The parser reads them."""
    sentences = []
    if isinstance(model, AdditiveModel):
        sentences += _describe_scale(model)
        linear_terms = [term.linear_term for term in model if term.linear_term]
        if linear_terms:
            is_two_sided = any(term.low < term.origin < term.high for term in linear_terms)
            reverse_note = ", and in reverse below its start" if is_two_sided else ""
            sentence = f"A PER counts fractions too{reverse_note}. It is 0 if missing."
            if model.is_multiplicative:
                sentence = (
                    "A PER raises its factor to the power of its steps, counting fractions too"
                    f"{reverse_note}. It is ×1 if missing."
                )
            sentences.append(sentence)
        sentences += _describe_exceptions(model)
    for condition in model.iterate_conditions():
        if isinstance(condition, OrdinalCondition) and is_inequality(condition):
            name = format_attribute(model.schema[condition.column])
            sentences.append(f"Order of {name}: {' < '.join(map(format_value, condition.order))}")
    return list(dict.fromkeys(sentences))


def _describe_exceptions(scorecard: AdditiveModel) -> list[str]:
    """Return the sentences on special values, and on missing values that training did not have."""
    sentences = []
    for name, values in scorecard.special_values.items():
        attribute = scorecard.schema[name]
        codes = ", ".join(format_threshold(value) for value in values)
        sentences.append(
            f"Special values of {format_attribute(attribute)} count only where named: {codes}"
        )
    entries = [
        f"{format_attribute(scorecard.schema[rule[0].columns[0]])} {format_points(scorecard, rule)}"
        for rule in group_by_rule(scorecard.missing_points)
    ]
    if entries:
        sentences.append(f"Missing values earn the average: {'; '.join(entries)}.")
    return sentences


def _format_points_by_output(scorecard: AdditiveModel, points: Iterable[tuple[int, float]]) -> str:
    if scorecard.is_multiplicative:
        return ", ".join(format_multiplier(value) for _, value in points)
    prefixes = [""]
    if len(scorecard.intercept) == len(scorecard.classes):
        prefixes = [f"{format_class_label(label)}: " for label in scorecard.classes]
    return ", ".join(prefixes[index] + format_number(value, signed=True) for index, value in points)


def _describe_scale(scorecard: AdditiveModel) -> list[str]:
    """Return the sentences that map totals to odds and to a prediction."""
    if scorecard.is_multiplicative:
        result = "mean"
        if scorecard.exposure is not None:
            result = f"rate per unit of {format_column_name(scorecard.exposure)} (the exposure)"
        return [f"Multiply START by the factors that apply, for the {result}."]
    if not scorecard.has_integer_points:
        return ["A total below 0 counts as 0."] if scorecard.is_nonnegative else []
    pdo = format_number(abs(scorecard.pdo)) + (" point" if abs(scorecard.pdo) == 1 else " points")
    if scorecard.is_survival:
        hazard = f"Hazard of {format_column_name(scorecard.target)} doubles every {pdo}."
        return [hazard, *_describe_baseline(scorecard)]
    if scorecard.positive is None:
        offsets = _format_points_by_output(scorecard, enumerate(scorecard.decision_offset))
        offset_clause = f" after adding {offsets}" if offsets else ""
        return [
            f"Answer the highest total{offset_clause}, or the first in a tie.",
            f"Odds double every {pdo} of lead.",
        ]
    positive = format_class_label(scorecard.classes[scorecard.positive])
    negative = format_class_label(scorecard.classes[1 - scorecard.positive])
    even_total = format_number(-scorecard.intercept[0])
    rising = f"{positive} to {negative}" if scorecard.pdo > 0 else f"{negative} to {positive}"
    odds = f"Odds of {rising} are even at a total of {even_total}, and double every {pdo}."
    threshold = format_number(scorecard.decision_threshold)
    if scorecard.pdo < 0:
        comparison = f"below {threshold}" if scorecard.positive else f"of {threshold} or less"
        return [odds, f"Answer {positive} at a total {comparison}."]
    # The threshold is then at even odds, and a fractional one rarely ties.
    if not scorecard.decision_offset and scorecard.intercept[0] % 1:
        return [odds]
    # The first class wins a tie.
    comparison = f"above {threshold}" if scorecard.positive else f"of {threshold} or more"
    return [odds, f"Answer {positive} at a total {comparison}."]


def _describe_baseline(scorecard: AdditiveModel) -> list[str]:
    if scorecard.baseline is None:
        return []
    horizons = scorecard.baseline.horizons
    entries = [
        f"{format_number(hazard)} at {format_number(horizon)}"
        for hazard, horizon in zip(scorecard.baseline.evaluate(horizons), horizons, strict=True)
    ]
    duration = format_column_name(scorecard.exposure or "duration")
    return [f"Cumulative hazard by {duration} for a total of 0: {'; '.join(entries)}."]


def _build_horizon_table(scorecard: AdditiveModel) -> list[list[str]]:
    baseline = scorecard.get_baseline()
    totals = _choose_ticks(scorecard)
    risks = scorecard.points_to_risks(totals[:, np.newaxis], baseline.horizons)
    table = [["Total", *map(format_number, totals)]]
    for horizon, horizon_risks in zip(baseline.horizons, risks.T, strict=True):
        heading = f"{format_column_name(scorecard.target)} by {format_number(horizon)}"
        table.append([heading, *map(format_probability, horizon_risks)])
    return table


def _find_even_total(scorecard: AdditiveModel) -> float:
    """Return the total whose risk is 50%, which in a survival analysis is by the main horizon."""
    if scorecard.baseline is None:
        return -scorecard.intercept[0]
    hazard = float(scorecard.baseline.evaluate(scorecard.baseline.main_horizon))
    return scorecard.pdo * math.log2(math.log(2) / (hazard or 1))


def _choose_ticks(scorecard: AdditiveModel) -> Floats:
    """Return a few totals that `scorecard` can reach, in ascending order, and round if it can."""
    min_total, max_total = compute_total_bounds(scorecard)
    even_total = _find_even_total(scorecard)
    margin = _MAX_DOUBLINGS * abs(scorecard.pdo)
    low = min_total
    high = max_total
    if low < even_total + margin / 2 and high > even_total - margin / 2:
        low = max(low, even_total - margin)
        # Risk saturates far faster under proportional hazards than under proportional odds.
        high = min(high, even_total + (margin / 2 if scorecard.is_survival else margin))
    min_step = max((high - low) / _MAX_TICK_INTERVALS, min(1, abs(scorecard.pdo) / 2))
    magnitude = 10 ** math.floor(math.log10(min_step))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
    ticks = np.arange(math.floor(low / step), math.ceil(high / step) + 1) * float(step)
    totals = list_attainable_totals(scorecard)
    if totals is None:
        return np.unique(ticks.clip(np.ceil(min_total), np.floor(max_total)).round(9))
    if len(totals) <= _MAX_TICK_INTERVALS + 1:
        return totals
    return np.unique(totals[abs(totals - ticks[:, np.newaxis]).argmin(axis=1)])
