"""A mutation that replaces a subtree by a pattern: it adds to it, wraps it, or hoists a part."""

from dataclasses import dataclass, field

import numpy as np

from evolvent.ga.genomes import Floats, Indices, Ragged
from evolvent.ga.operators import Mutation
from evolvent.ga.support.jit import (
    RngState,
    draw_integer,
    draw_uniform,
    kernel,
    seed_rng_states,
    subroutine,
)

from ...grammar import NODE
from ...primitives import Primitive
from ...program import Program
from ...structure import Nodes, set_sizes
from ...trees import Trees
from ..formula.symbols import CONSTANT_OP, evaluate
from .hyperparameters import HYPERPARAMETERS
from .patterns import (
    DESCENDANT,
    FIRST_CHILD,
    LAST_CHILD,
    NEW_SUBTREE,
    OBSERVED_VALUE,
    OLD_SUBTREE,
    RANDOM_CONSTANT,
    expand_patterns,
)
from .regression_data import RegressionData

FEATURE_POOL_SIZE = 512


@dataclass(frozen=True)
class Insertion(Mutation):
    """Apply a random pattern of `patterns.py` to a subtree or to the root of each tree.

    `data` supplies the values of thresholds, and the residuals that guide the choice of features.
    """

    data: RegressionData = field(compare=False)
    suits = ("trees",)

    def __call__(self, genomes: Ragged, space: Trees, rng: np.random.Generator) -> Ragged:
        grammar = space.builder.grammar
        primitives = tuple(symbol for symbol in grammar.symbols if isinstance(symbol, Primitive))
        table = expand_patterns(primitives)
        pattern_indices = table.cumulative_probabilities.searchsorted(rng.random(len(genomes)))
        patterns = table.patterns[pattern_indices]
        is_at_root = pattern_indices >= table.subtree_pattern_count
        mutation_points = np.where(is_at_root, genomes.offsets[:-1], -1)

        feature_pool = self._draw_features(Program(next(iter(genomes)), grammar), rng)
        row_indices = rng.integers(len(self.data.X), size=len(feature_pool))
        first_variable_op = CONSTANT_OP + 1 + len(primitives)

        capacity = 2 * len(genomes.data) + HYPERPARAMETERS.max_donor_size * len(patterns.data)
        replacements = np.zeros(capacity, NODE)
        replacement_starts = _instantiate_patterns(
            (genomes.data, genomes.offsets),
            (patterns.data, patterns.offsets),
            grammar.tables.arity,
            first_variable_op + feature_pool,
            self.data.X[row_indices, feature_pool],
            mutation_points,
            replacements,
            seed_rng_states(rng),
        )
        return space.builder.splice_subtrees(
            genomes, mutation_points, replacements, replacement_starts
        )

    def _draw_features(self, parent: Program, rng: np.random.Generator) -> Indices:
        """Return feature indices. Of many features, half follow the residuals of `parent`."""
        data = self.data
        feature_count = data.X.shape[1]
        indices = rng.integers(feature_count, size=FEATURE_POOL_SIZE)
        if feature_count > HYPERPARAMETERS.max_uniform_features:
            residuals = np.nan_to_num(data.y - evaluate(parent, data.X), posinf=0, neginf=0)
            covariances = (residuals * data.weights) @ data.X_standardized
            weights = covariances**4
            if 0 < weights.sum() < np.inf:
                probabilities = weights / weights.sum()
                indices[::2] = rng.choice(feature_count, FEATURE_POOL_SIZE // 2, p=probabilities)
        return indices


@subroutine
def _draw_node(nodes: Nodes, start: int, end: int, rng_state: RngState) -> int:
    """Return a random index in [start, end), with up to three retries to avoid a constant."""
    for _ in range(4):
        node = start + draw_integer(rng_state, end - start)
        if nodes[node]["op"] != CONSTANT_OP:
            break
    return node


@kernel
def _instantiate_patterns(
    trees: tuple[Nodes, Indices],
    patterns: tuple[Nodes, Indices],
    arities: Indices,
    variable_ops: Indices,
    observed_values: Floats,
    mutation_points: Indices,
    out: Nodes,
    rng_state: RngState,
) -> Indices:
    """Write each tree's replacement subtree to `out`, and return their offsets.

    Parameters
    ----------
    trees, patterns : (nodes, offsets)
        One pattern for each tree.
    arities : ndarray of shape (n_symbols,)
    variable_ops, observed_values : ndarray of shape (FEATURE_POOL_SIZE,)
        The opcodes to draw variables from, and a value from the column of each.
    mutation_points : ndarray of shape (n_trees,)
        The node to replace in each tree. An entry of -1 is overwritten with a random node.
    """
    nodes, offsets = trees
    pattern_nodes, pattern_offsets = patterns
    tree_count = len(mutation_points)
    starts = mutation_points.copy()
    length = 0
    for tree in range(tree_count):
        if mutation_points[tree] < 0:
            mutation_points[tree] = _draw_node(nodes, offsets[tree], offsets[tree + 1], rng_state)
        point = mutation_points[tree]
        size = nodes[point]["size"]
        starts[tree] = length
        pool_index = 0
        for pattern_node in range(pattern_offsets[tree], pattern_offsets[tree + 1]):
            op = pattern_nodes[pattern_node]["op"]

            source = -1  # The root of an existing subtree to copy, if any.
            if op == OLD_SUBTREE:
                source = point
            elif op == DESCENDANT and size > 1:
                source = _draw_node(nodes, point + 1, point + size, rng_state)
            elif op in (FIRST_CHILD, LAST_CHILD) and size > 1:
                source = point + 1
                first_child_size = nodes[source]["size"]
                if op == LAST_CHILD and 1 + first_child_size < size:
                    source += first_child_size
            elif op == NEW_SUBTREE and draw_uniform(rng_state) < HYPERPARAMETERS.donor_rate:
                donor = tree
                if draw_uniform(rng_state) >= 0.5:
                    donor = draw_integer(rng_state, tree_count)
                source = _draw_node(nodes, offsets[donor], offsets[donor + 1], rng_state)
                if nodes[source]["size"] > HYPERPARAMETERS.max_donor_size:
                    source = -1

            # `out` starts as zeros, and opcode 0 is a constant.
            if source >= 0:
                for node in range(nodes[source]["size"]):
                    out[length + node] = nodes[source + node]
            elif op == RANDOM_CONSTANT:
                value = 10 ** (2 * draw_uniform(rng_state) - 1)
                out[length]["value"] = value if draw_uniform(rng_state) < 0.5 else -value
            elif op == OBSERVED_VALUE:
                out[length]["value"] = observed_values[pool_index]
            elif op < 0:  # Any other placeholder becomes a random variable.
                pool_index = draw_integer(rng_state, len(variable_ops))
                out[length]["op"] = variable_ops[pool_index]
            else:
                out[length] = pattern_nodes[pattern_node]
            length += 1 if source < 0 else nodes[source]["size"]
        set_sizes(out[starts[tree] : length], arities)
    return starts
