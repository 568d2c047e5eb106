"""The moves of `Annealing` on a bit string. `permutation_moves` documents the names.

Clearing a bit, setting one and exchanging two are separate classes, so a subset with few members
is searched as efficiently as a balanced one. A move's first item is the bit that it clears, and its
second the bit that it sets. Either may be `NO_BIT`.
"""

from typing import Any

import numpy as np

from ..genomes import Floats, Indices
from ..support.jit import RngState, draw_integer, kernel, subroutine
from .metropolis import (
    CLASS,
    FIRST_ITEM,
    ITEM_SLOT,
    NO_MOVE,
    NO_SLOT,
    POSITION_SLOT,
    SECOND_ITEM,
    draw_class,
)

CLEAR = 0
SET = 1
EXCHANGE = 2
CLASS_COUNT = 3
NO_BIT = -1
INITIAL_TEMPERATURE = 0.0  # The first subsets are often infeasible, so their losses say little.
MAX_UPHILL_RATE = 0.5
MAX_EXTRA_CANDIDATES = 8


def count_classes(length: int) -> int:
    return CLASS_COUNT


def count_slots(length: int, chain_count: int) -> int:
    return 2 * length


def count_sweep_moves(length: int) -> int:
    return length


def sample_starts(count: int, space: Any, rng: np.random.Generator) -> Any:
    """Return `count` random genomes of `space`, with from about √length ones to as many zeros."""
    odds = space.length ** np.linspace(-0.5, 0.5, count)
    starts = rng.random((count, space.length)) < (odds / (1 + odds))[:, None]
    # A fitness function that fits a model to a subset is rarely prepared for an empty one.
    starts[np.arange(count), rng.integers(space.length, size=count)] = True
    return np.asarray(starts, np.uint8)


@kernel
def apply_random_moves(
    children: Any,
    deferred: Indices,
    credit: Floats,
    changes: Any,
    rng_state: RngState,
    moves: Indices,
) -> None:
    chain_count, children_per_chain, length = children.shape
    bits = np.empty(length, np.int64)
    move_counts = np.empty(CLASS_COUNT)
    for chain in range(chain_count):
        for deferred_move in deferred[chain]:
            if deferred_move[CLASS] >= 0:
                moves[chain, 0, CLASS] = NO_MOVE
                for genome in children[chain]:
                    _apply_move(genome, deferred_move)
        one_count = _partition_bits(children[chain, 0], bits)
        move_counts[CLEAR] = one_count
        move_counts[SET] = length - one_count
        move_counts[EXCHANGE] = min(one_count, length - one_count)
        for child in range(children_per_chain):
            move = moves[chain, child]
            if move[CLASS] != NO_MOVE:
                move[CLASS] = draw_class(credit, move_counts, rng_state)
                _draw_items(children[chain, child], bits, one_count, changes, rng_state, move)
                _apply_move(children[chain, child], move)


@subroutine
def _draw_items(
    genome: Any, bits: Indices, one_count: int, changes: Any, rng_state: RngState, move: Indices
) -> None:
    """Fill the items and the slots of `move`, whose class is set. See `_partition_bits`."""
    move[FIRST_ITEM] = NO_BIT
    move[SECOND_ITEM] = NO_BIT
    if move[CLASS] != SET:
        move[FIRST_ITEM] = _draw_bit(genome, bits[:one_count], changes, rng_state)
    if move[CLASS] != CLEAR:
        move[SECOND_ITEM] = _draw_bit(genome, bits[one_count:], changes, rng_state)
    slot = _find_slot(max(move[FIRST_ITEM], move[SECOND_ITEM]), move[CLASS], changes)
    move[ITEM_SLOT] = NO_SLOT if move[CLASS] == EXCHANGE else slot
    move[POSITION_SLOT] = NO_SLOT


@subroutine
def _partition_bits(genome: Any, bits: Indices) -> int:
    """Fill `bits` with the indices of the ones and then of the zeros. Return the count of ones."""
    one_count = 0
    for bit in range(len(genome)):
        bits[one_count if genome[bit] else len(genome) - 1 - bit + one_count] = bit
        one_count += genome[bit] != 0
    return one_count


@subroutine
def _draw_bit(genome: Any, bits: Indices, changes: Any, rng_state: RngState) -> int:
    """Return the bit whose latest flip changed the score least, among a few random `bits`.

    Those are the ones or the zeros of `genome`. The fewer they are, the fewer are compared, so that
    every member of a small subset is tried often.
    """
    best_bit = bits[draw_integer(rng_state, len(bits))]
    move_class = CLEAR if genome[best_bit] else SET
    for _ in range(int(MAX_EXTRA_CANDIDATES * (len(bits) / len(genome)) ** 2)):
        bit = bits[draw_integer(rng_state, len(bits))]
        best_change = changes[_find_slot(best_bit, move_class, changes)]
        if changes[_find_slot(bit, move_class, changes)] < best_change:
            best_bit = bit
    return int(best_bit)


@subroutine
def _find_slot(bit: int, move_class: int, changes: Any) -> int:
    """Return the index in `changes` for clearing or setting `bit`. An exchange has none."""
    return (2 * bit + move_class) % len(changes)


@subroutine
def _apply_move(genome: Any, move: Indices) -> None:
    # A move may come from a damaged checkpoint, so both bounds are checked.
    if 0 <= move[FIRST_ITEM] < len(genome):
        genome[move[FIRST_ITEM]] = 0
    if 0 <= move[SECOND_ITEM] < len(genome):
        genome[move[SECOND_ITEM]] = 1
