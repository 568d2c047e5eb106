"""Edge recombination, a permutation crossover that preserves adjacency."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..genomes import Indices
from ..mutation.permutation import PermutationArray
from ..operators import Crossover
from ..support.jit import RngState, draw_integer, kernel, seed_rng_states, subroutine

USED = -1


@dataclass(frozen=True)
class EdgeCrossover(Crossover):
    """Whitley's edge recombination. Two parents, treated as cycles, produce one child.

    From a random item, the child follows an edge that both parents share, or else moves to the
    neighbour with the fewest unused neighbours. Ties are broken at random. If no neighbour is
    unused, the child is extended from its other end, and failing that from a random item.
    """

    suits = ("permutations",)

    @property
    def family(self) -> tuple[int, int]:
        return 2, 1

    def cross(
        self,
        first: PermutationArray,
        second: PermutationArray,
        start_items: Any,
        rng: np.random.Generator,
    ) -> PermutationArray:
        """Return one child for each pair of parents.

        `first`, `second` and the result have shape (pair_count, length). `start_items`, of shape
        (pair_count,), holds the item that each child is built from. `rng` breaks ties.
        """
        length = first.shape[1]
        children = np.empty_like(first)
        children[:, 0] = start_items
        edge_table = np.empty((length, 4), np.int64)
        unused, unused_indices = np.empty((2, length), np.int64)
        rng_state = seed_rng_states(rng)
        _recombine(first, second, children, edge_table, unused, unused_indices, rng_state)
        return children

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        first, second = parents
        return [self.cross(first, second, rng.integers(first.shape[1], size=len(first)), rng)]


@kernel
def _recombine(
    first: PermutationArray,
    second: PermutationArray,
    children: PermutationArray,
    edge_table: Indices,
    unused: Indices,
    unused_indices: Indices,
    rng_state: RngState,
) -> None:
    """Complete each child from its first item.

    ``edge_table[item]`` holds the item's two neighbours in `first`, then its two in `second`.
    `unused` lists the items not yet in the child, and `unused_indices` maps an item to its index
    in that list, or to `USED`.
    """
    length = children.shape[1]
    for i in range(len(children)):
        for j in range(length):
            edge_table[first[i, j], 0] = first[i, j - 1]
            edge_table[first[i, j - 1], 1] = first[i, j]
            edge_table[second[i, j], 2] = second[i, j - 1]
            edge_table[second[i, j - 1], 3] = second[i, j]
            unused[j] = j
            unused_indices[j] = j
        child = children[i]
        start = unused[children[i, 0]]
        has_tried_other_end = False
        item = start
        for filled_count in range(1, length):
            last = unused[length - filled_count]
            unused[unused_indices[item]] = last
            unused_indices[last] = unused_indices[item]
            unused_indices[item] = USED
            item = _choose_next_item(edge_table, item, unused_indices, rng_state)
            # After one reversal, the other end can never have an unused neighbour again.
            if item == USED and not has_tried_other_end:
                has_tried_other_end = True
                item = _choose_next_item(edge_table, start, unused_indices, rng_state)
                for j in range(filled_count // 2 if item != USED else 0):
                    child[j], child[filled_count - 1 - j] = child[filled_count - 1 - j], child[j]
            if item == USED:
                item = unused[draw_integer(rng_state, length - filled_count)]
            child[filled_count] = item


@subroutine
def _choose_next_item(
    edge_table: Indices, item: int, unused_indices: Indices, rng_state: RngState
) -> int:
    """Return the best unused neighbour of `item`, or `USED` if there is none."""
    best = USED
    min_degree = 5
    tie_count = 0
    for slot in range(4):
        neighbour = edge_table[item, slot]
        if unused_indices[neighbour] == USED:
            continue
        degree = 0
        if _is_shared_edge(edge_table, item, slot):
            degree = -1  # A shared edge takes precedence over any degree.
        else:
            for other in range(4):
                is_duplicate = other >= 2 and _is_shared_edge(edge_table, neighbour, other)
                degree += unused_indices[edge_table[neighbour, other]] != USED and not is_duplicate
        if degree < min_degree:
            min_degree = degree
            tie_count = 0
        if degree == min_degree:
            tie_count += 1
            if draw_integer(rng_state, tie_count) == 0:
                best = neighbour
    return best


@subroutine
def _is_shared_edge(edge_table: Indices, item: int, slot: int) -> bool:
    """Return whether both parents have the edge in this `slot`. Each owns two of the four slots."""
    neighbour = edge_table[item, slot]
    return bool(neighbour == edge_table[item, slot ^ 2] or neighbour == edge_table[item, slot ^ 3])
