"""Breed extra genomes while a generation awaits its fitness values, and insert them later."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import loop
from ..algorithm import Algorithm
from ..fitness import get_fitness_values
from ..genomes import Floats
from ..population import State
from ..support.seeds import make_rng
from .pending import PendingGenomes


def supports_lookahead(algorithm: Algorithm) -> bool:
    """Return whether `algorithm` accepts children that are not part of a generation."""
    operators = (algorithm.mate, algorithm.model)
    is_synchronous = any(getattr(operator, "is_synchronous", False) for operator in operators)
    return not (is_synchronous or algorithm.learning)


def breed_extra(
    state: State, pending: PendingGenomes, algorithm: Algorithm, rng: np.random.Generator
) -> Any:
    """Return one more batch of children of `state`, made by `algorithm` with draws from `rng`.

    The `pending` genomes that are not yet told are assumed to have the median fitness, so that a
    search model does not propose their neighbours again (a "constant liar").
    """
    if len(pending.genomes):
        known_values = np.sort(get_fitness_values(state.population), axis=0)
        median = known_values[len(known_values) // 2]
        values = [pending.values.get(index, median) for index in range(len(pending.genomes))]
        state = insert_extra(state, pending.genomes, np.array(values), algorithm)
    return loop.ask(state, algorithm, rng).to_evaluate


def insert_extra(state: State, genomes: Any, values: Floats, algorithm: Algorithm) -> State:
    """Return `state` after `genomes`, with their fitness `values`, have competed to survive.

    Their parents may be gone, so each is the child of a random individual. The generation and the
    evaluation count do not change.
    """
    rng = make_rng(state.seed, -1, state.evaluation_count)
    parent_indices = rng.integers(len(state.population), size=len(genomes))
    offspring = loop.Offspring(genomes, parent_indices, None, genomes, state.model_state, rng)
    next_state = loop.tell(state, offspring, values, 0, algorithm)
    return replace(next_state, generation=state.generation, worst_scores=state.worst_scores)
