"""Points for the missing values of features that had hardly any in training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn, Column, Floats

from .models import Scorecard
from .rules.conditions import CategoricalCondition
from .rules.terms import Term

_MIN_MISSING_OBSERVATIONS = 8
"""With fewer, the search could not give missing values a rule of their own."""
_SAMPLE_SIZE = 4096
_MAX_ITERATIONS = 10
_POINT_TOLERANCE = 0.1
_MIN_PROBABILITY = 1e-12


def attach_missing_points(front: Sequence[Scorecard], data: Dataset) -> list[Scorecard]:
    """Return each scorecard of `front` with the points that make a missing value average.

    They are for each feature that has too few missing values in `data` to support a rule. If all
    of those were missing, the mean prediction over the training rows would stay the same.
    """
    names = {name for scorecard in front for name in scorecard.columns}
    unsupported = {name for name in names if _count_missing(data, name) < _MIN_MISSING_OBSERVATIONS}
    sample = data.subsample(_SAMPLE_SIZE)
    return [
        replace(scorecard, missing_points=_fit_missing_points(scorecard, unsupported, sample))
        for scorecard in front
    ]


def _fit_missing_points(
    scorecard: Scorecard, unsupported: set[str], sample: Dataset
) -> tuple[Term, ...]:
    has_rule = {c.column for c in scorecard.iterate_conditions() if c.missing}
    names = [name for name in scorecard.columns if name in unsupported - has_rule]
    if not names:
        return ()
    row_count = len(sample)
    blanked = dict(sample.columns) | {name: _make_missing(sample.columns[name]) for name in names}
    totals = np.full((len(scorecard.intercept), row_count), scorecard.start)
    lost_points = np.zeros((len(names), *totals.shape))
    for term in scorecard.terms:
        term_points = term.points * term.compute_multipliers(sample.columns, row_count)
        totals[term.output_index] += term_points
        if indices := [names.index(name) for name in term.columns if name in names]:
            term_points -= term.points * term.compute_multipliers(blanked, row_count)
            for index in indices:
                lost_points[index, term.output_index] += term_points / len(indices)
    fractions = sample.weights / sample.weights.sum()
    points = lost_points @ fractions
    deviations = lost_points - points[..., np.newaxis]
    deviations /= abs(deviations).max() or 1  # Only ratios matter, and squares could overflow.
    variances = (deviations**2 @ fractions).sum(axis=1)
    if variances.any():
        imputed_totals = totals.T - lost_points.sum(axis=0).T + points.sum(axis=0)
        shift = _find_calibrating_shift(scorecard, totals.T, imputed_totals, fractions)
        points += np.outer(variances / variances.sum(), shift)
    return tuple(
        Term((CategoricalCondition(name, missing=True),), value, output_index=output_index)
        for name, values in zip(names, _round_points(points, scorecard).tolist(), strict=True)
        for output_index, value in enumerate(values)
        if value
    )


def _find_calibrating_shift(
    scorecard: Scorecard, totals: Floats, imputed_totals: Floats, fractions: Floats
) -> Floats:
    """Return the points (output_count,) that give both totals the same mean prediction.

    The mean total understates the mean of a product, or of a rare class's probability.
    """
    shift = np.zeros(totals.shape[1])
    if scorecard.is_multiplicative:
        return np.asarray(np.log(fractions @ np.exp(totals) / (fractions @ np.exp(imputed_totals))))
    if len(scorecard.classes) < 2:
        return shift
    expected = fractions @ scorecard.points_to_probabilities(totals) + _MIN_PROBABILITY
    for _ in range(_MAX_ITERATIONS):
        actual = fractions @ scorecard.points_to_probabilities(imputed_totals + shift)
        step = scorecard.pdo * np.log2(expected / (actual + _MIN_PROBABILITY))
        if len(shift) == 1:
            step = np.diff(step) if scorecard.positive else -np.diff(step)
        shift += step
        if abs(step).max() < _POINT_TOLERANCE:
            break
    return shift


def _count_missing(data: Dataset, name: str) -> float:
    if not data.schema[name].has_missing:
        return 0.0
    is_missing = CategoricalCondition(name, missing=True).evaluate(data.columns[name])
    return float(data.weights @ is_missing) / data.observation_weight


def _make_missing(column: Column) -> Column:
    if isinstance(column, CategoricalColumn):
        return CategoricalColumn(np.full(len(column.codes), -1, np.int8), column.values)
    return np.full(len(column), np.nan)


def _round_points(points: Floats, scorecard: Scorecard) -> Floats:
    """Round `points` (feature_count, output_count) like the scorecard's own, keeping their sum."""
    if scorecard.has_integer_points:
        return np.diff(points.cumsum(axis=0).round(), axis=0, prepend=0)
    if scorecard.is_multiplicative:
        return np.log([[float(f"{np.exp(value):.2g}")] for value in points.flat])
    return np.reshape([float(f"{value:.2g}") for value in points.flat], points.shape)
