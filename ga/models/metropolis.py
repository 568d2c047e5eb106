"""The kernels of `Annealing` that accept moves, learn from them, and set the temperature.

A move is a row of integers: its class, its two items, and its two slots in the table of score
changes. It names items instead of positions, so that it can be applied to another genome.
"""

import math
from typing import Any

import numpy as np

from ..genomes import Floats, Indices
from ..support.jit import RngState, draw_integer, draw_uniform, kernel, subroutine

# The columns of a move.
CLASS = 0
FIRST_ITEM = 1
SECOND_ITEM = 2
ITEM_SLOT = 3
POSITION_SLOT = 4
COLUMN_COUNT = 5
NO_MOVE = -1
"""The class of an empty row, and of a child that has only the deferred moves."""
NO_SLOT = -1

# In multiples of the temperature: the most credit for one move, and the change that is recorded for
# a neutral or improving one, which would otherwise be drawn most often.
MAX_CREDIT = 4.0
NEUTRAL_CHANGE = 4.0
MAX_CHANGE = 1000.0
"""Limits a recorded change, in the same unit, so that even an invalid move is tried again."""
ROUNDING_TOLERANCE = 1e-10
"""A score change below this fraction of the score is neutral."""
MAX_LOG_TEMPERATURE_STEP = 0.2
MAX_EXPONENT = 20.0


@kernel
def advance_chains(
    scores: Floats,
    temperature: float,
    moves: Indices,
    rng_state: RngState,
    credit: Floats,
    changes: Any,
    losses: Floats,
    deferred: Indices,
) -> Indices:
    """Decide which moves to accept. A chain's best replaces its parent, and others are deferred.

    Every child has its chain's deferred moves. If there were any, the first child has no other, and
    the rest are compared with it. If it is rejected, they can only replace the parent directly.

    Parameters
    ----------
    scores : ndarray of shape (chain_count * (1 + children_per_chain),)
        The parents', then the children's, in order of chain.
    temperature : float
    moves : ndarray of shape (chain_count, children_per_chain, COLUMN_COUNT)
    rng_state : ndarray of shape (1,)
    credit, changes, losses : ndarray
        As in `AnnealingKeys`. They are updated in place.
    deferred : ndarray
        At least as large as `moves`, and full of `NO_MOVE`. It receives the deferred moves.

    Returns
    -------
    ndarray of shape (chain_count,)
        The index in `scores` of each chain's survivor.
    """
    chain_count, children_per_chain, _ = moves.shape
    survivors = np.empty(chain_count, np.int64)
    for chain in range(chain_count):
        first_child = chain_count + chain * children_per_chain
        base = first_child if moves[chain, 0, CLASS] == NO_MOVE else chain
        has_accepted_base = _draw_acceptance(scores[chain], scores[base], temperature, rng_state)
        survivor = base if has_accepted_base else chain
        for child in range(max(base + 1, first_child), first_child + children_per_chain):
            move = moves[chain, child - first_child]
            is_accepted = _draw_acceptance(scores[base], scores[child], temperature, rng_state)
            if scores[base] > -math.inf:
                loss = _compute_loss(scores[base], scores[child])
                _record_move(move, loss, is_accepted, temperature, credit, changes)
                if 0 < loss < math.inf:
                    losses[draw_integer(rng_state, len(losses))] = loss
            if not has_accepted_base:
                is_accepted = _draw_acceptance(scores[chain], scores[child], temperature, rng_state)
            elif is_accepted:
                for column in range(COLUMN_COUNT):
                    deferred[chain, child - first_child, column] = move[column]
            if is_accepted and (survivor <= base or scores[child] > scores[survivor]):
                survivor = child
        if survivor > base:
            deferred[chain, survivor - first_child, CLASS] = NO_MOVE
        survivors[chain] = survivor
    return survivors


@kernel
def adapt_temperature(temperature: float, losses: Floats, uphill_rate: float) -> float:
    """Return `temperature` after a Newton step toward accepting `uphill_rate` of the `losses`.

    Entries of `losses` that are 0 are ignored. A `temperature` of 0 is not yet set.
    """
    min_loss = math.inf
    shortfall = 0.0
    slope = 0.0  # The derivative of the number accepted, by the temperature's logarithm.
    for loss in losses:
        if loss > 0:
            min_loss = min(min_loss, loss)
            shortfall += uphill_rate
            if loss < MAX_EXPONENT * temperature:
                probability = math.exp(-loss / temperature)
                shortfall -= probability
                slope += probability * loss / temperature
    if not slope > 0:
        return min_loss / MAX_EXPONENT * 2 if min_loss < math.inf else 0.0
    step = min(max(shortfall / slope, -MAX_LOG_TEMPERATURE_STEP), MAX_LOG_TEMPERATURE_STEP)
    return temperature * math.exp(step)


@subroutine
def draw_class(credit: Floats, move_counts: Floats, rng_state: RngState) -> int:
    """Return a random class of move, with a weight of its `move_counts` times its credit per trial.

    A class with few trials has about the mean credit of all.
    """
    total_credit = 0.0
    trial_count = 1.0
    for move_class in range(len(move_counts)):
        total_credit += credit[0, move_class]
        trial_count += credit[1, move_class]
    prior = total_credit / trial_count if total_credit > 0 else 1.0
    total_weight = 0.0
    for move_class in range(len(move_counts)):
        rate = (credit[0, move_class] + prior) / (credit[1, move_class] + 1)
        total_weight += move_counts[move_class] * rate
    pointer = draw_uniform(rng_state) * total_weight
    drawn_class = 0
    for move_class in range(len(move_counts)):
        if move_counts[move_class] > 0 and not pointer < 0:
            drawn_class = move_class
            rate = (credit[0, move_class] + prior) / (credit[1, move_class] + 1)
            pointer -= move_counts[move_class] * rate
    return drawn_class


@subroutine
def _record_move(
    move: Indices, loss: float, is_accepted: bool, temperature: float, credit: Floats, changes: Any
) -> None:
    """Add the `loss` of `move` to its class's `credit`, and store it in its slots of `changes`."""
    credit[0, move[CLASS]] += min(abs(loss), MAX_CREDIT * temperature) if is_accepted else 0
    credit[1, move[CLASS]] += 1
    change = min(loss, MAX_CHANGE * temperature) if loss > 0 else NEUTRAL_CHANGE * temperature
    for slot in move[ITEM_SLOT:]:
        if slot != NO_SLOT:
            changes[slot] = change


@subroutine
def _compute_loss(old_score: float, new_score: float) -> float:
    """Return the amount by which `new_score` is worse, or 0 if they differ only by rounding."""
    loss = old_score - new_score
    return (
        0.0 if old_score == new_score or abs(loss) < ROUNDING_TOLERANCE * abs(old_score) else loss
    )


@subroutine
def _draw_acceptance(
    old_score: float, new_score: float, temperature: float, rng_state: RngState
) -> bool:
    threshold = -temperature * math.log(1 - draw_uniform(rng_state))
    return _compute_loss(old_score, new_score) <= threshold
