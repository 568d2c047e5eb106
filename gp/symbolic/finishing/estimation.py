"""Estimate the level of the noise, and the standard errors of a final formula's constants."""

import math
from dataclasses import replace
from itertools import repeat

import numpy as np

from evolvent.ga.genomes import Floats, Indices

from ...program import Program
from ..formula.symbols import CONSTANT_OP, evaluate
from ..formula.uncertainty import ConstantEstimate, NoiseModel
from ..search.hyperparameters import HYPERPARAMETERS
from ..search.linearization import EXACT_FIT_ERROR, LinearizedFit, find_nearest_round_values
from ..search.losses import Mask
from ..search.noise import NoiseProfile, compute_precisions, find_min_crossover, weight_by_scales
from ..search.regression_data import RegressionData

_COLLINEARITY_TOLERANCE = 1e-7


class UncertaintyEstimator:
    """Estimates the uncertainty of formulas that were fitted to `data`.

    Parameters
    ----------
    data : RegressionData
        The rows, with the user's weights only.
    noise : NoiseProfile
        With a magnitude for each row of `data`.
    is_inlier : ndarray of shape (n_rows,)
    sigmas : ndarray of shape (n_rows,), optional
        The known standard deviations of the targets, which replace `noise`.
    """

    def __init__(
        self, data: RegressionData, noise: NoiseProfile, is_inlier: Mask, sigmas: Floats | None
    ) -> None:
        scales = noise.scales if sigmas is None else sigmas
        self._has_known_errors = sigmas is not None
        self._crossover = noise.crossover
        self._is_proportional = noise.crossover <= find_min_crossover(data.y)
        self._rows = weight_by_scales(data, scales, is_inlier).subsample(
            HYPERPARAMETERS.max_refit_rows
        )
        precisions = compute_precisions(scales)
        mean_precision = np.average(precisions, weights=data.weights * is_inlier * (precisions > 0))
        # The RMS of ``residuals / scales`` is this times the square root of a fit's error.
        self._residual_scale = float(self._rows.y_std / scales.min() * np.sqrt(mean_precision))

    def estimate(self, program: Program) -> tuple[NoiseModel, tuple[ConstantEstimate, ...]]:
        """Return the noise around `program`, and an estimate of each constant, in prefix order."""
        rows = self._rows
        constant_nodes = np.flatnonzero(program.nodes["op"] == CONSTANT_OP).tolist()
        is_exact = rows.compute_error(evaluate(program, rows.X)) < EXACT_FIT_ERROR
        if is_exact and not self._has_known_errors:
            noise = NoiseModel("none")
            estimates: dict[int, ConstantEstimate] = {}
        else:
            with np.errstate(all="ignore"):
                noise, estimates = self._estimate_constants(program)
        units = rows.units.format_constant_units(program) if rows.units else repeat(None)
        return noise, tuple(
            estimates.get(node, ConstantEstimate())._replace(unit=unit)
            for node, unit in zip(constant_nodes, units, strict=False)
        )

    def _estimate_constants(
        self, program: Program
    ) -> tuple[NoiseModel, dict[int, ConstantEstimate]]:
        """Return the noise, and the estimate and standard error of each fitted node."""
        rows = self._rows
        fit = _linearize_identifiable(program, rows)
        covariance = fit.compute_covariance()
        step = covariance @ (fit.jacobian.T @ fit.residuals)  # Gauss-Newton, to undo the rounding.
        error = float(np.square(fit.residuals - fit.jacobian @ step).sum())
        sample_size = rows.effective_sample_size
        unbiased_error = error * sample_size / max(sample_size - len(step), 1)
        noise_error = self._residual_scale**-2 if self._has_known_errors else unbiased_error
        values = fit.constants + step / fit.jacobian_norms
        errors = np.sqrt(covariance.diagonal() * noise_error / sample_size) / fit.jacobian_norms
        estimates = {
            node: ConstantEstimate(value, error)
            for node, value, error in zip(
                fit.free_nodes.tolist(), values.tolist(), errors.tolist(), strict=True
            )
            if math.isfinite(value + error)
        }
        return self._make_noise_model(self._residual_scale * math.sqrt(unbiased_error)), estimates

    def _make_noise_model(self, std: float) -> NoiseModel:
        """Return the model in which the residuals divided by their scales have this `std`."""
        if self._has_known_errors:
            return NoiseModel("known", reduced_chi_square=std * std)
        if self._crossover == math.inf:
            return NoiseModel("additive", additive=std)
        if self._is_proportional:
            return NoiseModel("proportional", proportional=std / self._crossover)
        return NoiseModel("mixed", std, std / self._crossover)


def _linearize_identifiable(program: Program, data: RegressionData) -> LinearizedFit:
    """Return the linearization of `program` in constants that the rows can tell apart.

    Of redundant constants, as in ``2.7/(1 + 0.4*x)``, the round ones are fixed.
    """
    fit = LinearizedFit.from_data(program, data, freeze_round_constants=False)
    is_round = find_nearest_round_values(fit.constants) == fit.constants
    indices = _select_independent_columns(fit.jacobian, np.argsort(is_round, kind="stable"))
    return replace(
        fit,
        free_nodes=fit.free_nodes[indices],
        jacobian=fit.jacobian[:, indices],
        jacobian_norms=fit.jacobian_norms[indices],
    )


def _select_independent_columns(matrix: Floats, order: Indices) -> list[int]:
    """Return the unit columns of `matrix` that do not depend on those before them in `order`."""
    indices = []
    basis = np.zeros((len(matrix), 0))
    for index in order.tolist():
        remainder = matrix[:, index] - basis @ (matrix[:, index] @ basis)
        norm = np.linalg.norm(remainder)
        if norm > _COLLINEARITY_TOLERANCE:
            indices.append(index)
            basis = np.column_stack([basis, remainder / norm])
    return indices
