"""Fitness scaling, which changes the scores used by parent selection but no stored fitness."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..genomes import Floats, Indices
from ..population import MAX_WINDOW_GENERATIONS, State
from ..space import Space
from ..support.checks import check_count, check_positive
from .parents import Roulette, StochasticUniversal, compute_selection_weights
from .survival import Generational

MAX_NEIGHBOURS = 1000
MIN_PAIRS_PER_BATCH = 2048


@dataclass(frozen=True)
class Windowing:
    """Subtract the worst score of the last `generations` generations, at most 100.

    The default parent selection becomes `Roulette`.
    """

    generations: int = 1
    implies: ClassVar = {"select": Roulette()}
    role = "scale"

    def __post_init__(self) -> None:
        check_count(1, generations=self.generations)
        if self.generations > MAX_WINDOW_GENERATIONS:
            raise ValueError(
                f"generations must be at most {MAX_WINDOW_GENERATIONS}, not {self.generations}."
            )

    def __call__(self, state: State, space: Space) -> Floats:
        return _subtract_baseline(
            state.population.scores, min(state.worst_scores[-self.generations :])
        )


@dataclass(frozen=True)
class SigmaScaling:
    """Goldberg's sigma scaling: max(f − (mean − `c`·sd), 0).

    The default parent selection becomes `Roulette`.
    """

    c: float = 2.0
    implies: ClassVar = {"select": Roulette()}
    role = "scale"

    def __post_init__(self) -> None:
        check_positive(c=self.c)

    def __call__(self, state: State, space: Space) -> Floats:
        scores = state.population.scores
        finite = scores[np.isfinite(scores)]
        if not finite.any():
            return scores
        max_magnitude = abs(finite).max()  # Rescaling keeps the variance from overflowing.
        finite /= max_magnitude
        baseline = float(finite.mean() - self.c * finite.std()) * float(max_magnitude)
        return _subtract_baseline(scores, baseline)


@dataclass(frozen=True)
class Sharing:
    """Goldberg and Richardson's fitness sharing: divide each score by its niche count.

    An individual at distance d < `radius` adds 1 − (d/`radius`)^`alpha` to the niche count.
    Distances range from 0 to 1. Above 1,000 individuals, each count is estimated from 1,000 others.

    The defaults become `StochasticUniversal` selection, `Generational` survival, and a
    `crossover_rate` of 0.1.

    Examples
    --------
    >>> import numpy as np
    >>> from evolvent import ga, problems
    >>> result = ga.maximize(
    ...     problems.five_peaks, ga.Reals(0, 1, 1), scale=ga.Sharing(0.1), generations=100, seed=0
    ... )
    >>> np.unique(result.population[result.fitnesses > 0.9].round(1))
    array([0.1, 0.3, 0.5, 0.7, 0.9])
    """

    radius: float
    alpha: float = 1.0
    implies: ClassVar = {
        "select": StochasticUniversal(),
        "crossover_rate": 0.1,  # Crossover between niches mostly produces unfit children.
        "survive": Generational(),
    }
    role = "scale"

    def __post_init__(self) -> None:
        check_positive(radius=self.radius, alpha=self.alpha)
        if self.radius > 1:
            raise ValueError(
                f"radius must be at most 1, the maximum distance, not {self.radius!r}."
            )

    def compute_niche_counts(self, genomes: Any, space: Space) -> Floats:
        """Return the niche count of each of the stored `genomes`, including the genome itself."""
        count = len(genomes)
        sharing_sums = np.zeros(count)
        pair_count = 0
        for first_indices, second_indices in _iterate_pairs(count):
            distances = space.distance(genomes[first_indices], genomes[second_indices])
            relative_distances = np.minimum(distances / self.radius, 1)
            sharing_values = 1 - relative_distances**self.alpha
            first_sums = np.bincount(first_indices, sharing_values, count)
            second_sums = np.bincount(second_indices, sharing_values, count)
            sharing_sums += first_sums + second_sums
            pair_count += len(first_indices)
        sampling_correction = count * (count - 1) / 2 / max(pair_count, 1)
        return 1 + sharing_sums * sampling_correction

    def __call__(self, state: State, space: Space) -> Floats:
        population = state.population
        weights = compute_selection_weights(population.scores)
        shared = weights / self.compute_niche_counts(population.genomes, space)
        return np.where(population.scores > -np.inf, shared, -np.inf)


def _subtract_baseline(scores: Floats, baseline: float) -> Floats:
    if not np.isfinite(baseline):
        return scores
    with np.errstate(over="ignore"):
        return np.where(scores > -np.inf, np.maximum(scores - baseline, 0), -np.inf)


def _iterate_pairs(count: int) -> Iterator[tuple[Indices, Indices]]:
    """Yield batches of index pairs: each individual with its successors in a random cycle."""
    order = np.random.default_rng(0).permutation(count)
    total_pair_count = count * min(count - 1, MAX_NEIGHBOURS) // 2
    batch_size = max(count, MIN_PAIRS_PER_BATCH)
    for start in range(0, total_pair_count, batch_size):
        offsets, positions = np.divmod(
            np.arange(start, min(start + batch_size, total_pair_count)), count
        )
        yield order[positions], order[(positions + offsets + 1) % count]
