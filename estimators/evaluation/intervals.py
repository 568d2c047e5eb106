"""Intervals for each rule's rate and points, which allow for the search having selected the rule.

A search keeps the rules that look best on its rows, so their figures there are optimistic. The
folds of a cross-validation measure by how many standard errors, and each interval is extended by
that many on the side of no effect.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats

from ..metrics.sample import WeightedSample
from ..model import Model

_Z_95 = 1.96
_PRIOR_OPTIMISM = 1.0
"""The optimism that is assumed before any fold is seen, with a standard deviation of 1."""
_MAX_STANDARDIZED_GAP = 8.0
"""A held-out outlier must not decide the optimism of every rule."""
_RIDGE = 1e-9
_MAX_VARIANCE_INFLATION = 1e6
"""Beyond this, a rule is a linear combination of the others, and its points are undetermined."""


class _Estimates(NamedTuple):
    """One statistic of each rule. Each array has the shape (rule_count,), with NaN if unknown."""

    values: Floats
    errors: Floats
    #: The bias in standard errors for each unit of optimism. It has the sign of the rule's effect.
    bias_factors: Floats
    weights: Floats  #: The total weight of the rows that the value depends on.


class Optimism(NamedTuple):
    """The sums that regress a fold's gaps on its rules' bias factors. The slope is the optimism.

    A gap is the training value less the held-out one, in standard errors of training. It has the
    precision ``held-out weight / training weight``.
    """

    weighted_gap_sum: float = 0.0
    precision: float = 0.0


class FoldOptimism(NamedTuple):
    """The optimism of the rates and of the points in one fold."""

    rates: Optimism
    points: Optimism


class _PointsProblem(NamedTuple):
    """The loss of a table around a model's points. Column 0 of `design` is the intercept's."""

    points: Floats  #: Of shape (rule_count,).
    design: Floats  #: The derivative of each row's raw prediction, (row_count, rule_count + 1).
    gradient: Floats  #: That of the loss by each row's raw prediction, of shape (row_count,).
    hessian: Floats  #: Its second derivative, of shape (row_count,).


def measure_optimism(model: Model, train: Dataset, test: Dataset) -> FoldOptimism:
    """Return how far the rules of `model`, fitted to `train`, fall short on `test`."""
    rates = _estimate_rates(model, train)
    test_rates = _estimate_rates(model, test)
    with np.errstate(invalid="ignore", divide="ignore"):
        precisions = test_rates.weights / rates.weights
    rate_optimism = _compare_estimates(rates, test_rates.values, precisions)
    problem = _make_points_problem(model, train)
    test_problem = _make_points_problem(model, test)
    if problem is None or test_problem is None:
        return FoldOptimism(rate_optimism, Optimism())
    covariance = _invert_hessian(problem)
    points = _estimate_points(problem, covariance, train)
    # A test set is too small for a Hessian of its own, so it has that of training, rescaled.
    hessian_ratio = test_problem.hessian.sum() / problem.hessian.sum()
    test_points = _take_newton_step(test_problem, covariance / hessian_ratio)
    precision = test.weights.sum() / train.weights.sum()
    precisions = np.full(len(test_points), precision)
    return FoldOptimism(rate_optimism, _compare_estimates(points, test_points, precisions))


def compute_intervals(
    model: Model, data: Dataset, folds: Sequence[FoldOptimism] = ()
) -> pd.DataFrame | None:
    """Return 95% intervals for each rule of `model`, by its number, or None if it has no rules.

    With `folds`, `data` is the training table. Without them it is a test table, which needs no
    correction and gives intervals only for the rates.
    """
    rates = _estimate_rates(model, data)
    if not len(rates.values):
        return None
    z_low, z_high = _choose_z_scores(rates, [fold.rates for fold in folds])
    if data.is_regression:
        lows = rates.values - z_low * rates.errors
        highs = rates.values + z_high * rates.errors
    else:
        lows = _compute_wilson_bound(rates, -z_low)
        highs = _compute_wilson_bound(rates, z_high)
    columns = {"rows": rates.weights, "rate": rates.values, "rate_low": lows, "rate_high": highs}
    if folds and (problem := _make_points_problem(model, data)):
        points = _estimate_points(problem, _invert_hessian(problem), data)
        z_low, z_high = _choose_z_scores(points, [fold.points for fold in folds])
        columns["points"] = problem.points
        columns["points_low"] = points.values - z_low * points.errors
        columns["points_high"] = points.values + z_high * points.errors
    return pd.DataFrame(columns, pd.RangeIndex(1, len(lows) + 1, name="rule"))


def _estimate_rates(model: Model, data: Dataset) -> _Estimates:
    """Return each rule's rate on `data`, or its mean target, as `compute_drift` defines them."""
    sample = WeightedSample.from_dataset(data)
    records = []
    for rule in model.iterate_rule_coverage(data.table):
        if not rule.is_covered.any():
            records.append((math.nan, math.nan, 0.0, 0.0))
            continue
        outcomes = data.y if rule.class_index is None else data.y == rule.class_index
        covered = sample.take_rows(np.flatnonzero(rule.is_covered))
        rate = covered.compute_mean(outcomes[rule.is_covered])
        overall_rate = sample.compute_mean(outcomes)
        if rule.class_index is None:  # A few rows may be alike by chance.
            overall_variance = sample.compute_mean((outcomes - overall_rate) ** 2)
            min_error = math.sqrt(overall_variance) / covered.size
        else:
            smoothed_rate = _smooth_rate(rate, covered.size)
            min_error = math.sqrt(smoothed_rate * (1 - smoothed_rate) / covered.size)
        error = max(covered.compute_standard_error(outcomes[rule.is_covered]), min_error)
        # The expected maximum of k independent z-scores grows as sqrt(log(k)), and the table holds
        # k disjoint sets of rows of this rule's size.
        set_count = max(sample.size / covered.size, 1)
        bias_factor = np.sign(rate - overall_rate) * math.sqrt(math.log(set_count))
        records.append((rate, error, bias_factor, covered.weights.sum()))
    return _Estimates(*np.array(records, float).reshape(-1, 4).T)


def _smooth_rate(rate: float, size: float) -> float:
    """Return `rate` of `size` observations with one more of each outcome, so that it is not 0."""
    return (rate * size + 1) / (size + 2)


def _compute_wilson_bound(rates: _Estimates, z: Floats) -> Floats:
    """Return the end of Wilson's score interval that is `z` standard errors from each rate."""
    variances = rates.values * (1 - rates.values)
    # At a rate of 0 or 1, the error is about the inverse of the sample size.
    sizes = np.where(variances > 1e-12, variances / rates.errors**2, 1 / rates.errors)
    center = rates.values + z**2 / (2 * sizes)
    margin = z * np.sqrt(variances.clip(0) / sizes + (z / (2 * sizes)) ** 2)
    return np.asarray(((center + margin) / (1 + z**2 / sizes)).clip(0, 1))


def _make_points_problem(model: Model, data: Dataset) -> _PointsProblem | None:
    predictor = model.compute_linear_predictor(data.table)
    if predictor is None or (data.is_survival and not data.y.any()):
        return None
    target = model.loss.encode_target(data)
    raw_prediction = (predictor.raw_prediction - target.offset) / target.scale
    derivatives = model.loss.compute_gradient_hessian(
        target, raw_prediction[np.newaxis].astype(np.float32)
    )
    rules = zip(
        model.compute_rule_terms(data.table), model.iterate_rule_coverage(data.table), strict=True
    )
    features = [term.multipliers * coverage.is_covered for term, coverage in rules]
    design = np.column_stack([np.ones(len(data)), *features]) * predictor.link_scale
    gradient = derivatives.gradient[0].astype(float) / target.scale
    hessian = derivatives.hessian[0].astype(float) / target.scale / target.scale
    return _PointsProblem(predictor.points, design, gradient, hessian)


def _invert_hessian(problem: _PointsProblem) -> Floats:
    """Return the covariance of the intercept and the points, with NaN for undetermined ones."""
    information = problem.design.T @ (problem.design * problem.hessian[:, np.newaxis])
    norms = np.sqrt(information.diagonal())
    norms[norms == 0] = 1
    scales = np.outer(norms, norms)
    inverse = np.linalg.inv(information / scales + _RIDGE * np.eye(len(norms)))
    inverse[inverse.diagonal() > _MAX_VARIANCE_INFLATION] = np.nan
    return np.asarray(inverse / scales)


def _take_newton_step(problem: _PointsProblem, covariance: Floats) -> Floats:
    """Return about the points that minimize the loss with no prior and no rounding."""
    return np.asarray(problem.points - covariance[1:] @ (problem.gradient @ problem.design))


def _estimate_points(problem: _PointsProblem, covariance: Floats, data: Dataset) -> _Estimates:
    """Return the points, with the larger of the model's and the sandwich standard error."""
    sample = WeightedSample.from_dataset(data)
    unit_gradient = problem.gradient / data.weights * data.weights.sum()
    robust_errors = [
        sample.compute_standard_error(problem.design @ row * unit_gradient)
        for row in covariance[1:]
    ]
    errors = np.maximum(np.sqrt(covariance.diagonal()[1:]), robust_errors)
    weights = np.full(len(errors), data.weights.sum())
    values = _take_newton_step(problem, covariance)
    return _Estimates(values, errors, np.sign(problem.points), weights)


def _compare_estimates(training: _Estimates, test_values: Floats, precisions: Floats) -> Optimism:
    with np.errstate(invalid="ignore", divide="ignore"):
        gaps = (training.values - test_values) / training.errors
    is_known = np.isfinite(gaps)
    gaps = gaps[is_known].clip(-_MAX_STANDARDIZED_GAP, _MAX_STANDARDIZED_GAP)
    factors = training.bias_factors[is_known]
    weighted_factors = factors * precisions[is_known]
    return Optimism(float(weighted_factors @ gaps), float(weighted_factors @ factors))


def _choose_z_scores(estimates: _Estimates, folds: Sequence[Optimism]) -> tuple[Floats, Floats]:
    """Return the standard errors from each estimate down to its lower end, and up to its upper."""
    factors = estimates.bias_factors
    extended_z = np.full(len(factors), _Z_95)
    if folds:
        precision = 1 + sum(fold.precision for fold in folds)
        optimism = (_PRIOR_OPTIMISM + sum(fold.weighted_gap_sum for fold in folds)) / precision
        extended_z = max(optimism, 0) * abs(factors) + _Z_95 * np.sqrt(1 + factors**2 / precision)
    return (
        np.where(factors > 0, extended_z, _Z_95),
        np.where(factors < 0, extended_z, _Z_95),
    )
