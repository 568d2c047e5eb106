"""Fit a sum of terms: its coefficients exactly, and its inner constants by Levenberg-Marquardt.

This is variable projection (Golub and Pereyra, 1973). One pass over the rows computes the Gram
matrix of the terms, their derivatives and the target. Applying the sweep operator (Goodnight, 1979)
to the terms yields the coefficients, the error, and the normal equations for the next step.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import subroutine

from ...compiler.simd import LANE_COUNT, compute_abs, load_vector, select_if_less, store_vector
from ...grammar import NODE
from ...structure import Nodes
from .evaluator import (
    BLOCK_SIZE,
    Evaluator,
    Flags,
    int64,
    locate_values,
    run_backward_pass,
    run_forward_pass,
)

COLLINEARITY_TOLERANCE = 1e-11
"""A column is dropped if the others explain all but this fraction of its sum of squares."""


class TermSum(NamedTuple):
    """A sum of terms. Its Gram matrix has a row for each term, each constant, and the target."""

    terms: Nodes
    """The nodes of the terms, one tree after another."""
    roots: Indices
    """The first node of each term. The first entry is -1, for the intercept."""
    constant_nodes: Indices
    """The inner constants to optimize."""
    constant_terms: Indices
    """The index of the term that contains each inner constant."""
    requires_grad: Flags
    """Whether each node's subtree contains an inner constant."""


class FitBuffers(NamedTuple):
    """The scratch memory for fitting one tree."""

    terms: Nodes
    indices: Indices
    flags: Flags
    design: Floats
    """One block of the transposed design matrix, with the target as its last row."""
    best_gram: Floats
    """The result of `fit_terms`: the Gram matrix with the terms swept."""
    trial_gram: Floats
    squared_norms: Floats
    """The diagonal of the Gram matrix before any sweep."""
    values: Floats
    """The best inner constants during a fit, and the coefficients after it."""

    @staticmethod
    def allocate(max_size: int) -> FitBuffers:
        """Return buffers for trees of up to `max_size` nodes."""
        # One column for each node, the intercept and the target, padded to complete tiles.
        width = max_size + 6
        return FitBuffers(
            terms=np.empty(max_size, NODE),
            indices=np.empty((3, width), np.int64),
            flags=np.empty((3, width), np.bool_),
            # A stride that is a power of two would cause cache conflicts.
            design=np.zeros((width, BLOCK_SIZE + 8)),
            best_gram=np.zeros((width, width)),
            trial_gram=np.zeros((width, width)),
            squared_norms=np.zeros(width),
            values=np.zeros(width),
        )


@subroutine
def sweep(gram: Floats, width: int, pivot: int) -> None:
    """Add column `pivot` to the regression in ``gram[:width, :width]``, or remove it again.

    This is one step of Gauss-Jordan elimination, in place.
    """
    pivot_row = gram[pivot]
    inverse = 1 / gram[pivot, pivot]
    for i in range(width):
        if i != pivot:
            row = gram[i]
            factor = gram[i, pivot] * inverse
            for j in range(width):
                row[j] -= factor * pivot_row[j]
            row[pivot] = -factor
    for j in range(width):
        pivot_row[j] *= inverse
    pivot_row[pivot] = inverse


@subroutine
def exclude_column(gram: Floats, width: int, column: int) -> None:
    """Fix the coefficient of an unswept `column` of ``gram[:width, :width]`` at zero."""
    for j in range(width):
        gram[column, j] = 0
        gram[j, column] = 0


@partial(subroutine, fastmath={"reassoc", "contract"})
def _accumulate_gram(design: Floats, width: int, row_count: int, gram: Floats) -> None:
    """Add inner products to the lower triangle of `gram`, in 2×4 tiles that share their loads."""
    for i in range(0, width, 2):
        for j in range(0, i + 2, 4):
            p = design[i]
            q = design[i + 1]
            a = design[j]
            b = design[j + 1]
            c = design[j + 2]
            d = design[j + 3]
            pa = pb = pc = pd = qa = qb = qc = qd = 0.0
            for k in range(row_count):
                pa += p[k] * a[k]
                qa += q[k] * a[k]
                pb += p[k] * b[k]
                qb += q[k] * b[k]
                pc += p[k] * c[k]
                qc += q[k] * c[k]
                pd += p[k] * d[k]
                qd += q[k] * d[k]
            for k, (upper, lower) in enumerate(((pa, qa), (pb, qb), (pc, qc), (pd, qd))):
                gram[i, j + k] += upper
                gram[i + 1, j + k] += lower


@subroutine
def _fill_design_block(
    model: TermSum,
    constant_count: int,
    evaluator: Evaluator,
    start: int,
    row_count: int,
    design: Floats,
) -> None:
    """Write one weighted block of each term, of `constant_count` derivatives and of the target."""
    buffer = evaluator.buffer
    term_count = len(model.roots)
    run_forward_pass(model.terms, evaluator, start, row_count)
    if constant_count:
        run_backward_pass(model.terms, model.requires_grad, evaluator, start, row_count)
    sqrt_weights = buffer[evaluator.weight_offset + start :]
    for k in range(row_count):
        design[0, k] = sqrt_weights[k]
    for j in range(1, term_count + constant_count + 1):
        if j < term_count:
            offset = locate_values(model.terms, model.roots[j], evaluator, start)[0]
        elif j < term_count + constant_count:
            offset = evaluator.adjoint_offset + model.constant_nodes[j - term_count] * BLOCK_SIZE
            # A derivative can be 0/0 at the edge of a domain. Replace it with 0.
            for i in range(offset, offset + row_count, LANE_COUNT):
                derivative = load_vector(buffer, i)
                store_vector(
                    buffer, i, select_if_less(compute_abs(derivative), np.inf, derivative, 0)
                )
        else:
            offset = evaluator.target_offset + start
        values = buffer[offset:]
        column = design[j]
        for k in range(row_count):
            column[k] = values[k] * sqrt_weights[k]


@subroutine
def _solve_coefficients(
    model: TermSum, constant_count: int, evaluator: Evaluator, row_count: int, buffers: FitBuffers
) -> float:
    """Compute `buffers.trial_gram` with the terms swept, and return the squared error."""
    gram = buffers.trial_gram
    term_count = len(model.roots)
    width = term_count + constant_count + 1
    for i in range(width):
        for j in range(i + 1):
            gram[i, j] = 0
    for start in range(0, row_count, BLOCK_SIZE):
        block_length = min(BLOCK_SIZE, row_count - start)
        _fill_design_block(model, constant_count, evaluator, start, block_length, buffers.design)
        _accumulate_gram(buffers.design, width, block_length, gram)
        for i in range(width):
            if not gram[i, i] < np.inf:
                return np.inf
    for i in range(width):
        buffers.squared_norms[i] = gram[i, i]
        for j in range(i):
            gram[j, i] = gram[i, j]
    _sweep_range(gram, width, int64(0), term_count, buffers.squared_norms)
    return float(max(gram[width - 1, width - 1], 0.0))


@subroutine
def _sweep_range(gram: Floats, width: int, start: int, end: int, squared_norms: Floats) -> None:
    """Sweep the columns in [start, end), and exclude the collinear ones."""
    for pivot in range(start, end):
        if gram[pivot, pivot] > COLLINEARITY_TOLERANCE * squared_norms[pivot]:
            sweep(gram, width, pivot)
        else:
            exclude_column(gram, width, pivot)


@subroutine
def _copy_matrix(source: Floats, width: int, out: Floats) -> None:
    for i in range(width):
        for j in range(width):
            out[i, j] = source[i, j]


@subroutine
def fit_terms(
    model: TermSum,
    evaluator: Evaluator,
    row_count: int,
    max_steps: int,
    tolerance: float,
    buffers: FitBuffers,
) -> float:
    """Optimize the inner constants of `model` in place, and return the weighted squared error.

    Parameters
    ----------
    model : TermSum
    evaluator : Evaluator
    row_count : int
        The number of leading rows to fit, a multiple of the SIMD width.
    max_steps : int
        The maximum number of Levenberg-Marquardt steps. With 0, only the coefficients are fitted,
        and the Gram matrix has no rows for the inner constants.
    tolerance : float
        The fit stops when a step's predicted relative gain is no larger than this.
    buffers : FitBuffers
        `best_gram` receives the swept Gram matrix, whose last column has the coefficients.
    """
    best_gram = buffers.best_gram
    trial_gram = buffers.trial_gram
    best_constants = buffers.values
    terms = model.terms
    term_count = len(model.roots)
    constant_count = len(model.constant_nodes) if max_steps else 0
    target_column = term_count + constant_count
    width = target_column + 1
    error = np.inf
    damping = 1e-3
    for step in range(max_steps + 1):
        trial_error = _solve_coefficients(model, constant_count, evaluator, row_count, buffers)
        if trial_error < error:
            error = trial_error
            damping /= 10
            _copy_matrix(trial_gram, width, best_gram)
            for j in range(constant_count):
                best_constants[j] = terms[model.constant_nodes[j]]["value"]
        else:
            damping = max(10 * damping, 0.3)
        if step == max_steps or not constant_count or error == np.inf:
            break
        _copy_matrix(best_gram, width, trial_gram)
        for j in range(term_count, target_column):
            trial_gram[j, j] *= 1 + damping
        _sweep_range(trial_gram, width, term_count, target_column, buffers.squared_norms)
        if error - trial_gram[target_column, target_column] <= tolerance * error:
            break
        for j in range(constant_count):
            # The derivative excludes the term's coefficient, so divide the solution by it.
            term_coefficient = best_gram[model.constant_terms[j], target_column]
            change = trial_gram[term_count + j, target_column] / term_coefficient
            if not abs(change) < 1e9:
                change = 0.0
            terms[model.constant_nodes[j]]["value"] = best_constants[j] + change
    if error < np.inf:
        for j in range(constant_count):
            terms[model.constant_nodes[j]]["value"] = best_constants[j]
    return error
