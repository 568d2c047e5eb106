"""The complexity penalty of a formula, by minimum description length (MDL).

With Gaussian noise, the description length of n rows is n/2 times the log error, in nats. So one
nat of the formula's own description length is equivalent to an increase of 2/n in the log error.
All penalties are expressed as such increases.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices, Ragged
from evolvent.ga.support.jit import kernel, subroutine

from ...primitives import Primitive, Symbol
from ...program import Program
from ...structure import Nodes
from ..formula.functions import TRIGONOMETRIC
from ..formula.printing import count_printed_digits
from ..formula.symbols import CONSTANT_OP, MUL_OP, count_variables
from .hyperparameters import HYPERPARAMETERS
from .regression_data import RegressionData

_SUMS = ("add", "sub")
_PRODUCTS = ("mul", "div", "square")
_VARIABLE_EXPONENT = 4
"""An exponent that is not a constant is penalized like this one."""


def count_constants(trees: Ragged) -> Indices:
    """Return the number of constants in each of `trees`, with shape (n_trees,)."""
    return _count_constants(trees.data, trees.offsets)


def count_excess_nodes(program: Program) -> int:
    """Return the nodes of `program` beyond each variable once, a coefficient and an intercept."""
    return max(len(program) - (2 * count_variables(program) + 3), 0)


def scale_patience(patience: int, best: Program) -> int:
    """Return the part of `patience` to spend if `best` is exact, or leaves nothing but noise.

    Only a shorter formula can then beat it, which is unlikely if it has few excess nodes.
    """
    fraction = np.interp(
        count_excess_nodes(best),
        (0, HYPERPARAMETERS.full_patience_excess),
        (HYPERPARAMETERS.min_patience_fraction, 1),
    )
    return math.ceil(fraction * patience)


def compute_penalty_weights(trees: Ragged, errors: Floats) -> Floats:
    """Return the weight, from 0 to 1, of each tree's nonlinearity and instability penalties.

    A very small error justifies such terms, unless it took many constants to reach it.

    Parameters
    ----------
    trees : Ragged
    errors : ndarray of shape (n_trees,)

    Returns
    -------
    ndarray of shape (n_trees,)
    """
    error_weights = np.square(errors / HYPERPARAMETERS.full_penalty_error)
    excess_constants = count_constants(trees) / HYPERPARAMETERS.max_discounted_constants - 1
    return np.asarray(np.minimum(np.maximum(error_weights, excess_constants), 1))


def compute_readability_penalties(trees: Ragged, errors: Floats) -> Floats:
    """Return the penalty of each long tree, unless it is so accurate that it may be a law.

    A large sample would justify any number of terms that each explain very little. `errors` and
    the result have shape (n_trees,).
    """
    is_law = errors < HYPERPARAMETERS.close_fit_error
    is_law &= count_constants(trees) <= HYPERPARAMETERS.max_close_fit_constants
    weights = ~is_law * np.interp(errors, HYPERPARAMETERS.readability_errors, (0, 1))
    excess_sizes = np.maximum(trees.lengths - HYPERPARAMETERS.readable_size, 0)
    extra_errors = HYPERPARAMETERS.error_per_node * weights * excess_sizes
    return np.asarray(np.log1p(extra_errors / np.maximum(errors, 1e-300)))


def compute_readability_penalty(program: Program, error: float) -> float:
    """Return the result of `compute_readability_penalties` for one `program` with this `error`."""
    trees = Ragged.from_arrays([program.nodes])
    return float(compute_readability_penalties(trees, np.array([error]))[0])


class _OpcodeTable(NamedTuple):
    """What kernels need of a `PenaltyTable`. Each array has shape (n_symbols,)."""

    node_penalties: Floats
    function_penalties: Floats
    is_nonlinear: NDArray[np.bool_]
    is_power: NDArray[np.bool_]


class PenaltyTable:
    """The complexity penalties of formulas over `symbols` that are fitted to `data`.

    Attributes
    ----------
    penalty_per_nat : float
        The increase in the log error that is equivalent to one nat.
    by_opcode : ndarray of shape (n_symbols,)
        The penalty for one node of each symbol.
    """

    def __init__(self, symbols: Sequence[Symbol], data: RegressionData) -> None:
        self._symbols = symbols
        self._units = data.units
        self._sample_size = data.effective_sample_size
        self.penalty_per_nat = 2 / min(self._sample_size, HYPERPARAMETERS.max_sample_size)

        names = np.array([symbol.name for symbol in symbols])
        is_primitive = np.array([isinstance(symbol, Primitive) for symbol in symbols])
        self._is_sum = np.isin(names, _SUMS)

        lengths = np.full(len(symbols), math.log(1 + data.X.shape[1]))  # For a variable.
        lengths[is_primitive] = HYPERPARAMETERS.function_length
        lengths[np.isin(names, _PRODUCTS)] = HYPERPARAMETERS.product_length
        lengths[self._is_sum] = HYPERPARAMETERS.sum_length
        lengths[CONSTANT_OP] = HYPERPARAMETERS.constant_length
        self.by_opcode: Floats = self.penalty_per_nat * lengths

        function_penalties = np.zeros(len(symbols))
        function_penalties[np.isin(names, TRIGONOMETRIC)] = HYPERPARAMETERS.trigonometric_penalty
        function_penalties[names == "exp"] = HYPERPARAMETERS.growth_penalty
        is_nonlinear = is_primitive & ~self._is_sum & (names != "mul")
        self._opcode_table = _OpcodeTable(
            self.by_opcode, function_penalties, is_nonlinear, names == "pow"
        )

    def compute_tree_penalties(self, trees: Ragged, errors: Floats) -> Floats:
        """Return the penalty of each tree.

        As in AICc, it diverges as the degrees of freedom approach the sample size.

        Parameters
        ----------
        trees : Ragged
        errors : ndarray of shape (n_trees,)

        Returns
        -------
        ndarray of shape (n_trees,)
        """
        size_penalties, nonlinearity = _sum_penalties(trees.data, trees.offsets, self._opcode_table)
        if self._units is not None:
            counts = self._units.count_dimensional_constants(trees, self._symbols)
            lengths = HYPERPARAMETERS.dimensional_constant_length * counts
            size_penalties += self.penalty_per_nat * lengths
        degrees_of_freedom = 0.8 * count_constants(trees) + 0.2 * trees.lengths
        correction = np.maximum(1 - degrees_of_freedom / self._sample_size, 0.02)
        weights = compute_penalty_weights(trees, errors)
        return np.asarray(size_penalties / correction + weights * nonlinearity)

    def compute_formula_penalty(self, program: Program, error: float) -> float:
        """Return the penalty of a final `program` with this `error`.

        Unlike `compute_tree_penalties`, it includes digits and parentheses.
        """
        nodes = program.nodes.tolist()
        labels = program.labels
        extra_length = 0.0
        for node, (op, size, value) in enumerate(nodes):
            if op == CONSTANT_OP:
                extra_length += HYPERPARAMETERS.digit_length * count_printed_digits(value)
            elif labels[node] in (*_PRODUCTS, "pow"):
                _, first_child_size, _ = nodes[node + 1]
                children = {node + 1, node + 1 + first_child_size} - {node + size}
                sum_count = sum(self._is_sum[nodes[child][0]] for child in children)
                extra_length += HYPERPARAMETERS.parentheses_length * sum_count
                if labels[node] == "pow" and labels[max(children)].isdigit():
                    # A positive integer power is as easy to read as a square.
                    extra_length += HYPERPARAMETERS.product_length - HYPERPARAMETERS.function_length
        tree_penalty = self.compute_tree_penalties(
            Ragged.from_arrays([program.nodes]), np.array([error])
        )[0]
        return float(tree_penalty + self.penalty_per_nat * extra_length)


@kernel
def _sum_penalties(nodes: Nodes, offsets: Indices, table: _OpcodeTable) -> tuple[Floats, Floats]:
    """Return each tree's penalty for its nodes, and that for trigonometry, nesting and growth."""
    size_penalties = np.zeros(len(offsets) - 1)
    nonlinearity_penalties = np.zeros(len(offsets) - 1)
    for tree in range(len(offsets) - 1):
        for node in range(offsets[tree], offsets[tree + 1]):
            size_penalties[tree] += get_node_penalty(nodes, node, table.node_penalties)
            if table.is_nonlinear[nodes[node]["op"]]:
                nonlinearity_penalties[tree] += _compute_function_penalty(nodes, node, table)
    return size_penalties, nonlinearity_penalties


@subroutine
def get_node_penalty(nodes: Nodes, node: int, node_penalties: Floats) -> float:
    """Return the entry of `node_penalties` for the opcode of `node`.

    Multiplying by a constant costs only the constant, so a linear term is the cheapest.
    """
    is_scaling = nodes[node]["op"] == MUL_OP and nodes[node + 1]["op"] == CONSTANT_OP
    return 0.0 if is_scaling else float(node_penalties[nodes[node]["op"]])


@subroutine
def _compute_function_penalty(nodes: Nodes, node: int, table: _OpcodeTable) -> float:
    op = nodes[node]["op"]
    penalty = float(table.function_penalties[op])
    for descendant in range(node + 1, node + nodes[node]["size"]):
        penalty += HYPERPARAMETERS.nesting_penalty * table.is_nonlinear[nodes[descendant]["op"]]
    if table.is_power[op]:
        exponent = nodes[node + 1 + nodes[node + 1]["size"]]
        magnitude = abs(exponent["value"]) if exponent["op"] == CONSTANT_OP else _VARIABLE_EXPONENT
        penalty += HYPERPARAMETERS.growth_penalty * math.log2(max(magnitude, 1.0))
    return penalty


@kernel
def _count_constants(nodes: Nodes, offsets: Indices) -> Indices:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for tree in range(len(counts)):
        for node in range(offsets[tree], offsets[tree + 1]):
            counts[tree] += nodes[node]["op"] == CONSTANT_OP
    return counts
