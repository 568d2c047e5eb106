"""Detect a noisy fitness, and re-evaluate the best individuals to remove the selection bias."""

import math
import warnings
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..checkpoint.rescoring import compare_scores, stack_score_columns
from ..fitness import Objective, get_fitness_values, is_evaluated
from ..genomes import Floats, take_rows
from ..population import Population
from ..result import Result

# The re-evaluation budget, as a fraction of the run's evaluations, and its bounds.
BUDGET_FRACTION = 0.1
MIN_REEVALUATIONS = 16
MAX_REEVALUATIONS = 400
EVALUATIONS_PER_CANDIDATE = 8
# The number of genomes that are evaluated twice, to detect noise.
REPEAT_COUNT = 2
# A difference below this fraction of the population's median magnitude is a rounding error.
ROUNDING_TOLERANCE = 1e-7


class NoisyFitnessWarning(UserWarning):
    """The fitness gave two values for one genome, so the run continues as with ``noisy=True``."""


def detect_noise(result: Result, objective: Objective) -> Generator[Any, Floats, tuple[bool, int]]:
    """Evaluate the best individuals of `result` again, and warn if their fitness has changed.

    The best are the most likely to have been overestimated, and so to differ. Yield their genomes,
    and return whether `objective` is noisy, and the number of evaluations.
    """
    population = Population.concatenate([state.population for state in result.states])
    best = population.select_top(REPEAT_COUNT, result.space)
    values = yield best.phenotypes
    count = int(is_evaluated(values).sum())
    magnitudes = np.median(abs(stack_score_columns(population)), axis=0)
    tolerance = ROUNDING_TOLERANCE * np.nan_to_num(magnitudes, posinf=0) + result.space.tolerance
    old = stack_score_columns(best)
    new = stack_score_columns(objective.make_population(None, values))
    is_changed = compare_scores(old, new, tolerance) & is_evaluated(values)[:, None]
    if is_changed.any():
        warnings.warn(
            "Two evaluations of one genome gave different results, so the run continues as with "
            "noisy=True. Pass noisy=True to silence this warning, or noisy=False to trust each "
            "value.",
            NoisyFitnessWarning,
            skip_file_prefixes=(str(Path(__file__).parents[1]),),
        )
    return bool(is_changed.any()), count


def compute_reevaluation_budget(evaluation_count: int) -> int:
    """Return the number of re-evaluations for a run of `evaluation_count` evaluations."""
    budget = round(BUDGET_FRACTION * evaluation_count)
    return min(max(budget, MIN_REEVALUATIONS), MAX_REEVALUATIONS)


def reevaluate_best(
    result: Result, budget: int, objective: Objective
) -> Generator[Any, Floats, tuple[Population, int]]:
    """Rank the best individuals of `result` by successive halving.

    Each round eliminates the worse half (Karnin, Koren and Somekh, 2013). The winner's fitness is
    the mean of further evaluations, which took no part in selecting it. A Pareto front is
    re-evaluated in a single round.

    Parameters
    ----------
    result : Result
    budget : int
        The maximum number of evaluations.
    objective : Objective

    Yields
    ------
    batch of genomes
        The caller sends back their fitness values.

    Returns
    -------
    individuals : Population
        Best first, with their mean scores.
    evaluation_count : int
    """
    merged = Population.concatenate(
        [part for state in result.states for part in (state.archive, state.population)]
    )
    if merged.objectives is not None:
        front = merged.select_front(max(1, budget // 2))
        samples = yield from _sample_fitness(front, budget)
        return _average_samples(front, samples, objective).select_front(), len(front) * len(samples)

    candidates = merged.select_top(max(1, budget // EVALUATIONS_PER_CANDIDATE), result.space)
    round_count = math.ceil(math.log2(len(candidates)))
    halving_budget = budget * 3 // 4
    evaluation_count = 0
    eliminated: list[Population] = []
    samples = np.empty((0, *get_fitness_values(candidates).shape))
    for _ in range(round_count):
        new_samples = yield from _sample_fitness(candidates, halving_budget // round_count)
        evaluation_count += len(candidates) * len(new_samples)
        samples = np.concatenate([samples, new_samples])
        candidates = _average_samples(candidates, samples, objective)
        order = candidates.ranking(result.space)
        retained_count = math.ceil(len(candidates) / 2)
        eliminated.insert(0, candidates[order[retained_count:]])
        candidates = candidates[order[:retained_count]]
        samples = samples[:, order[:retained_count]]

    samples = yield from _sample_fitness(candidates, budget - evaluation_count)
    winner = _average_samples(candidates, samples, objective)
    return Population.concatenate([winner, *eliminated]), evaluation_count + len(samples)


def _sample_fitness(candidates: Population, budget: int) -> Generator[Any, Floats, Floats]:
    """Evaluate all `candidates` equally often. Return shape (n_repeats, n_candidates, ...)."""
    repeat_count = max(1, budget // len(candidates))
    indices = np.tile(np.arange(len(candidates)), repeat_count)
    values = yield take_rows(candidates.phenotypes, indices)
    return values.reshape(repeat_count, len(candidates), *values.shape[1:])


def _average_samples(candidates: Population, samples: Floats, objective: Objective) -> Population:
    """Return `candidates` with the means of their finite `samples` as scores."""
    is_finite = np.isfinite(samples)
    maximum = samples.max(axis=0)
    # Averaging the offsets from the maximum is exact when all samples are equal.
    with np.errstate(invalid="ignore"):
        offsets = np.where(is_finite, samples - maximum, 0)
        means = maximum + offsets.sum(axis=0) / is_finite.sum(axis=0)
    means = np.where(np.isfinite(maximum), means, maximum)
    averaged = objective.make_population(candidates.genomes, means, candidates.learned)
    return replace(averaged, ages=candidates.ages)
