"""Run the loop on every island, from generation 0 until a stopping criterion is met."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import loop
from ..fitness import is_evaluated
from ..history import GenerationStatistics, History, compute_statistics, summarize_island
from ..parallel.islands import Islands
from ..parallel.workers import Workers
from ..population import State
from ..result import Result
from ..stopping import StoppingCriteria
from ..support.seeds import generate_rngs
from .cache import FitnessCache
from .lookahead import insert_extra
from .noise import (
    MIN_REEVALUATIONS,
    REPEAT_COUNT,
    compute_reevaluation_budget,
    detect_noise,
    reevaluate_best,
)
from .pending import PendingGenomes
from .remote import RemoteIslands, initialize_island
from .requests import BatchGenerator, request_values
from .results import (
    add_evaluations,
    archive_partial_generation,
    check_any_valid_fitness,
    get_best_score,
)

Observer = Callable[[Result], object]
"""Is called with the result so far, between generations."""


@dataclass
class Run:
    """A search in progress. `generate_batches` requests evaluations, which the caller performs.

    Attributes
    ----------
    workers : Workers
    criteria : StoppingCriteria
    islands : Islands
    island_sizes : sequence of int
    initial_genomes : batch of genomes, or None
    seed : int
    cache : FitnessCache or None
    callback : callable or None
        The user's callback, which stops the run by returning True.
    observers : list of callables
        The checkpoint writer and the progress bar.
    result : Result or None
        The run so far, once any genome has been evaluated.
    is_interrupted : bool
        Set by the caller when it sends incomplete values because of Ctrl-C or an exception.
    is_reevaluating : bool
        Whether the pending batch re-evaluates noisy individuals. If so, it must be completed.
    allows_remote_islands : bool
        Whether workers have a fitness function to call, and so can evolve whole islands.
    enable_noisy : callable or None
        Reconfigures `workers` and the checkpoint as for ``noisy=True``. If it is None, the fitness
        is not tested for noise.
    pending : PendingGenomes or None
        In an ask-and-tell search, the source of extra genomes, which count toward the budget.
    """

    workers: Workers
    criteria: StoppingCriteria
    islands: Islands
    island_sizes: Sequence[int]
    initial_genomes: Any
    seed: int
    cache: FitnessCache | None = None
    callback: Observer | None = None
    observers: list[Observer] = field(default_factory=list)
    result: Result | None = None
    is_interrupted: bool = False
    is_reevaluating: bool = False
    allows_remote_islands: bool = True
    enable_noisy: Callable[[], None] | None = None
    pending: PendingGenomes | None = None

    def __post_init__(self) -> None:
        self.algorithm = self.workers.get_local_algorithm()
        self._remote = RemoteIslands(self.workers)
        self._reserved_evaluations = 0
        self._reserve_reevaluations(0)

    def generate_batches(self) -> BatchGenerator[Result]:
        """Yield genomes to evaluate until the run stops, and return its result."""
        result = self.result or (yield from self._initialize())
        self.result = result
        history = History(result.space, result.records)
        self._rngs = self._make_rngs(result)
        while not result.stopped_by:
            if self.pending:
                result = self.insert_told_extra(result)
            for observer in self.observers:
                observer(result)
            # No checkpoint follows this test in generation 0, so a resumed run repeats it exactly.
            if self.enable_noisy and not result.generations:
                result = yield from self._test_for_noise(result)
            if not result.stopped_by:
                result = yield from self._check_criteria(result)
            if not result.stopped_by:
                result = yield from self._advance(result, history)
            self.result = result

        if self.algorithm.noisy and not (result.reevaluated_best or self.is_interrupted):
            budget = self._reserved_evaluations
            if not self.criteria.evaluations:
                budget = compute_reevaluation_budget(result.evaluations)
            if result.stopped_by == "seconds":
                budget = min(budget, MIN_REEVALUATIONS)
            if budget:
                result = yield from self._reevaluate(result, budget)
                self.result = result
        if not self.is_interrupted:
            check_any_valid_fitness(result)
        return result

    def insert_told_extra(self, result: Result) -> Result:
        """Return `result` with the told extra genomes of `pending` on its first island."""
        if not (self.pending and self.pending.values):
            return result
        genomes, values = self.pending.pop_told()
        if self.cache:
            slots, miss_indices = self.cache.find_slots(genomes)
            self.cache.store_values(slots, values[miss_indices])
            result = replace(result, cache=self.cache.contents)
        first, *others = result.states
        states = (insert_extra(first, genomes, values, self.algorithm), *others)
        self.result = add_evaluations(replace(result, states=states), len(values))
        return self.result

    def get_remaining_budget(self, evaluation_count: int) -> float:
        """Return the evaluations that remain after `evaluation_count` and the extra genomes."""
        extra_count = self.pending.extra_count if self.pending else 0
        return (self.criteria.evaluations or math.inf) - evaluation_count - extra_count

    def _initialize(self) -> BatchGenerator[Result]:
        """Evaluate generation 0. The initial genomes go to the islands in round-robin order."""
        algorithm = self.algorithm
        genomes = self.initial_genomes
        island_count = len(self.island_sizes)
        population_size = sum(self.island_sizes)
        arguments = [
            (size, None if genomes is None else genomes[index::island_count], self.seed, index)
            for index, size in enumerate(self.island_sizes)
        ]
        budget = self.get_remaining_budget(0)
        if self._can_evolve_remotely() and population_size <= budget:
            states = self.workers.map_tasks(initialize_island, arguments)
        else:
            island_offspring = [loop.ask_initial(algorithm, *each) for each in arguments]
            island_values, count, _ = yield from request_values(
                island_offspring, budget, self.cache
            )
            states = []
            for offspring, values in zip(island_offspring, island_values, strict=True):
                evaluated_indices = is_evaluated(values).nonzero()[0]
                if not len(evaluated_indices):
                    continue
                population = loop.assign_fitness(offspring, None, values, algorithm)
                state = loop.initialize_state(
                    population[evaluated_indices], count, algorithm, self.seed, len(states)
                )
                states.append(state)
                count = 0  # The first island carries the evaluation count of all.

        statistics = compute_statistics(list(map(summarize_island, states)), algorithm.space)
        result = self._make_result(states, [statistics])
        if sum(len(state.population) for state in states) == population_size:
            return result
        return replace(result, stopped_by=self._get_partial_stop_reason(result))

    def _test_for_noise(self, result: Result) -> BatchGenerator[Result]:
        """Evaluate the best of generation 0 again, and continue as a noisy run if they differ."""
        has_time = self.criteria.remaining_seconds > 0 and self.criteria.max_generations > 0
        if not has_time or self.get_remaining_budget(result.evaluations) <= REPEAT_COUNT:
            return result
        is_noisy, count = yield from detect_noise(result, self.algorithm.objective)
        result = add_evaluations(result, count)
        if is_noisy and self.enable_noisy:
            self.enable_noisy()
            self.algorithm = self.workers.get_local_algorithm()
            self.cache = None
            self._reserve_reevaluations(result.evaluations)
            states = [
                loop.initialize_state(
                    state.population, state.evaluation_count, self.algorithm, state.seed, index
                )
                for index, state in enumerate(result.states)
            ]
            result = self._make_result(states, result.records)
        self.result = result
        return replace(result, stopped_by="interrupt") if self.is_interrupted else result

    def _reserve_reevaluations(self, evaluation_count: int) -> None:
        """In a noisy run, set aside part of the budget that remains after `evaluation_count`."""
        budget = self.criteria.evaluations
        if self.algorithm.noisy and budget:
            max_count = int(self.get_remaining_budget(evaluation_count)) // 2
            self._reserved_evaluations = min(compute_reevaluation_budget(budget), max_count)
            self.criteria = replace(self.criteria, evaluations=budget - self._reserved_evaluations)

    def _check_criteria(self, result: Result) -> BatchGenerator[Result]:
        """Return `result`, with `stopped_by` set if the run must stop."""
        criteria = self.criteria
        generation = result.generations
        remaining_budget = self.get_remaining_budget(result.evaluations)
        reason = None
        if remaining_budget <= 0:
            reason = "evaluations"
        elif criteria.remaining_seconds <= 0:
            reason = "seconds"
        # The other criteria are checked only at migrations, so that the result does not depend on
        # how many generations a remote task runs.
        is_between_migrations = generation % self._migration_interval != 0
        if not reason and is_between_migrations and generation < criteria.max_generations:
            return result

        response = self.callback and self.callback(result)
        reason = criteria.find_stop_reason(result) or reason
        if not reason and (response is True or response is np.True_):
            reason = "callback"
        if criteria.target is not None and self.algorithm.noisy:
            budget = min(MIN_REEVALUATIONS, remaining_budget)
            if result.records[generation].best >= criteria.target and budget > 0:
                # One noisy sample is not enough evidence that the target is reached.
                result = yield from self._reevaluate(result, int(budget))
                if result.feasible and result.sign * result.fitness >= criteria.target:
                    return replace(result, stopped_by="target")
                result = replace(result, reevaluated_best=None)
        elif criteria.target is not None and get_best_score(result) >= criteria.target:
            reason = "target"
        return replace(result, stopped_by=reason) if reason else result

    def _advance(self, result: Result, history: History) -> BatchGenerator[Result]:
        """Evolve every island for one generation, or for several if they run on workers."""
        algorithm = self.algorithm
        states = result.states
        if len(states) > 1:
            generation = result.generations
            if generation > 0 and generation % self._migration_interval == 0:
                states = tuple(self.islands.migrate(states))
        budget = self.get_remaining_budget(result.evaluations)
        if self._can_evolve_remotely():
            max_generations = self._count_remote_generations(result.generations, budget)
            if max_generations:
                remote_states = self._remote.evolve(states, max_generations, history)
                result = self._make_result(remote_states, history)
                self._rngs = self._make_rngs(result)
                return result

        island_offspring = [loop.ask(state, algorithm, next(self._rngs)) for state in states]
        island_values, count, is_complete = yield from request_values(
            island_offspring, budget, self.cache
        )
        if not is_complete:
            result = archive_partial_generation(result, island_offspring, island_values, algorithm)
            result = add_evaluations(result, count)
            return replace(result, stopped_by=self._get_partial_stop_reason(result))
        next_states = [
            # The first island carries the evaluation count of all.
            loop.tell(state, offspring, values, 0 if state.island_index else count, algorithm)
            for state, offspring, values in zip(
                states, island_offspring, island_values, strict=True
            )
        ]
        history.append([summarize_island(state) for state in next_states])
        return self._make_result(next_states, history)

    def _reevaluate(self, result: Result, budget: int) -> BatchGenerator[Result]:
        self.result = result
        self.is_reevaluating = True
        best, count = yield from reevaluate_best(result, budget, self.algorithm.objective)
        self.is_reevaluating = False
        return replace(add_evaluations(result, count), reevaluated_best=best)

    def _get_partial_stop_reason(self, result: Result) -> str:
        if self.is_interrupted:
            return "interrupt"
        target = self.criteria.target
        if target is not None and get_best_score(result) >= target and not self.algorithm.noisy:
            return "target"
        return "evaluations" if self.get_remaining_budget(result.evaluations) <= 0 else "seconds"

    def _make_result(
        self, states: Sequence[State], records: Sequence[GenerationStatistics]
    ) -> Result:
        algorithm = self.algorithm
        cache = self.cache.contents if self.cache else None
        return Result(
            algorithm.space, algorithm.objective.sign, tuple(states), records, cache=cache
        )

    def _make_rngs(self, result: Result) -> Iterator[np.random.Generator]:
        island_indices = range(len(self.island_sizes))
        return generate_rngs(result.states[0].seed, island_indices, result.generations + 1)

    @property
    def _migration_interval(self) -> int:
        return self.islands.interval if len(self.island_sizes) > 1 else 1

    def _can_evolve_remotely(self) -> bool:
        """Return whether whole islands can run on workers.

        A cache is shared between islands, and a model's linear algebra may round differently in
        another process, so either keeps them local.
        """
        if len(self.island_sizes) == 1 or self.cache or self.algorithm.model:
            return False
        return self.allows_remote_islands and type(self.workers) is not Workers

    def _count_remote_generations(self, generation: int, budget: float) -> int:
        """Return how many generations may follow `generation` without a migration or a limit."""
        interval = self._migration_interval
        within_budget = budget / sum(map(self.algorithm.count_offspring, self.island_sizes))
        until_migration = interval - generation % interval
        until_limit = self.criteria.max_generations - generation
        return int(min(within_budget, until_migration, until_limit))
