"""One generation of a genetic algorithm: selection, variation, evaluation and survival.

A generation is split into `ask` and `tell`, so that the caller decides how and where the fitness
function is evaluated::

    offspring = ask(state, algorithm, rng)
    values = algorithm.objective(offspring.to_evaluate)
    state = tell(state, offspring, values, len(values), algorithm)

A genome is one candidate solution. A batch of genomes is a 2-D array with one row per genome, or a
`Ragged` if their lengths differ. Fitness values arrive with their sign adjusted so that higher is
better. No function here modifies its arguments, apart from drawing from `rng`.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .algorithm import Algorithm
from .archive import update_archive
from .custom import check_indices
from .fitness import get_fitness_values
from .genomes import (
    Floats,
    Indices,
    compute_changed_mask,
    join_batches,
    replace_genomes,
    take_batches,
    take_rows,
)
from .operators import draw_mask
from .population import MAX_WINDOW_GENERATIONS, ModelState, Population, State
from .selection.mating import arrange_matings
from .selection.survival import Generational, Truncation
from .support.seeds import make_rng


class Offspring(NamedTuple):
    """The children of one generation, before evaluation.

    Attributes
    ----------
    genomes : batch of n_children genomes
        The children after crossover, mutation and repair.
    parent_indices : ndarray of shape (n_children,)
        The index in the current population of each child's first parent.
    changed_indices : ndarray of shape (n_evaluated,), or None
        The children that need an evaluation, or None if all do. The others are exact copies of
        their first parent, and reuse its fitness.
    to_evaluate : batch of n_evaluated genomes
        The input of the fitness function: those children, after local search if there is one.
    model_state : dict of arrays, or None
        The state of the search model (such as CMA-ES) after it sampled these children.
    rng : numpy.random.Generator
        This generation's generator, from which survivor selection continues to draw.
    """

    genomes: Any
    parent_indices: Indices
    changed_indices: Indices | None
    to_evaluate: Any
    model_state: ModelState | None
    rng: np.random.Generator


def ask(state: State, algorithm: Algorithm, rng: np.random.Generator) -> Offspring:
    """Return the children of ``state.population``, made by `algorithm` with draws from `rng`."""
    space = algorithm.space
    parents = state.population
    model_state = state.model_state

    def breed_children(child_count: int) -> tuple[Any, Indices]:
        matings = _select_parents(state, child_count, algorithm, rng)
        genomes, parent_indices = _recombine(parents.genomes, matings, child_count, algorithm, rng)
        mutate = algorithm.mutate.at(state.generation + 1)  # A step size may decay over time.
        return mutate(genomes, space, rng), parent_indices

    if algorithm.model and model_state:
        # The model samples children itself, and may call `breed_children` for some of them.
        genomes, parent_indices, model_state = algorithm.model.generate_offspring(
            model_state, parents, breed_children, space, rng
        )
    else:
        genomes, parent_indices = breed_children(algorithm.count_offspring(len(parents)))
    genomes = algorithm.repair(genomes, space, rng)

    changed_indices = compute_changed_mask(genomes, parents.genomes, parent_indices).nonzero()[0]
    if algorithm.reevaluates_copies or len(changed_indices) == len(parent_indices):
        to_evaluate = _apply_local_search(genomes, algorithm, rng)
        return Offspring(genomes, parent_indices, None, to_evaluate, model_state, rng)
    to_evaluate = _apply_local_search(take_rows(genomes, changed_indices), algorithm, rng)
    return Offspring(genomes, parent_indices, changed_indices, to_evaluate, model_state, rng)


def tell(
    state: State, offspring: Offspring, values: Floats, evaluation_count: int, algorithm: Algorithm
) -> State:
    """Select the survivors among parents and evaluated children.

    Parameters
    ----------
    state : State
        The state that was passed to `ask`.
    offspring : Offspring
        The result of `ask`.
    values : ndarray of shape (n_evaluated,) or (n_evaluated, n_columns)
        The fitness values of ``offspring.to_evaluate``, as `Objective` returns them.
    evaluation_count : int
        The number of fitness evaluations to add to the state's total. Cache hits do not count.
    algorithm : Algorithm

    Returns
    -------
    State
        The state of the next generation.
    """
    children = assign_fitness(offspring, state.population, values, algorithm)
    survivors, survival_scores, model_state = _select_survivors(
        state.population, children, offspring, algorithm
    )

    is_multi_objective = children.objectives is not None
    if is_multi_objective and type(algorithm.survive) is Truncation:
        # Truncation keeps non-dominated individuals first, so the survivors contain the front.
        archive = survivors.select_front(None, survival_scores)
    else:
        archive = update_archive(state.archive, children, len(survivors), algorithm)

    worst_scores = _append_worst_score(state.worst_scores, survivors, algorithm)
    return State(
        survivors,
        archive,
        state.generation + 1,
        state.evaluation_count + evaluation_count,
        state.seed,
        state.island_index,
        worst_scores,
        model_state,
        survival_scores,
    )


def ask_initial(
    algorithm: Algorithm, population_size: int, initial_genomes: Any, seed: int, island_index: int
) -> Offspring:
    """Return the `population_size` genomes of generation 0, which has no parents.

    The batch `initial_genomes` (or None) comes first, and random genomes fill the rest. `seed` and
    `island_index` determine the random draws.
    """
    rng = make_rng(seed, island_index, 0)
    batches = [] if initial_genomes is None else [initial_genomes]
    random_count = population_size - sum(map(len, batches))
    if random_count:
        batches.append(algorithm.space.sample(random_count, rng))
    genomes = algorithm.repair(join_batches(batches), algorithm.space, rng)
    to_evaluate = _apply_local_search(genomes, algorithm, rng)
    return Offspring(genomes, np.arange(population_size), None, to_evaluate, None, rng)


def initialize_state(
    population: Population,
    evaluation_count: int,
    algorithm: Algorithm,
    seed: int,
    island_index: int,
) -> State:
    """Return the state of generation 0, whose `population` took `evaluation_count` evaluations.

    `seed` and `island_index` are those that were passed to `ask_initial`.
    """
    archive = update_archive(None, population, len(population), algorithm)
    model_state = None
    if algorithm.model:
        model_state = algorithm.model.initialize_state(population.scalarize(), algorithm.space)
    worst_scores = _append_worst_score((), population, algorithm)
    generation = 0
    return State(
        population,
        archive,
        generation,
        evaluation_count,
        seed,
        island_index,
        worst_scores,
        model_state,
    )


def assign_fitness(
    offspring: Offspring, parents: Population | None, values: Floats, algorithm: Algorithm
) -> Population:
    """Return all of `offspring` as a population, given the `values` of ``offspring.to_evaluate``.

    A child that was not evaluated gets the fitness of its first parent in `parents`, which is None
    in generation 0.
    """
    local_search = algorithm.learning
    improved_genomes = offspring.to_evaluate
    child_values = values
    if parents is not None and offspring.changed_indices is not None:
        # Start from copies of the parents' results, and overwrite those of the changed children.
        child_values = get_fitness_values(parents).take(offspring.parent_indices, 0)
        if len(offspring.changed_indices):
            child_values[offspring.changed_indices] = values
        if local_search:
            improved_genomes = replace_genomes(
                take_rows(parents.phenotypes, offspring.parent_indices),
                offspring.changed_indices,
                improved_genomes,
            )

    objective = algorithm.objective
    if not local_search:
        return objective.make_population(offspring.genomes, child_values)
    if local_search.inherited:  # Lamarckian: the improved genome replaces the original.
        return objective.make_population(improved_genomes, child_values)
    # Baldwinian: the original genome is inherited, with the fitness of the improved one.
    return objective.make_population(offspring.genomes, child_values, improved_genomes)


def _select_parents(
    state: State, child_count: int, algorithm: Algorithm, rng: np.random.Generator
) -> Indices:
    """Return parent indices of shape (n_matings, parents_per_mating) for `child_count` children."""
    # Selection needs one score per individual, even with several objectives or with constraints.
    if state.survival_scores is None:
        candidates = state.population.scalarize()
    else:
        candidates = state.population.replace_scores(state.survival_scores)

    if algorithm.scale is not None:
        if candidates is not state.population:
            state = replace(state, population=candidates)
        candidates = replace(candidates, scores=algorithm.scale(state, algorithm.space))

    parents_per_mating, children_per_mating = algorithm.arity
    mating_count = (child_count + children_per_mating - 1) // children_per_mating  # Rounded up.
    shape = (mating_count, parents_per_mating)
    return algorithm.mate(candidates, algorithm.select, shape, algorithm.space, rng)


def _recombine(
    parent_genomes: Any,
    matings: Indices,
    child_count: int,
    algorithm: Algorithm,
    rng: np.random.Generator,
) -> tuple[Any, Indices]:
    """Apply crossover to a random subset of `matings`, and copy the parents of the others.

    Return `child_count` genomes, and the index in `parent_genomes` of each one's first parent.
    """
    mating_count = len(matings)
    _, max_children_per_mating = algorithm.arity
    required_per_mating = (child_count + mating_count - 1) // mating_count  # Rounded up.
    children_per_mating = min(max_children_per_mating, required_per_mating)

    crossover_rate = algorithm.crossover_rate if algorithm.crossover else 0
    is_crossed = draw_mask(crossover_rate, mating_count, rng)
    # `crossed_parents` has shape (parents_per_mating, n_crossed). `parent_indices` has one entry
    # per child: first the children of crossover, then the copies.
    crossed_parents, parent_indices = arrange_matings(matings, is_crossed, children_per_mating)
    crossover_child_count = children_per_mating * crossed_parents.shape[1]
    copied_indices = parent_indices[crossover_child_count:]

    batches: Any = []
    if algorithm.crossover and crossover_child_count:
        parent_batches = take_batches(parent_genomes, crossed_parents)
        batches = algorithm.crossover(parent_batches, algorithm.space, rng)[:children_per_mating]
    if len(copied_indices):
        batches = [*batches, take_rows(parent_genomes, copied_indices)]
    children = join_batches(batches)

    if len(parent_indices) > child_count:  # Rounding up made too many.
        return children[:child_count], parent_indices[:child_count]
    return children, parent_indices


def _apply_local_search(genomes: Any, algorithm: Algorithm, rng: np.random.Generator) -> Any:
    """Return `genomes` as improved by ``algorithm.learning``, or unchanged if that is None."""
    if algorithm.learning and len(genomes):
        return algorithm.learning(genomes, algorithm.space, rng)
    return genomes


def _select_survivors(
    parents: Population, children: Population, offspring: Offspring, algorithm: Algorithm
) -> tuple[Population, Floats | None, ModelState | None]:
    """Return the next population, its `State.survival_scores`, and the updated model state."""
    population_size = len(parents)
    model_state = offspring.model_state
    discards_parents = type(algorithm.survive) is Generational and not algorithm.elite
    if discards_parents and not model_state and len(children) == population_size:
        return children, None, model_state  # Fast path: nothing to select, so nothing to copy.

    pool = Population.concatenate([parents, children])
    pool.ages[:population_size] += 1
    scalar_pool = pool.scalarize(survivor_count=population_size)
    survivor_indices = check_indices(
        algorithm.survive(scalar_pool, offspring.parent_indices, offspring.rng),
        population_size,
        len(pool),
        algorithm.survive,
    )

    if algorithm.elite:
        # Elitism: an elite parent that was not selected replaces the worst non-elite survivor.
        is_elite = np.zeros(len(pool), np.bool_)
        is_elite[parents.scalarize().ranking(algorithm.space)[: algorithm.elite]] = True
        worst_first = np.lexsort((scalar_pool.scores[survivor_indices], is_elite[survivor_indices]))
        is_elite[survivor_indices] = False
        dropped_elite = np.flatnonzero(is_elite)
        survivor_indices[worst_first[: len(dropped_elite)]] = dropped_elite

    if algorithm.model and model_state:
        # A model that controls the population size may change the survivors.
        survivor_indices, model_state = algorithm.model.update_state(
            model_state, scalar_pool, survivor_indices, algorithm.space, offspring.rng
        )
    survival_scores = None if scalar_pool is pool else scalar_pool.scores[survivor_indices]
    return pool[survivor_indices], survival_scores, model_state


def _append_worst_score(
    worst_scores: tuple[float, ...], population: Population, algorithm: Algorithm
) -> tuple[float, ...]:
    """Return the sliding window `worst_scores`, extended by the lowest score in `population`."""
    if algorithm.scale is None:
        return (0.0,)  # A placeholder: only fitness scaling reads the window.
    return (*worst_scores[1 - MAX_WINDOW_GENERATIONS :], population.scalarize().min_valid_score)
