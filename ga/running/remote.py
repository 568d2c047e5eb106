"""Evolve whole islands on workers, including their fitness evaluations."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import loop
from ..algorithm import Algorithm
from ..history import History, IslandSummary, summarize_island
from ..parallel.workers import Workers
from ..population import State
from ..support.seeds import generate_rngs

# Remote islands return their state about this often, for the progress bar and the checkpoint.
TASK_SECONDS = 2.0


class RemoteIslands:
    """Evolves islands on `workers`, in tasks that last about `TASK_SECONDS`."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._generations_per_task = 1

    def evolve(
        self, states: Sequence[State], max_generations: int, history: History
    ) -> Sequence[State]:
        """Return `states` after 1 to `max_generations` generations, and add those to `history`."""
        generation_count = min(self._generations_per_task, max_generations)
        start_time = time.perf_counter()
        arguments = [(state, generation_count) for state in states]
        results = self._workers.map_tasks(evolve_island, arguments)
        next_states, summaries = zip(*results, strict=True)
        seconds_per_generation = (time.perf_counter() - start_time) / generation_count
        self._generations_per_task = max(1, int(TASK_SECONDS / seconds_per_generation))
        for generation_summaries in zip(*summaries, strict=True):
            history.append(generation_summaries)
        return next_states


def initialize_island(
    algorithm: Algorithm, population_size: int, initial_genomes: Any, seed: int, island_index: int
) -> State:
    """Return an island's evaluated generation 0. The parameters are those of `loop.ask_initial`."""
    offspring = loop.ask_initial(algorithm, population_size, initial_genomes, seed, island_index)
    values = algorithm.objective(offspring.to_evaluate)
    population = loop.assign_fitness(offspring, None, values, algorithm)
    return loop.initialize_state(population, population_size, algorithm, seed, island_index)


def evolve_island(
    algorithm: Algorithm, state: State, generation_count: int
) -> tuple[State, list[IslandSummary]]:
    """Return `state` after `generation_count` generations of `algorithm`, and a summary of each."""
    summaries = []
    rngs = generate_rngs(state.seed, [state.island_index], state.generation + 1)
    for _ in range(generation_count):
        offspring = loop.ask(state, algorithm, next(rngs))
        genomes = offspring.to_evaluate
        values = algorithm.objective(genomes) if len(genomes) else np.empty(0)
        state = loop.tell(state, offspring, values, len(values), algorithm)
        summaries.append(summarize_island(state))
    return state, summaries
