"""Re-evaluate a saved run, so that scores from two different fitness functions are never mixed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithm import Algorithm
from ..archive import update_archive
from ..genomes import Floats, hash_genomes
from ..history import compute_statistics, summarize_island
from ..population import Population, State
from ..result import Result
from .snapshot import merge_individuals, replace_individuals

FLOAT32_RELATIVE_TOLERANCE = 1e-5
FLOAT64_RELATIVE_TOLERANCE = 1e-11
MAX_ROUNDING_SAMPLES = 16
ROUNDING_SAFETY_FACTOR = 20


def rescore_run(
    result: Result, algorithm: Algorithm, evaluate: Callable[[Any], Floats], is_older: bool
) -> tuple[Result, str | None]:
    """Evaluate the individuals of a saved run again, and compare with the stored scores.

    Parameters
    ----------
    result : Result
    algorithm : Algorithm
    evaluate : callable
        Maps a batch of genomes to fitness values.
    is_older : bool
        Whether the run is from an older revision of the space, so that changes are expected.

    Returns
    -------
    result : Result
        With the stored scores if they still hold, and otherwise with the new ones.
    change : str or None
        A description of the first difference, if there is one.
    """
    stored = merge_individuals(result)
    make_population = algorithm.objective.make_population
    _, unique_indices, inverse = np.unique(
        hash_genomes(stored.phenotypes), return_index=True, return_inverse=True
    )
    values = evaluate(stored[unique_indices].phenotypes)[inverse]
    rescored = replace(make_population(stored.genomes, values, stored.learned), ages=stored.ages)
    old = stack_score_columns(stored)
    new = stack_score_columns(rescored)
    if old.shape != new.shape:
        result = _reset_best_scores(replace_individuals(result, rescored), algorithm)
        return result, "its objectives differ"

    def compute_columns(individuals: Population) -> Floats:
        return stack_score_columns(make_population(None, evaluate(individuals.phenotypes)))

    is_changed = compare_scores(old, new, result.space.tolerance)
    if is_changed.any() and not (algorithm.noisy or is_older):
        rounding_error = _estimate_rounding_error(stored, new, compute_columns)
        is_changed &= compare_scores(old, new, rounding_error)
    if not is_changed.any():
        return replace_individuals(result, replace(stored, cases=rescored.cases)), None

    row, column = np.argwhere(is_changed)[0]
    is_violation = stored.violations is not None and column == old.shape[1] - 1
    quantity = "constraint violation" if is_violation else "fitness"
    sign = 1 if is_violation else result.sign
    change = (
        f"a genome's {quantity} was {sign * old[row, column]:.12g} "
        f"and is now {sign * new[row, column]:.12g}"
    )
    return _reset_best_scores(replace_individuals(result, rescored), algorithm), change


def stack_score_columns(population: Population) -> Floats:
    """Return one column per objective, and a last one for the violation if there is one."""
    scores = population.scores if population.objectives is None else population.objectives
    if population.violations is None:
        return np.column_stack([scores])
    return np.column_stack([scores, population.violations])


def compare_scores(old: Floats, new: Floats, tolerance: Floats | float) -> NDArray[np.bool_]:
    """Return where `old` and `new` differ by more than rounding plus the absolute `tolerance`."""
    with np.errstate(over="ignore"):
        is_float32 = (old.astype(np.float32) == old).all() and (old != old.round()).any()
    relative_tolerance = FLOAT32_RELATIVE_TOLERANCE if is_float32 else FLOAT64_RELATIVE_TOLERANCE
    return ~np.isclose(old, new, rtol=relative_tolerance, atol=tolerance)


def _estimate_rounding_error(
    individuals: Population, columns: Floats, compute_columns: Callable[[Population], Floats]
) -> Floats | float:
    """Return an absolute tolerance for each of the score `columns` of `individuals`.

    The rounding of a matrix product depends on a row's index in the batch, and can dominate a
    residual near zero. So the individuals nearest to zero are evaluated again, one per batch.
    """
    magnitudes = abs(columns).max(axis=1)
    indices = magnitudes.argsort()[: min(MAX_ROUNDING_SAMPLES, np.isfinite(magnitudes).sum())]
    if not len(indices):
        return 0.0
    batches = [individuals[single_index] for single_index in indices[:, None]]
    first = np.vstack([compute_columns(batch) for batch in batches])
    second = np.vstack([compute_columns(batch) for batch in batches])
    if not (np.isfinite(first).all() and np.array_equal(first, second)):
        return 0.0  # The function is stochastic, and noise must not pass for rounding.
    return np.asarray(ROUNDING_SAFETY_FACTOR * abs(first - columns[indices]).max(axis=0))


def _reset_best_scores(result: Result, algorithm: Algorithm) -> Result:
    """Discard everything derived from the old scores, which `patience` and `target` would read."""

    def reset_state(state: State) -> State:
        candidates = Population.concatenate([state.archive, state.population])
        archive = update_archive(None, candidates, len(state.population), algorithm)
        state = replace(state, archive=archive, survival_scores=None)
        state.worst_scores = (state.population.scalarize().min_valid_score,)
        return state

    states = tuple(map(reset_state, result.states))
    records = [row._replace(best_ever=-np.inf, hypervolume=0.0) for row in result.records[:-1]]
    records.append(compute_statistics(list(map(summarize_island, states)), result.space))
    return replace(result, states=states, records=records, cache=None)
