"""The fitness of a formula: its log error, plus penalties for complexity and instability."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices, Ragged
from evolvent.ga.support.jit import kernel, subroutine

from ...compiler.simd import (
    LANE_COUNT,
    broadcast_scalar,
    compute_abs,
    load_vector,
    select_if_less,
    sum_lanes,
)
from ...primitives import Symbol
from ...program import Programs
from ...structure import Nodes
from ..formula.functions import DIV, MAX, MIN
from .description_length import PenaltyTable, compute_penalty_weights, compute_readability_penalties
from .evaluator import (
    BLOCK_SIZE,
    Evaluator,
    EvaluatorContext,
    int64,
    locate_values,
    run_forward_pass,
)
from .hyperparameters import HYPERPARAMETERS
from .regression_data import RegressionData

FLOAT32_ERROR = 1e-12
"""A smaller error, as a fraction of the target's variance, is only float32 rounding."""
EXACT_FITNESS = math.log(100 * FLOAT32_ERROR)
"""A tree with a lower fitness fits as well as float32 can show."""
_NEGLIGIBLE_PENALTY = 1e-4


class ObjectiveParameters(NamedTuple):
    """The constants of the fitness function that kernels need."""

    row_count: int
    """Padded to a multiple of the SIMD width. One block of synthetic inputs follows these rows."""
    y_variance: float
    y_midrange: float
    max_deviation: float
    """A prediction further than this from `y_midrange` counts as an instability."""
    node_penalties: Floats
    """What a node of each opcode adds to the log error."""


class Scorer:
    """A vectorized fitness function for formulas. Lower is better.

    Parameters
    ----------
    symbols : sequence of Symbol
    data : RegressionData
    max_size : int
        The maximum number of nodes in a tree.
    penalizes_length : bool
        Whether to add the readability penalty.
    """

    def __init__(
        self,
        symbols: Sequence[Symbol],
        data: RegressionData,
        max_size: int,
        penalizes_length: bool = False,
    ) -> None:
        row_count = len(data.y)
        padded_count = (row_count + LANE_COUNT - 1) // LANE_COUNT * LANE_COUNT
        row_indices = np.arange(padded_count) % row_count
        table = np.zeros((padded_count + BLOCK_SIZE, data.X.shape[1] + 2))
        table[:padded_count, :-1] = np.column_stack([data.X, data.y])[row_indices]
        # Uneven weights can make the variance so small that its float32 terms would underflow.
        residual_scale = 2.0 ** -round(math.log2(data.y_std))
        table[:row_count, -1] = residual_scale * np.sqrt(data.weights)
        table[padded_count:, :-2] = data.make_synthetic_inputs(BLOCK_SIZE)
        self._context = EvaluatorContext(symbols, table, max_size)
        self.evaluator = self._context.evaluator
        self.penalties = PenaltyTable(symbols, data)
        self._penalizes_length = penalizes_length
        self._has_wide_range = data.has_wide_range
        self.objective = ObjectiveParameters(
            row_count=padded_count,
            y_variance=(residual_scale * data.y_std) ** 2,
            y_midrange=float(data.y.max() / 2 + data.y.min() / 2),
            max_deviation=4 * float(np.ptp(data.y)),
            node_penalties=self.penalties.by_opcode,
        )

    def compute_errors(self, trees: Ragged) -> Floats:
        """Return 1 - R² for each of `trees`, with shape (n_trees,). NaN becomes infinity."""
        return _compute_errors(trees.data, trees.offsets, self.evaluator, self.objective)

    def compute_instability_penalties(self, trees: Ragged, errors: Floats) -> Floats:
        """Return each tree's penalty for extreme values, NaN and poles on synthetic inputs.

        The penalty is infinite for a `min` or `max` with few rows on one side. It would overfit
        those rows, and extrapolate from them.

        Parameters
        ----------
        trees : Ragged
        errors : ndarray of shape (n_trees,)
            The result of `compute_errors`.

        Returns
        -------
        ndarray of shape (n_trees,)
        """
        if self._has_wide_range:
            # The true formula has extreme values too, so only many constants are suspect.
            errors = np.zeros_like(errors)
        weights = HYPERPARAMETERS.instability_penalty * compute_penalty_weights(trees, errors)
        return _penalize_instabilities(
            trees.data, trees.offsets, weights, self.evaluator, self.objective
        )

    def __call__(self, programs: Programs) -> Floats:
        trees = programs.trees
        errors = self.compute_errors(trees)
        penalties = self.penalties.compute_tree_penalties(trees, errors)
        penalties += self.compute_instability_penalties(trees, errors)
        if self._penalizes_length:
            penalties += compute_readability_penalties(trees, errors)
        return np.asarray(np.log(errors + FLOAT32_ERROR) + penalties)


@kernel
def _compute_errors(
    nodes: Nodes, offsets: Indices, evaluator: Evaluator, objective: ObjectiveParameters
) -> Floats:
    buffer = evaluator.buffer
    errors = np.zeros(len(offsets) - 1)
    for index in range(len(errors)):
        tree = nodes[offsets[index] : offsets[index + 1]]
        for start in range(0, objective.row_count, BLOCK_SIZE):
            block_length = min(BLOCK_SIZE, objective.row_count - start)
            run_forward_pass(tree, evaluator, start, block_length)
            offset, mask = locate_values(tree, int64(0), evaluator, start)
            squared_errors = broadcast_scalar(0)
            for i in range(0, block_length, LANE_COUNT):
                y_pred = load_vector(buffer, offset + (i & mask))
                y_true = load_vector(buffer, evaluator.target_offset + start + i)
                residual = (y_pred - y_true) * load_vector(
                    buffer, evaluator.weight_offset + start + i
                )
                squared_errors = squared_errors + residual * residual
            errors[index] += sum_lanes(squared_errors) / objective.y_variance
            if not errors[index] < np.inf:
                errors[index] = np.inf
                break
    return errors


@kernel
def _penalize_instabilities(
    nodes: Nodes,
    offsets: Indices,
    weights: Floats,
    evaluator: Evaluator,
    objective: ObjectiveParameters,
) -> Floats:
    penalties = np.zeros(len(weights))
    for index in range(len(weights)):
        tree = nodes[offsets[index] : offsets[index + 1]]
        if _has_unsupported_hinge(tree, evaluator, min(BLOCK_SIZE, objective.row_count)):
            penalties[index] = np.inf
        elif weights[index] > _NEGLIGIBLE_PENALTY:
            penalties[index] = weights[index] * _count_instabilities(tree, evaluator, objective)
    return penalties


@subroutine
def _has_unsupported_hinge(tree: Nodes, evaluator: Evaluator, row_count: int) -> bool:
    """Return whether a `min` or `max` selects one argument on too few of the first rows."""
    buffer = evaluator.buffer
    start = int64(0)
    for node in range(len(tree)):
        if evaluator.function_codes[tree[node]["op"]] in (MIN, MAX):
            hinge = tree[node : node + tree[node]["size"]]
            run_forward_pass(hinge, evaluator, start, row_count)
            a_offset, a_mask = locate_values(hinge, int64(1), evaluator, start)
            b_offset, b_mask = locate_values(hinge, 1 + hinge[1]["size"], evaluator, start)
            lane_counts = broadcast_scalar(0)
            for i in range(0, row_count, LANE_COUNT):
                a = load_vector(buffer, a_offset + (i & a_mask))
                b = load_vector(buffer, b_offset + (i & b_mask))
                lane_counts = lane_counts + select_if_less(a, b, 1, 0)
            less_count = sum_lanes(lane_counts)
            if min(less_count, row_count - less_count) < HYPERPARAMETERS.min_hinge_rows:
                return True
    return False


@subroutine
def _count_instabilities(tree: Nodes, evaluator: Evaluator, objective: ObjectiveParameters) -> int:
    """Return 1 for any extreme or NaN output on the synthetic inputs, plus the pole scores."""
    buffer = evaluator.buffer
    start = objective.row_count
    run_forward_pass(tree, evaluator, start, int64(BLOCK_SIZE))
    offset, mask = locate_values(tree, int64(0), evaluator, start)
    is_extreme = broadcast_scalar(0)
    for i in range(0, BLOCK_SIZE, LANE_COUNT):
        deviation = compute_abs(load_vector(buffer, offset + (i & mask)) - objective.y_midrange)
        is_extreme = select_if_less(deviation, objective.max_deviation, is_extreme, 1)
    count = int(sum_lanes(is_extreme) > 0)
    for node in range(len(tree)):
        if evaluator.function_codes[tree[node]["op"]] == DIV:
            divisor = node + 1 + tree[node + 1]["size"]
            offset, mask = locate_values(tree, divisor, evaluator, start)
            count += _score_pole(buffer[offset:], mask)
    return count


@subroutine
def _score_pole(divisors: NDArray[np.float32], mask: int) -> int:
    """Return 1 if the ratio of a divisor to its mean is ever near zero or negative, or else 0.

    Return 4 if it often is. Then the pole lies inside the data, where clipping cannot avoid it.
    """
    sums = broadcast_scalar(0)
    for i in range(0, BLOCK_SIZE, LANE_COUNT):
        sums = sums + load_vector(divisors, i & mask)
    mean = sum_lanes(sums) / BLOCK_SIZE
    has_pole = broadcast_scalar(0)
    for i in range(0, BLOCK_SIZE, LANE_COUNT):
        ratio = load_vector(divisors, i & mask) / mean
        has_pole = select_if_less(ratio, HYPERPARAMETERS.pole_threshold, 1, has_pole)
    lane_count = sum_lanes(has_pole)
    return 4 if lane_count > BLOCK_SIZE // 16 else int(lane_count > 0)
