"""Round a scorecard's coefficients to points that can be added by hand."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats, Indices

from ....rules.terms import Term

_PDO_CHOICES = 1, 2, 3, 4, 5, 10
"""The points to double the odds. The first whose rounding loss is tolerable is used."""
_BASE_TOLERANCE = 0.3
_TOLERANCE_PER_TERM = 0.1
_TOLERANCE_PER_OBSERVATION = 0.0003
"""The tolerable rounding loss, in nats, is the sum of these three parts."""
_STEP_MULTIPLES = 1, 2, 5, 10, 20, 50, 100, 200
_POINT_COST = 0.01
"""The relative rounding error that justifies one more point per step, at a PDO of 1."""


class UnroundedFit(NamedTuple):
    """Terms with their fitted coefficients.

    Attributes
    ----------
    terms : sequence of Term
    coefficients : ndarray of shape (intercept_count + term_count,)
    hessian : ndarray of shape (len(coefficients), len(coefficients))
    feature_scales : ndarray of shape (term_count,)
        The change in a linear term's feature to which its coefficient refers, or else 1.
    resolutions : ndarray of shape (term_count,)
        1 for a linear term in an integer feature, or else 0.
    sample_size : float
    target_offset, target_scale : float
        As in `EncodedTarget`.
    steps : ndarray of shape (term_count,) or None
        The steps that the terms must keep, if a multiplier is to be round for those.
    """

    terms: Sequence[Term]
    coefficients: Floats
    hessian: Floats
    feature_scales: Floats
    resolutions: Floats
    sample_size: float
    target_offset: float = 0.0
    target_scale: float = 1.0
    steps: Floats | None = None

    @property
    def intercept_count(self) -> int:
        """The number of coefficients before those of the terms."""
        return len(self.coefficients) - len(self.terms)

    def absorb_offset(self) -> UnroundedFit:
        """Return the fit with `target_offset` added to its single intercept."""
        coefficients = self.coefficients.copy()
        coefficients[0] += self.target_offset / self.target_scale
        return self._replace(coefficients=coefficients, target_offset=0.0)


class RoundedFit(NamedTuple):
    """The terms with nonzero rounded points, the intercepts, and the points to double the odds."""

    terms: tuple[Term, ...]
    intercept: tuple[float, ...]
    pdo: float
    column_points: Floats
    """The rounded points per unit of each column of the design matrix, intercepts included."""


def round_to_multiple(value: float, step: float) -> float:
    """Return the multiple of the decimal `step` nearest to `value`, free of float artifacts."""
    return float(f"{round(value / step) * step:.15g}") + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def floor_to_power_of_ten(value: float) -> float:
    """Return the greatest power of ten that is at most `value`."""
    return float(f"1e{math.floor(math.log10(max(value, 1e-300)))}")


def round_to_integers(fit: UnroundedFit) -> RoundedFit:
    """Return the log odds of `fit` as small integer points."""
    intercept_count = fit.intercept_count
    tolerance = _BASE_TOLERANCE + _TOLERANCE_PER_TERM * len(fit.terms)
    tolerance += _TOLERANCE_PER_OBSERVATION * fit.sample_size

    def choose_precision(index: int, value: float) -> float:
        # A single intercept is not added by hand: it only shifts the table of probabilities.
        return 0.1 if index == 0 and intercept_count == 1 else 1.0

    for pdo in _PDO_CHOICES:
        points_scale = pdo / math.log(2)
        steps = _choose_linear_steps(fit, pdo)
        scales = np.append(np.ones(intercept_count), steps / fit.feature_scales) * points_scale
        points = _round_to_precisions(fit, scales, choose_precision)
        errors = points / scales - fit.coefficients
        if errors @ fit.hessian @ errors / 2 <= tolerance:
            break
    if intercept_count > 1:
        points[:intercept_count] -= points[:intercept_count].min()
    terms = assign_points(fit.terms, points[intercept_count:], steps)
    intercept = tuple(points[:intercept_count].tolist())
    return RoundedFit(terms, intercept, float(pdo), points * (points_scale / scales))


def round_to_significant_digits(fit: UnroundedFit) -> RoundedFit:
    """Return `fit` in the target's unit, with the digits that its standard errors justify.

    A term has from one to three significant digits. The intercept is rounded last, finely enough
    to keep the mean prediction within 0.5% of the mean target, unless that is near 0.
    """
    powers = [1.0 if 0.5 < s < 50 else floor_to_power_of_ten(s) for s in fit.feature_scales]
    steps = np.maximum(powers, fit.resolutions)
    scales = np.append(1, steps / fit.feature_scales) * fit.target_scale
    margins = 2 * scales / np.sqrt(fit.hessian.diagonal())  # Two standard errors.
    intercept_precision = margins[0]
    if abs(fit.target_offset) > margins[0] / 10:  # A mean of 0 would need endless digits.
        intercept_precision = min(intercept_precision, abs(fit.target_offset) / 100)

    def choose_precision(index: int, value: float) -> float:
        if index == 0:
            return floor_to_power_of_ten(intercept_precision)
        return floor_to_power_of_ten(np.clip(margins[index], abs(value) / 100, abs(value)))

    points = _round_to_precisions(fit.absorb_offset(), scales, choose_precision)
    terms = assign_points(fit.terms, points[1:], steps)
    return RoundedFit(terms, (float(points[0]),), 1.0, points * (fit.target_scale / scales))


def _round_to_precisions(
    fit: UnroundedFit, scales: Floats, choose_precision: Callable[[int, float], float]
) -> Floats:
    """Return `round_sequentially` to ``choose_precision(index, value)``, the intercepts last."""

    def round_value(index: int, value: float, points: Floats) -> float:
        return round_to_multiple(value, choose_precision(index, value))

    order = np.roll(np.arange(len(fit.coefficients)), -fit.intercept_count)
    return round_sequentially(fit, scales, round_value, order)


def round_sequentially(
    fit: UnroundedFit,
    scales: Floats,
    round_value: Callable[[int, float, Floats], float],
    order: Indices,
) -> Floats:
    """Return ``fit.coefficients * scales``, each rounded by ``round_value(index, value, points)``.

    After each one is rounded, the remaining ones are refitted to compensate for its error, as in
    Babai's nearest-plane algorithm. No term changes its sign. They are rounded in `order`, and
    `points` has the results so far. Each array has the shape (column_count,).
    """
    coefficients = fit.coefficients.copy()
    points = np.zeros(len(coefficients))
    # Column i of this factor is the optimal response of the later coefficients to a change in i.
    factor = np.linalg.cholesky(np.linalg.inv(fit.hessian[order][:, order]))
    for position, index in enumerate(order.tolist()):
        value = coefficients[index] * scales[index]
        has_changed_sign = coefficients[index] * np.sign(fit.coefficients[index]) <= 0
        if index >= fit.intercept_count and has_changed_sign:
            value = 0.0
        points[index] = round_value(index, value, points)
        error = points[index] / scales[index] - coefficients[index]
        coefficients[order] += factor[:, position] * (error / factor[position, position])
    return points


def _choose_linear_steps(fit: UnroundedFit, pdo: int) -> Floats:
    """Return the step of each term at `pdo`. The terms of a rule share it. A constant has 1."""
    slopes = abs(fit.coefficients[fit.intercept_count :]) / fit.feature_scales * pdo / math.log(2)
    indices_by_rule = defaultdict(list)
    for index, term in enumerate(fit.terms):
        if term.linear_term:
            indices_by_rule[term.conditions, term.linear_term].append(index)
    steps = np.ones(len(fit.terms))
    for (_, linear_term), indices in indices_by_rule.items():
        width = linear_term.high - linear_term.low
        steps[indices] = _choose_step(slopes[indices], width, fit.resolutions[indices[0]], pdo)
    return steps


def _choose_step(slopes: Floats, width: float, resolution: float, pdo: int) -> float:
    """Return a round step, within a range's `width`, for which `slopes` are near small integers.

    `slopes` has the points per unit for each output of one rule.
    """
    max_slope = max(slopes.max(), 1e-300)
    min_step = max(floor_to_power_of_ten(min(1 / max_slope, width)), resolution)
    choices = np.array([float(f"{min_step * multiple:.3g}") for multiple in _STEP_MULTIPLES])
    choices = choices[choices <= max(width, min_step)]
    max_points = np.maximum(max_slope * choices, 1e-100)
    points = np.outer(max_points, slopes / max_slope)
    relative_errors = np.sqrt(np.square(points.round() - points).sum(axis=1)) / max_points
    return float(choices[(relative_errors + _POINT_COST * max_points / pdo).argmin()])


def assign_points(terms: Sequence[Term], points: Floats, steps: Floats) -> tuple[Term, ...]:
    """Return `terms` with these `points` and linear `steps`, without those that have 0 points."""
    rounded_terms = []
    for term, term_points, step in zip(terms, points.tolist(), steps.tolist(), strict=True):
        if term_points:
            linear_term = replace(term.linear_term, step=step) if term.linear_term else None
            rounded_terms.append(replace(term, points=term_points, linear_term=linear_term))
    return tuple(rounded_terms)
