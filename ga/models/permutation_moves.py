"""The moves of `Annealing` on a permutation, as rows in the format of `metropolis`.

A class is a type of move and a range of distances: class c has type c % 3, and distances from
2**(c // 3) up to twice that.
"""

import functools
from typing import Any

import numpy as np

from ..genomes import Floats, Indices
from ..support.jit import RngState, draw_integer, kernel, subroutine
from .metropolis import (
    CLASS,
    FIRST_ITEM,
    ITEM_SLOT,
    NO_MOVE,
    POSITION_SLOT,
    SECOND_ITEM,
    draw_class,
)

SWAP = 0
INSERTION = 1
INVERSION = 2
TYPE_COUNT = 3
INITIAL_TEMPERATURE = 0.3
"""A multiple of the median loss of the first moves."""
MAX_UPHILL_RATE = 0.04
"""The largest fraction of the worse children that the adapted temperature accepts."""
CANDIDATE_COUNT = 4
"""A child gets the move whose items and positions last changed the score least, among this many."""


def count_classes(length: int) -> int:
    """Return the number of classes of move, for genomes of `length` genes."""
    return len(_count_moves_by_class(length))


def count_slots(length: int, chain_count: int) -> int:
    """Return the table size at which no two moves share a slot.

    The slots of positions are common to all chains, and each chain has its own for items.
    """
    return (1 + chain_count) * TYPE_COUNT * length**2


def count_sweep_moves(length: int) -> int:
    """Return about how many moves it takes to try the neighbours of a genome."""
    return length**2


def sample_starts(count: int, space: Any, rng: np.random.Generator) -> Any:
    """Return `count` random genomes of `space` in which equal items are spread evenly.

    Equal items often stand for the steps of one job, and then all jobs advance at the same pace.
    """
    _, groups, sizes = np.unique(space.item_codes, return_inverse=True, return_counts=True)
    occurrences = groups.argsort(kind="stable").argsort() - (sizes.cumsum() - sizes)[groups]
    keys = (occurrences + rng.random((count, space.length))) / sizes[groups]
    return keys.argsort(axis=1).astype(np.int32)


def apply_random_moves(
    children: Any,
    deferred: Indices,
    credit: Floats,
    changes: Any,
    rng_state: RngState,
    moves: Indices,
) -> None:
    """Apply its chain's `deferred` moves to each of `children`, and then one random move.

    If a chain has a deferred move, its first child gets no other.

    Parameters
    ----------
    children : ndarray of shape (chain_count, children_per_chain, gene_count)
        Copies of each chain's parent.
    deferred, credit, changes : ndarray
        As in `AnnealingKeys`.
    rng_state : ndarray of shape (1,)
    moves : ndarray of shape (chain_count, children_per_chain, COLUMN_COUNT)
        Zeros. It receives the random moves.
    """
    move_counts = _count_moves_by_class(children.shape[2])
    _apply_random_moves(children, deferred, credit, move_counts, changes, rng_state, moves)


@functools.lru_cache(maxsize=16)
def _count_moves_by_class(length: int) -> Floats:
    """Return the number of position pairs in each class."""
    distances = np.arange(1, max(length, 2))
    counts = np.bincount(np.log2(distances).astype(int), weights=length - distances)
    return np.asarray(counts.repeat(TYPE_COUNT), float)


@kernel
def _apply_random_moves(
    children: Any,
    deferred: Indices,
    credit: Floats,
    move_counts: Floats,
    changes: Any,
    rng_state: RngState,
    moves: Indices,
) -> None:
    for chain in range(len(children)):
        for child in range(children.shape[1]):
            genome = children[chain, child]
            for deferred_move in deferred[chain]:
                if deferred_move[CLASS] >= 0:
                    _apply_move(genome, deferred_move)
                    moves[chain, 0, CLASS] = NO_MOVE
            move = moves[chain, child]
            if move[CLASS] != NO_MOVE and len(genome) > 1:
                move[CLASS] = draw_class(credit, move_counts, rng_state)
                _draw_items(genome, chain, changes, rng_state, move)
                _apply_move(genome, move)


@subroutine
def _draw_items(genome: Any, chain: int, changes: Any, rng_state: RngState, move: Indices) -> None:
    """Fill the items and the slots of `move`, whose class is set, for the `genome` of `chain`."""
    length = len(genome)
    min_distance = 1 << (move[CLASS] // TYPE_COUNT)
    item_offset = (1 + chain) * TYPE_COUNT * length * length
    min_change = 0.0
    for candidate in range(CANDIDATE_COUNT):
        distance = min_distance + draw_integer(rng_state, min(min_distance, length - min_distance))
        start = draw_integer(rng_state, length - distance)
        offset = distance * draw_integer(rng_state, 2)
        source = start + offset
        target = start + distance - offset
        first_item = np.int64(genome[source])
        second_item = np.int64(genome[target])
        item_hash = item_offset + _hash_pair(move[CLASS], first_item, second_item, length)
        item_slot = item_hash % len(changes)
        position_slot = _hash_pair(move[CLASS], source, target, length) % len(changes)
        change = changes[item_slot] + changes[position_slot]
        if not candidate or change < min_change:
            min_change = change
            move[FIRST_ITEM] = first_item
            move[SECOND_ITEM] = second_item
            move[ITEM_SLOT] = item_slot
            move[POSITION_SLOT] = position_slot


@subroutine
def _apply_move(genome: Any, move: Indices) -> None:
    """Swap the two items, move the first to the second, or invert to make them adjacent."""
    source = 0
    target = 0
    for position in range(len(genome)):
        source = position if genome[position] == move[FIRST_ITEM] else source
        target = position if genome[position] == move[SECOND_ITEM] else target
    step = 1 if target > source else -1
    move_type = move[CLASS] % TYPE_COUNT
    if move_type == SWAP:
        genome[source], genome[target] = genome[target], genome[source]
    elif move_type == INSERTION:
        for position in range(source, target, step):
            genome[position], genome[position + step] = genome[position + step], genome[position]
    else:
        for offset in range(abs(target - source) // 2):
            near = source + step * (offset + 1)
            far = target - step * offset
            genome[near], genome[far] = genome[far], genome[near]


@subroutine
def _hash_pair(move_class: int, first: Any, second: Any, length: int) -> Any:
    """Return a distinct number for each type of move and pair. Only an insertion's is ordered."""
    move_type = move_class % TYPE_COUNT
    if move_type != INSERTION and first > second:
        first, second = second, first
    return (first * length + second) * TYPE_COUNT + move_type
