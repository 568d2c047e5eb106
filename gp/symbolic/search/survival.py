"""Survivor selection that keeps good formulas of every size, and only one of each structure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices, Ragged
from evolvent.ga.population import Population
from evolvent.ga.selection.pareto import compute_front_indices, compute_rank_and_crowding
from evolvent.ga.support.hashing import GOLDEN, mix_hash
from evolvent.ga.support.jit import kernel

from ...structure import Nodes
from ..formula.symbols import ADD_OP, MUL_OP


@dataclass(frozen=True)
class FrontSurvival:
    """Keep the best tree of each structure, in NSGA-II's order by size and fitness.

    Checkpoints store the name of this class, so it must not change.
    """

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        trees = pool.genomes
        survivor_count = len(pool) - len(parent_indices)
        ranking = pool.ranking()
        _, first_indices = np.unique(hash_structures(trees)[ranking], return_index=True)
        candidates = ranking[first_indices]
        candidates = candidates[np.isfinite(pool.scores[candidates])]
        objectives = np.column_stack([-trees.lengths, pool.scores])
        priorities = np.full(len(pool), -np.inf)
        priorities[candidates] = compute_rank_and_crowding(objectives[candidates], survivor_count)
        return np.lexsort((-pool.scores, -priorities))[:survivor_count]


def hash_structures(trees: Ragged) -> NDArray[np.uint64]:
    """Return a hash of each of `trees`, with shape (n_trees,).

    It ignores the values of constants, and the order of operands in sums and products.
    """
    return _hash_structures(trees.data, trees.offsets)


def compute_pareto_ranks(trees: Ragged, losses: Floats) -> Indices:
    """Return the non-dominated rank of each of `trees` by size and by `losses`. The best is 0.

    `losses` and the result have shape (n_trees,).
    """
    return compute_front_indices(-np.column_stack([trees.lengths, np.minimum(losses, 1e300)]))


@kernel
def _hash_structures(nodes: Nodes, offsets: Indices) -> NDArray[np.uint64]:
    hashes = np.empty(len(nodes), np.uint64)
    for node in range(len(nodes) - 1, -1, -1):
        op = nodes[node]["op"]
        is_commutative = op in (ADD_OP, MUL_OP)
        salt = np.uint64(op + 1) * GOLDEN
        state = np.uint64(0)
        child = node + 1
        while child < node + nodes[node]["size"]:
            if not is_commutative:
                state = mix_hash(state + hashes[child])
            elif nodes[child]["op"] == op:  # Flatten a nested sum or product.
                state += hashes[child]
            else:
                state += mix_hash(hashes[child] + salt)
            child += nodes[child]["size"]
        hashes[node] = state if is_commutative else mix_hash(state + salt)
    tree_count = len(offsets) - 1
    for tree in range(tree_count):
        hashes[tree] = hashes[offsets[tree]]
    return hashes[:tree_count]
