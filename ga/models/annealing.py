"""Simulated annealing over permutations or bits, which learns the moves that suit the problem."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..genomes import Floats, Indices
from ..population import ModelState, Population
from ..support.checks import check_count
from ..support.jit import seed_rng_states
from . import bit_moves, permutation_moves
from .metropolis import COLUMN_COUNT, NO_MOVE, adapt_temperature, advance_chains
from .model import SearchModel, Variation

MOVES_BY_KIND: dict[str, Any] = {"bits": bit_moves, "permutations": permutation_moves}
"""The modules that draw and apply moves. They have the same public names."""


class AnnealingKeys:
    """The keys of the arrays in the model state. Checkpoints store these strings."""

    SCHEDULE = "schedule"
    """The number of children so far, the initial temperature, and that for the uphill rate."""
    LOSSES = "losses"
    """The amounts by which recent children were worse, in random order. 0 is an empty entry."""
    CREDIT = "credit"
    """For each class of move, decayed sums: of the accepted score changes, then of the trials."""
    CHANGES = "changes"
    """A hash table of the magnitude of each move's latest score change."""
    DEFERRED = "deferred"
    """Each chain's moves that were accepted but not applied, in the format of `metropolis`."""
    MOVES = "moves"
    """The move of each child that awaits evaluation. It is never stored."""


class Hyperparameters(NamedTuple):
    """Empirically tuned constants. An uphill move is one that makes the score worse."""

    start_count: int = 16
    """The number of structured genomes that compete with generation 0."""
    uphill_rate_per_root_sweep: float = 0.09
    """Sets the initial fraction of uphill moves to accept. A short run cannot undo many."""
    calibration_count: int = 128
    """The number of children whose losses set the initial temperature."""
    max_loss_ratio: float = 10.0
    """Their median counts for at most this multiple of their lower quartile."""
    capacity_factor: float = 0.7
    """Sets how many chains a run can cool: this times the duration's square root, per gene."""
    max_chain_count: int = 16
    elimination_start: float = 0.3
    elimination_end: float = 0.9
    """The part of the duration over which the chains are reduced to one."""
    min_child_count: int = 12
    min_children_per_chain: int = 3
    credit_window: int = 3000
    """The time constant of the credit, in children."""
    change_window: float = 1.5
    """The time constant with which a recorded change is forgotten, in children per slot."""
    loss_count: int = 512
    max_table_size: int = 32_749
    """A prime, so that the hashes of moves spread evenly."""


HYPERPARAMETERS = Hyperparameters()


@dataclass(frozen=True)
class Annealing(SearchModel):
    """Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983), a batch of neighbours at a time.

    After generation 0, each genome of the population is a chain of its own. A long run starts with
    several chains, and drops the worst until one remains. Each child is a swap, an insertion or an
    inversion of a permutation, or it clears, sets or exchanges bits. The types and distances of
    move that are accepted most are drawn most, and a move that recently did much harm is drawn
    less. If several children of a chain are accepted, its next generation starts from all their
    moves. The temperature falls from a multiple of the first losses toward one that accepts a
    falling fraction of the worse children, so the unit of the fitness does not matter.

    Parameters
    ----------
    duration : int
        The number of children over which it cools. It then reheats, and cools again.

    Examples
    --------
    >>> from evolvent import ga, problems
    >>> space = ga.Permutations(30)
    >>> model = ga.Annealing(20_000)
    >>> ga.minimize(problems.queen_attacks, space, model=model, target=0, seed=0).fitness
    0.0
    """

    duration: int
    suits = ("permutations", "bits")

    def __post_init__(self) -> None:
        check_count(1, duration=self.duration)

    def initialize_state(self, population: Population, space: Any) -> ModelState:
        moves = MOVES_BY_KIND[space.kind]
        chain_count = self._count_chains(0, space)
        slot_count = moves.count_slots(space.length, chain_count)
        table_size = min(slot_count, HYPERPARAMETERS.max_table_size)
        deferred_shape = chain_count, HYPERPARAMETERS.min_child_count, COLUMN_COUNT
        return {
            AnnealingKeys.SCHEDULE: np.zeros(3),
            AnnealingKeys.LOSSES: np.zeros(HYPERPARAMETERS.loss_count),
            AnnealingKeys.CREDIT: np.zeros((2, moves.count_classes(space.length))),
            AnnealingKeys.CHANGES: np.zeros(table_size, np.float32),
            AnnealingKeys.DEFERRED: np.full(deferred_shape, NO_MOVE),
        }

    def generate_offspring(
        self,
        model_state: ModelState,
        parents: Population,
        vary: Variation,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, Indices, ModelState]:
        deferred = model_state[AnnealingKeys.DEFERRED]
        has_started = model_state[AnnealingKeys.SCHEDULE][0] > 0
        if not has_started or len(parents) > len(deferred):
            # The best of generation 0 compete with more structured genomes.
            start_count = HYPERPARAMETERS.start_count
            starts = MOVES_BY_KIND[space.kind].sample_starts(start_count, space, rng)
            schedule = {AnnealingKeys.SCHEDULE: np.array([start_count, 0.0, 0.0])}
            return starts, np.zeros(start_count, np.int64), model_state | schedule
        children_per_chain = max(
            math.ceil(HYPERPARAMETERS.min_child_count / len(parents)),
            HYPERPARAMETERS.min_children_per_chain,
        )
        parent_indices = np.arange(len(parents)).repeat(children_per_chain)
        children = parents.genomes.take(parent_indices, 0)
        moves = np.zeros((len(parents), children_per_chain, COLUMN_COUNT), np.int64)
        MOVES_BY_KIND[space.kind].apply_random_moves(
            children.reshape(*moves.shape[:2], -1),
            deferred,
            model_state[AnnealingKeys.CREDIT],
            model_state[AnnealingKeys.CHANGES],
            seed_rng_states(rng),
            moves,
        )
        return children, parent_indices, model_state | {AnnealingKeys.MOVES: moves}

    def update_state(
        self,
        model_state: ModelState,
        pool: Population,
        survivors: Indices,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Indices, ModelState]:
        child_count, initial, adapted = model_state[AnnealingKeys.SCHEDULE].tolist()
        progress = child_count / self.duration % 1
        chain_count = self._count_chains(progress, space)
        moves = model_state.get(AnnealingKeys.MOVES)
        if moves is None:  # These children are starts, or from `Search.ask` beyond a generation.
            return pool.ranking()[:chain_count], model_state

        batch_size = len(pool) - len(survivors)
        credit_decay = math.exp(-batch_size / HYPERPARAMETERS.credit_window)
        credit = model_state[AnnealingKeys.CREDIT] * credit_decay
        changes = model_state[AnnealingKeys.CHANGES]
        changes = changes * math.exp(-batch_size / len(changes) / HYPERPARAMETERS.change_window)
        losses = model_state[AnnealingKeys.LOSSES].copy()
        deferred = np.full_like(model_state[AnnealingKeys.DEFERRED], NO_MOVE)
        temperature = max(adapted, math.pow(initial, 1 - progress) * math.pow(adapted, progress))
        survivors = advance_chains(
            pool.scores, temperature, moves, seed_rng_states(rng), credit, changes, losses, deferred
        )
        if len(survivors) > chain_count:
            survivors = survivors[pool[survivors].ranking()[:chain_count]]
            deferred[:] = NO_MOVE

        if child_count < HYPERPARAMETERS.calibration_count and losses.any():
            initial = MOVES_BY_KIND[space.kind].INITIAL_TEMPERATURE * _compute_typical_loss(losses)
            initial *= min(self._compute_capacity(space), 1) ** 2
        adapted = adapt_temperature(adapted, losses, self._compute_uphill_rate(progress, space))
        return survivors, {
            AnnealingKeys.SCHEDULE: np.array([child_count + batch_size, initial, adapted]),
            AnnealingKeys.LOSSES: losses,
            AnnealingKeys.CREDIT: credit,
            AnnealingKeys.CHANGES: changes,
            AnnealingKeys.DEFERRED: deferred,
        }

    def _compute_capacity(self, space: Any) -> float:
        """Return how many chains the duration can cool. Below 1, a chain has to start colder."""
        return float(HYPERPARAMETERS.capacity_factor * math.sqrt(self.duration) / space.length)

    def _count_chains(self, progress: float, space: Any) -> int:
        """Return the number of chains at `progress`, from 0 to 1."""
        initial_count = max(int(self._compute_capacity(space)), 1)
        extra_count = min(initial_count, HYPERPARAMETERS.max_chain_count) - 1
        start = HYPERPARAMETERS.elimination_start
        end = HYPERPARAMETERS.elimination_end
        remaining_fraction = min(max((end - progress) / (end - start), 0), 1)
        return 1 + round(extra_count * remaining_fraction)

    def _compute_uphill_rate(self, progress: float, space: Any) -> float:
        """Return the fraction of uphill moves to accept at `progress`, from 0 to 1."""
        moves = MOVES_BY_KIND[space.kind]
        sweep_count = self.duration / moves.count_sweep_moves(space.length)
        initial_rate = HYPERPARAMETERS.uphill_rate_per_root_sweep * math.sqrt(sweep_count)
        return float(min(initial_rate, moves.MAX_UPHILL_RATE) * (1 - progress) ** 2)


def _compute_typical_loss(losses: Floats) -> float:
    """Return the median of those `losses` that are not 0, unless it seems to be a penalty."""
    lower_quartile, median = np.quantile(losses[losses > 0], [0.25, 0.5], method="lower").tolist()
    return float(min(median, HYPERPARAMETERS.max_loss_ratio * lower_quartile))
