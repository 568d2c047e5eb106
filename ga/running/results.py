"""Read and update the result of a run, outside a complete generation."""

from dataclasses import replace

import numpy as np

from .. import loop
from ..algorithm import Algorithm
from ..archive import update_archive
from ..fitness import is_evaluated
from ..genomes import Floats
from ..history import compute_statistics, summarize_island
from ..result import Result


def get_best_score(result: Result) -> float:
    """Return the best feasible score in the archives of `result`."""
    return max(float(state.archive.feasible_scores[0]) for state in result.states)


def add_evaluations(result: Result, count: int) -> Result:
    """Return `result` with `count` more evaluations, attributed to its last generation."""
    first, *others = result.states
    states = (replace(first, evaluation_count=first.evaluation_count + count), *others)
    *earlier, last = result.records[: result.generations + 1]
    last = compute_statistics(list(map(summarize_island, states)), result.space, last)
    return replace(result, states=states, records=[*earlier, last])


def check_any_valid_fitness(result: Result) -> None:
    """Raise `ValueError` if no genome of `result` had a valid fitness."""
    latest = result.records[result.generations]
    if latest.best_ever == -np.inf and latest.violation in (0, np.inf):
        subject = "The fitness or a constraint" if latest.violation else "The fitness"
        raise ValueError(
            f"{subject} was NaN or infinitely bad for all {result.evaluations:,} genomes tried. "
            "Check the fitness function, or start from a valid genome with initial=."
        )


def archive_partial_generation(
    result: Result,
    island_offspring: list[loop.Offspring],
    island_values: list[Floats],
    algorithm: Algorithm,
) -> Result:
    """Return `result` with the evaluated children of an incomplete generation in its archives."""
    states = []
    for state, offspring, values in zip(
        result.states, island_offspring, island_values, strict=True
    ):
        indices = is_evaluated(values).nonzero()[0]
        if len(indices):
            if offspring.changed_indices is not None:
                indices = offspring.changed_indices[indices]
            parents = state.population
            children = loop.assign_fitness(offspring, parents, values, algorithm)[indices]
            archive = update_archive(state.archive, children, len(parents), algorithm)
            state = replace(state, archive=archive)
        states.append(state)
    return replace(result, states=tuple(states))
