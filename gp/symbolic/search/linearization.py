"""Fit a formula's constants in float64, and linearize its residuals around them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.optimize import leastsq

from evolvent.ga.genomes import Floats, Indices

from ...primitives import Primitive
from ...program import Program
from ..formula.symbols import CONSTANT_OP, evaluate, fold
from .hyperparameters import HYPERPARAMETERS
from .regression_data import RegressionData

EXACT_FIT_ERROR = 1e-19
"""A smaller error, as a fraction of the target's variance, counts as an exact fit."""
FLOAT64_ERROR = 1e-24
"""A smaller error, or difference between errors, is only float64 rounding."""
MAX_SNAP_PROPOSALS = 8
_SOLVER_OPTIONS = {"ftol": 1e-5, "xtol": 1e-14, "maxfev": 15}

type Vjp = Callable[[Any], list[Any]]
"""Maps a subtree's adjoint to the derivatives of the root by each constant in the subtree."""


def differentiate(program: Program, X: Floats) -> tuple[Any, list[Any]]:
    """Return the values of `program` and their derivatives, by reverse-mode differentiation.

    Parameters
    ----------
    program : Program
    X : ndarray of shape (n_rows, n_features)

    Returns
    -------
    values : ndarray of shape (n_rows,), or a scalar for a constant program
    derivatives : list of ndarray of shape (n_rows,)
        One for each constant, in prefix order.
    """

    def trace_constant(value: float) -> tuple[Any, Vjp | None]:
        return np.float64(value), lambda adjoint: [adjoint]

    def trace_variable(index: int) -> tuple[Any, Vjp | None]:
        return X[:, index], None

    def trace_call(
        primitive: Primitive, children: list[tuple[Any, Vjp | None]]
    ) -> tuple[Any, Vjp | None]:
        function: Any = primitive.function
        arguments = [values for values, _ in children]
        result = function(*arguments)
        child_vjps = [(index, vjp) for index, (_, vjp) in enumerate(children) if vjp]

        def backpropagate(adjoint: Any) -> list[Any]:
            derivatives = []
            for index, vjp in child_vjps:
                derivatives += vjp(function.compute_vjp(index, adjoint, arguments, result))
            return derivatives

        return result, backpropagate if child_vjps else None

    values, vjp = fold(program, trace_constant, trace_variable, trace_call)
    return values, vjp(np.ones(len(X))) if vjp else []


@dataclass(frozen=True)
class LinearizedFit:
    """A program, with a linear model of its weighted residuals in its free constants.

    Attributes
    ----------
    program : Program
    data : RegressionData
    error : float
        The mean squared error as a fraction of the target's variance.
    free_nodes : ndarray of shape (n_free,)
        The node indices of the constants that may change.
    residuals : ndarray of shape (n_rows,)
        Scaled so that their squares sum to `error`.
    jacobian : ndarray of shape (n_rows, n_free)
        With each column scaled to unit norm.
    jacobian_norms : ndarray of shape (n_free,)
        The norms of the columns before that scaling.
    """

    program: Program
    data: RegressionData
    error: float
    free_nodes: Indices
    residuals: Floats
    jacobian: Floats
    jacobian_norms: Floats

    @classmethod
    def from_data(
        cls, program: Program, data: RegressionData, freeze_round_constants: bool = True
    ) -> Self:
        """Return the linearization of `program` on `data`, at its current constants.

        With `freeze_round_constants`, a small integer or half-integer is not free. An exponent
        with such a value is never free, since a negative base requires an integer exponent.
        """
        constant_nodes = np.flatnonzero(program.nodes["op"] == CONSTANT_OP)
        constants = program.nodes["value"][constant_nodes]
        y_pred, derivatives = differentiate(program, data.X)
        row_scales = np.sqrt(data.weights) / data.y_std
        gradients = np.reshape(derivatives, (len(constants), len(row_scales))) * row_scales
        gradients[~np.isfinite(gradients)] = 0
        magnitudes = np.abs(gradients).max(axis=1)

        is_frozen = find_nearest_round_values(constants) == constants
        if is_frozen.any() and not freeze_round_constants:
            is_frozen &= np.isin(constant_nodes, find_exponent_nodes(program))
        is_free = ~is_frozen & (magnitudes > 0)

        jacobian = gradients[is_free].T / magnitudes[is_free]  # So that no norm overflows.
        norms = np.linalg.norm(jacobian, axis=0)
        return cls(
            program=program,
            data=data,
            error=data.compute_error(y_pred),
            free_nodes=constant_nodes[is_free],
            residuals=(data.y - y_pred) * row_scales,
            jacobian=jacobian / norms,
            jacobian_norms=magnitudes[is_free] * norms,
        )

    @property
    def is_exact(self) -> bool:
        """Whether the error is only floating-point rounding."""
        return self.error < EXACT_FIT_ERROR

    @property
    def is_close(self) -> bool:
        """Whether the error is small enough for the true function, observed with noise."""
        return self.error < HYPERPARAMETERS.close_fit_error

    @property
    def is_tunable(self) -> bool:
        """Whether the error is finite, and there are free constants, but no more than rows."""
        return 0 < len(self.free_nodes) <= len(self.residuals) and self.error < np.inf

    @property
    def constants(self) -> Floats:
        """A copy of the free constants, with shape (n_free,)."""
        return np.asarray(self.program.nodes["value"][self.free_nodes])

    def replace_constants(self, constants: Floats) -> Program:
        """Return the program with these free `constants`, of shape (n_free,)."""
        nodes = self.program.nodes.copy()
        nodes["value"][self.free_nodes] = constants
        return Program(nodes, self.program.grammar)

    def refit(self) -> LinearizedFit:
        """Return the least-squares fit of the free constants, by MINPACK's Levenberg-Marquardt."""
        if not self.is_tunable:
            return self
        data = self.data
        if self.error < FLOAT64_ERROR:
            return LinearizedFit.from_data(self.program, data)
        row_scales = np.sqrt(data.weights) / data.y_std
        constant_nodes = np.flatnonzero(self.program.nodes["op"] == CONSTANT_OP)
        free_indices = constant_nodes.searchsorted(self.free_nodes)

        def compute_residuals(constants: Floats) -> Floats:
            y_pred = evaluate(self.replace_constants(constants), data.X)
            residuals = (y_pred - data.y) * row_scales
            return residuals if np.isfinite(residuals).all() else np.full_like(residuals, 1e9)

        def compute_jacobian(constants: Floats) -> Floats:
            _, derivatives = differentiate(self.replace_constants(constants), data.X)
            jacobian = np.array(derivatives)[free_indices] * row_scales
            return np.asarray(np.where(np.isfinite(jacobian), jacobian, 0))

        constants, *_ = leastsq(
            compute_residuals,
            self.constants,
            Dfun=compute_jacobian,
            col_deriv=True,
            full_output=True,
            **_SOLVER_OPTIONS,
        )
        return LinearizedFit.from_data(self.replace_constants(constants), data)

    def estimate_leave_one_out_ratio(self) -> float:
        """Return the leave-one-out error divided by the training error, to first order.

        A pole or a steep term that depends on only a few rows gives those rows a high leverage.
        """
        if not (self.is_tunable and self.error):
            return 1.0
        leverages = ((self.jacobian @ self.compute_covariance(1e-10)) * self.jacobian).sum(axis=1)
        held_out_losses = np.square(self.residuals / (1 - leverages))
        # If a row alone determines a constant, its residual could be the target's entire range.
        data = self.data
        max_loss = np.ptp(np.sqrt(data.weights) * (data.y - data.y_mean) / data.y_std) ** 2
        losses = np.where(leverages < 0.9, held_out_losses, max_loss)
        return float(losses.sum() / self.error)

    def compute_covariance(self, regularization: float = 1e-14) -> Floats:
        """Return C, the inverse of ``JᵀJ + regularization * I``, with shape (n_free, n_free).

        Moving scaled constant j by d, and refitting the others, adds d² / C[j, j] to the error.
        """
        singular_values, axes = self._decomposition
        return np.asarray((axes.T / (singular_values**2 + regularization)) @ axes)

    @cached_property
    def _decomposition(self) -> tuple[Floats, Floats]:
        """The singular values of `jacobian`, and its right singular vectors."""
        _, singular_values, axes = np.linalg.svd(self.jacobian, full_matrices=False)
        return singular_values, axes

    def propose_snapped_constants(self, tolerance: float) -> Iterator[Floats]:
        """Yield the free constants with one set to a round value, or to another's magnitude.

        The other constants compensate. Proposals come in order of their predicted increase in the
        error, while that is below `tolerance`.
        """
        constants = self.constants
        norms = self.jacobian_norms
        identity = np.eye(len(constants))
        first, second = np.triu_indices(len(constants), 1)
        signs = np.sign(constants[first]) * np.sign(constants[second])
        ties = identity[first] - signs[:, None] * identity[second]

        # Proposal i imposes the linear constraint ``constraints[i] @ constants == targets[i]``.
        constraints = np.vstack([identity, ties])
        targets = np.append(find_nearest_round_values(constants), np.zeros(len(ties)))
        violations = targets - constraints @ constants
        directions = constraints / norms @ self.compute_covariance()
        variances = (directions * constraints / norms).sum(axis=1)
        error_increases = violations**2 / variances

        proposal_count = min(np.count_nonzero(error_increases < tolerance), MAX_SNAP_PROPOSALS)
        for i in np.argsort(error_increases)[:proposal_count]:
            proposal = constants + directions[i] * violations[i] / variances[i] / norms
            snapped, *tied = np.flatnonzero(constraints[i])
            proposal[snapped] = targets[i] - constraints[i, tied] @ proposal[tied]  # Exactly.
            yield proposal


def find_exponent_nodes(program: Program) -> Indices:
    """Return the node index of the exponent of each `pow` in `program`."""
    powers = np.flatnonzero([label == "pow" for label in program.labels])
    return np.asarray(powers + 1 + program.nodes["size"][powers + 1])


def find_nearest_round_values(values: Floats) -> Floats:
    """Return the nearest multiple of 0.5 up to 3, the nearest integer up to 16, and 0 beyond."""
    magnitudes = np.abs(values)
    steps = np.where(magnitudes < 3, 0.5, 1)
    return np.where(magnitudes < 16.5, np.rint(values / steps) * steps, 0)
