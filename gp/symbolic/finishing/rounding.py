"""Remove the redundant constants of a fitted formula, and round the rest."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evolvent.ga.genomes import Floats

from ...program import Program
from ..formula.closed_forms import find_closed_form
from ..formula.printing import count_printed_digits
from ..formula.simplify import Simplifier
from ..formula.symbols import evaluate
from ..search.hyperparameters import HYPERPARAMETERS
from ..search.linearization import FLOAT64_ERROR, LinearizedFit, find_exponent_nodes

NEGLIGIBLE_ERROR = 1e-8
"""An error this small may double in exchange for a simpler formula."""
MAX_COINCIDENCE_PROBABILITY = 0.02
"""About this fraction of arbitrary constants is mistaken for a closed form such as 2*pi."""


@dataclass(frozen=True)
class ConstantRounder:
    """Simplifies the constants of fitted formulas.

    Attributes
    ----------
    simplifier : Simplifier
    penalty_per_nat : float
        The relative increase in the error that is equivalent to one nat.
    """

    simplifier: Simplifier
    penalty_per_nat: float

    def snap_constants(self, fit: LinearizedFit) -> LinearizedFit:
        """Return `fit` with constants removed, tied or made round, where the error allows it."""
        if not fit.is_tunable:
            return fit
        tolerance = self._compute_tolerance(fit)
        for constants in fit.propose_snapped_constants(tolerance):
            program = self.simplifier(fit.replace_constants(constants))
            trial = LinearizedFit.from_data(program, fit.data)
            if _measure_complexity(trial) < _measure_complexity(fit):
                trial = trial.refit()
                if trial.error <= fit.error + tolerance:
                    return self.snap_constants(trial)
        return fit

    def round_constants(self, fit: LinearizedFit) -> Program:
        """Return the program of `fit`, with no more digits than the data supports."""
        max_error = fit.error + self._compute_tolerance(fit) / 2
        rounded = _round_by_trial(self._round_free_constants(fit, max_error), fit, max_error)
        if not fit.is_close:
            return rounded
        # Constants that are now equal can be factored out, and a third can become a division.
        simplified = self.simplifier.simplify_with_divisors(rounded)
        return min(rounded, simplified, key=_measure_printed_length)

    def _compute_tolerance(self, fit: LinearizedFit) -> float:
        """Return the increase in the error that is accepted for one simplification."""
        fraction = min(HYPERPARAMETERS.snap_tolerance * self.penalty_per_nat, 0.3)
        return fraction * fit.error + min(fit.error, NEGLIGIBLE_ERROR) + FLOAT64_ERROR

    def _round_free_constants(self, fit: LinearizedFit, max_error: float) -> Program:
        if not fit.is_tunable:
            return fit.program
        tolerance = min(self._compute_tolerance(fit), 0.01 * fit.error + FLOAT64_ERROR)
        for fraction in 0.4, 0.02, 1e-4, 1e-8:  # The linearization may underestimate the error.
            constants = _round_sequentially(fit, fraction * tolerance / len(fit.free_nodes))
            program = fit.replace_constants(constants)
            if fit.data.compute_error(evaluate(program, fit.data.X)) <= max_error:
                return program
        return fit.program


def _round_by_trial(program: Program, fit: LinearizedFit, max_error: float) -> Program:
    """Round the constants that are still long, as happens where a derivative is 0 or undefined."""
    nodes = program.nodes.copy()
    trial = replace(program, nodes=nodes)
    for node, value in enumerate(nodes["value"].tolist()):
        if count_printed_digits(value) <= 13:
            continue
        for digit_count in range(2, 18):
            nodes["value"][node] = float(f"{value:.{digit_count}g}")
            if fit.data.compute_error(evaluate(trial, fit.data.X)) <= max_error:
                break
    return trial


def _round_sequentially(fit: LinearizedFit, max_error_increase: float) -> Floats:
    """Return the free constants rounded one at a time, while the unrounded ones compensate.

    Each may add `max_error_increase` to the error. The constant that needs the fewest digits is
    rounded first, so that compensation does not move it away from a round value.
    """
    constants = fit.constants
    norms = fit.jacobian_norms
    covariance = fit.compute_covariance()
    # In a poor fit, no constant is a true parameter.
    round_constant = _round_to_closed_form if fit.is_close else _round_to_min_digits
    remaining = list(range(len(constants)))
    while remaining:
        variances = np.maximum(covariance.diagonal(), 1)
        tolerances = np.sqrt(max_error_increase * variances) / norms
        tolerances = np.minimum(tolerances, 0.05 * np.abs(constants))
        rounded = {i: round_constant(constants[i], tolerances[i]) for i in remaining}
        index = min(remaining, key=lambda i: count_printed_digits(rounded[i]))

        # Condition the other constants on the rounded one, as in a multivariate normal.
        direction = covariance[index] / variances[index]
        constants += direction * (rounded[index] - constants[index]) * norms[index] / norms
        covariance -= np.outer(covariance[index], direction)
        covariance[index] = 0
        covariance[:, index] = 0
        constants[index] = rounded[index]
        remaining.remove(index)
    return constants


def _round_to_closed_form(value: float, tolerance: float) -> float:
    """Return a closed form within `tolerance` that is unlikely to be chance, or else a decimal."""
    decimal = _round_to_min_digits(value, tolerance)
    form = find_closed_form(value, tolerance)
    if form is None or count_printed_digits(decimal) <= 2:
        return decimal
    is_chance = form.complexity * tolerance > MAX_COINCIDENCE_PROBABILITY * abs(value)
    return decimal if is_chance else math.copysign(form.value, value)


def _round_to_min_digits(value: float, tolerance: float) -> float:
    for digit_count in range(1, 17):
        rounded = float(f"{value:.{digit_count}g}")
        if abs(rounded - value) <= tolerance:
            return rounded
    return value


def _measure_complexity(fit: LinearizedFit) -> tuple[int, int, int]:
    """Return the numbers of nodes, of free constants, and of fractional exponents."""
    exponents = fit.program.nodes["value"][find_exponent_nodes(fit.program)]
    return len(fit.program), len(fit.free_nodes), int(np.count_nonzero(exponents % 1))


def _measure_printed_length(program: Program) -> int:
    return len(program) + sum(map(count_printed_digits, program.nodes["value"].tolist()))
