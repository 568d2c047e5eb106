"""Round the coefficients under a log link, so that each printed line has a round multiplier."""

import math
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats

from ....rules.condition_groups import find_enclosing_terms
from .rounding import (
    RoundedFit,
    UnroundedFit,
    assign_points,
    floor_to_power_of_ten,
    round_sequentially,
    round_to_multiple,
)

_MIN_RELATIVE_PRECISION = 0.02
"""This keeps a multiplier to three significant digits, as in 1.27, 0.83 and 2.65."""
_MAX_RELATIVE_PRECISION = 0.2
_MIN_STEP_EFFECT = 0.15
"""A linear term's step changes the log rate by at least this, so that rounding costs little."""
_BASE_RATE_DIGITS = 3
_MAX_LOG_MULTIPLIER = 200


def round_to_multipliers(fit: UnroundedFit) -> RoundedFit:
    """Return `fit` as points that are the logarithms of a round base rate and round multipliers.

    A line of an ELSE IF chain prints the product over the terms that enclose it, so it is that
    product which is round. The precision is as coarse as the term's standard error allows.
    """
    steps = fit.steps
    if steps is None:
        steps = np.array([_choose_step(fit, index) for index in range(len(fit.terms))])
    scales = np.append(1, steps / fit.feature_scales)
    margins = 2 * scales / np.sqrt(fit.hessian.diagonal())  # Two standard errors.
    enclosing = find_enclosing_terms(fit.terms)

    def round_value(index: int, value: float, points: Floats) -> float:
        if index == 0:
            return math.log(float(f"{math.exp(value):.{_BASE_RATE_DIGITS}g}"))
        inherited = float(points[1:][enclosing[index - 1]].sum())
        linear_term = fit.terms[index - 1].linear_term
        sign = -1 if linear_term and linear_term.is_downward else 1
        precision = min(margins[index], abs(value) / 2, _MAX_RELATIVE_PRECISION)
        # A step with a small effect needs more digits, since its error is repeated.
        digit_factor = min(1, max(abs(value), 1e-7) / _MIN_STEP_EFFECT) if linear_term else 1
        precision = max(precision, _MIN_RELATIVE_PRECISION * digit_factor)
        increment = sign * _round_log_multiplier(sign * (inherited + value), precision) - inherited
        return increment if increment * value > 1e-12 else 0.0

    outermost_first = 1 + np.argsort(list(map(len, enclosing)), kind="stable")
    order = np.append(outermost_first, 0).astype(np.int64)
    points = round_sequentially(fit.absorb_offset(), scales, round_value, order)
    column_mask = np.append(True, points[1:] != 0)
    if not column_mask.all():  # Without a term, the others can form other chains.
        rounded = round_to_multipliers(_select_columns(fit, column_mask))
        column_points = np.zeros(len(points))
        column_points[column_mask] = rounded.column_points
        return rounded._replace(column_points=column_points)
    terms = assign_points(fit.terms, points[1:], steps)
    return RoundedFit(terms, (float(points[0]),), 1.0, points / scales)


def _round_log_multiplier(log_multiplier: float, relative_precision: float) -> float:
    """Round to a multiple of 1 or 5 times a power of ten, and return the logarithm."""
    multiplier = math.exp(np.clip(log_multiplier, -_MAX_LOG_MULTIPLIER, _MAX_LOG_MULTIPLIER))
    max_step = multiplier * relative_precision
    step = max(floor_to_power_of_ten(max_step), 5 * floor_to_power_of_ten(max_step / 5))
    return math.log(round_to_multiple(multiplier, step))


def _choose_step(fit: UnroundedFit, index: int) -> float:
    """Return the least round step that has `_MIN_STEP_EFFECT`, or 1 for a constant term."""
    linear_term = fit.terms[index].linear_term
    if linear_term is None:
        return 1.0
    slope = abs(fit.coefficients[1 + index]) / fit.feature_scales[index]
    width = linear_term.high - linear_term.low
    min_step = max(min(_MIN_STEP_EFFECT / max(slope, 1e-300), width / 2), fit.resolutions[index])
    power = floor_to_power_of_ten(min_step)
    steps = (float(f"{multiple * power:.3g}") for multiple in (1, 2, 5, 10))
    return next(step for step in steps if step >= min_step)


def _select_columns(fit: UnroundedFit, column_mask: NDArray[np.bool_]) -> UnroundedFit:
    """Return `fit` with only the columns in `column_mask`, refitted on its quadratic loss."""
    hessian = fit.hessian[column_mask][:, column_mask]
    term_mask = column_mask[1:]
    coefficients = np.linalg.solve(hessian, (fit.hessian @ fit.coefficients)[column_mask])
    has_same_sign = coefficients * fit.coefficients[column_mask] > 0
    coefficients[1:] *= has_same_sign[1:]  # A monotonic constraint may require the sign.
    return fit._replace(
        terms=list(compress(fit.terms, term_mask)),
        coefficients=coefficients,
        hessian=hessian,
        feature_scales=fit.feature_scales[term_mask],
        resolutions=fit.resolutions[term_mask],
        steps=None if fit.steps is None else fit.steps[term_mask],
    )
