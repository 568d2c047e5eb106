"""A scorecard's points by feature: contributions, points lost, and importances.

In contributions and importances, the features of an interaction share its points equally.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from evolvent.datasets.inference.columns import CategoricalColumn, Column, Floats, Indices

from .attainable import list_attainable_values
from .condition_groups import ConditionGroup, group_rules
from .scorecard import AdditiveModel
from .terms import Term


def compute_contributions(
    scorecard: AdditiveModel, columns: Mapping[str, Column], output_indices: Indices
) -> dict[str, Floats]:
    """Return the points that each input column adds to each row, of shape (row_count,).

    `columns` are the parsed columns of the rows, and `output_indices` has each row's output.
    """
    row_count = len(output_indices)
    contributions = {name: np.zeros(row_count) for name in scorecard.inputs}
    for term in scorecard.all_terms:
        points = term.points * term.compute_multipliers(columns, row_count)
        points *= output_indices == term.output_index
        for name in term.columns:
            contributions[scorecard.schema[name].source_column] += points / len(term.columns)
    return contributions


def compute_points_lost(
    scorecard: AdditiveModel, columns: Mapping[str, Column], row_count: int
) -> dict[str, Floats]:
    """Return, for each input column, the points that its safest value would gain each row.

    The row's other values stay as they are, so a favourable value is never charged for an
    interaction. `scorecard` has one output, and `columns` are parsed, with `row_count` rows.
    """
    risk_sign = math.copysign(1, scorecard.pdo)
    losses = {name: np.zeros(row_count) for name in scorecard.inputs}
    for name in scorecard.columns:
        terms = [term for term in scorecard.all_terms if name in term.columns]
        interactions = [term for term in terms if len(term.columns) > 1]
        attainable = list_attainable_values(scorecard.schema[name], terms)
        main_effects = risk_sign * sum_feature_points(terms, name, attainable)
        actual = risk_sign * sum_feature_points(terms, name, columns[name])
        own_factors = np.zeros((len(main_effects), len(interactions)))
        other_points = np.zeros((len(interactions), row_count))
        for index, term in enumerate(interactions):
            own, other = term.factor(name)
            own_factors[:, index] = own.compute_multipliers({name: attainable}, len(main_effects))
            other_points[index] = other.compute_multipliers(columns, row_count)
            other_points[index] *= risk_sign * term.points
            actual += other_points[index] * own.compute_multipliers(columns, row_count)
        safest = actual
        for main_effect, factors in zip(main_effects, own_factors, strict=True):
            safest = np.minimum(safest, main_effect + factors @ other_points)
        losses[scorecard.schema[name].source_column] += actual - safest
    return losses


def sum_feature_points(terms: Iterable[Term], name: str, column: Column) -> Floats:
    """Return the points for each value of `column`, from the `terms` that read only `name`."""
    row_count = len(column.codes if isinstance(column, CategoricalColumn) else column)
    points = np.zeros(row_count)
    for term in terms:
        if term.columns == (name,):
            points += term.points * term.compute_multipliers({name: column}, row_count)
    return points


def compute_importances(scorecard: AdditiveModel) -> dict[str, float]:
    """Return, for each input column, the standard deviation of its points over the training rows.

    Those of separate groups of rules, and of separate outputs, are added.
    """
    importances = dict.fromkeys(scorecard.inputs, 0.0)
    for group in group_rules(scorecard):
        names = group[0][0].columns
        for output_index in range(len(scorecard.intercept)):
            std = _compute_group_std(scorecard, group, output_index)
            for name in names:
                importances[scorecard.schema[name].source_column] += std / len(names)
    return importances


def compute_typical_multiplier(scorecard: AdditiveModel, term: Term) -> float:
    """Return the typical size of the multiplier of `term`, in a row that matches its conditions.

    For a linear term it is the standard deviation of its steps in training, or over its range.
    """
    linear_term = term.linear_term
    if linear_term is None:
        return 1.0
    histogram = scorecard.schema[linear_term.column].histogram
    if histogram is None:
        return (linear_term.high - linear_term.low) / linear_term.step / math.sqrt(12)
    steps = linear_term.count_steps(histogram.make_representatives())
    return math.sqrt(np.cov(steps, aweights=histogram.weights, ddof=0))


def _compute_group_std(scorecard: AdditiveModel, group: ConditionGroup, output_index: int) -> float:
    terms = [term for rule in group for term in rule if term.output_index == output_index]
    if not terms:
        return 0.0
    points = np.array([term.points for term in terms])
    if scorecard.has_statistics:
        fractions = np.array([term.rows for term in terms]) / scorecard.rows
    else:
        fractions = np.full(len(terms), 1 / (len(group) + 1))
    if terms[0].linear_term:
        multiplier = compute_typical_multiplier(scorecard, terms[0])
        return float(abs(points[0]) * multiplier * math.sqrt(fractions[0]))
    return math.sqrt(max(fractions @ points**2 - (fractions @ points) ** 2, 0))
