"""Parsimony pressure against bloat, the growth of programs with no gain in fitness."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolvent.ga.genomes import Floats, Indices, hash_genomes
from evolvent.ga.operators import Operator
from evolvent.ga.population import Population, State
from evolvent.ga.selection.mating import mate_randomly


@dataclass(frozen=True)
class Parsimony(Operator):
    """Make selection prefer small trees. Pass it as ``scale=``. Reported fitness is unchanged.

    Parameters
    ----------
    places : float
        The rank penalty per node, as a fraction of the population. The scores are then reassigned
        in the new rank order, so the effect does not depend on the scale of the fitness. At 0, size
        only breaks ties, which is Luke and Panait's lexicographic parsimony.
    cost : float, optional
        A fitness penalty per node (a parsimony coefficient), used instead of the rank penalty.
    """

    places: float = 0.003
    cost: float | None = None
    suits = ("trees",)
    role = "scale"

    def __post_init__(self) -> None:
        for name, value in (("places", self.places), ("cost", self.cost or 0)):
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be a number of at least 0, not {value!r}.")

    def __call__(self, state: State, space: Any) -> Floats:
        scores = state.population.scores
        sizes = state.population.genomes.lengths
        if self.cost is not None:
            return np.asarray(scores - self.cost * sizes)
        finite = np.flatnonzero(np.isfinite(scores))
        sizes = sizes[finite]
        sorted_scores = np.sort(scores[finite])
        rank_fractions = sorted_scores.searchsorted(scores[finite]) / len(scores)
        penalized_ranks = rank_fractions - self.places * sizes
        # Separate equal scores by an epsilon, or the order among them would be lost.
        epsilons = (np.abs(sorted_scores) + 1e-200) * 1e-15
        sorted_scores += epsilons * np.arange(len(sorted_scores))
        scaled = scores.copy()
        scaled[finite[np.lexsort((-sizes, penalized_ranks))]] = sorted_scores
        return scaled


def mate_smallest(
    population: Population,
    select: Any,
    shape: tuple[int, int],
    space: Any,
    rng: np.random.Generator,
) -> Indices:
    """Return parent indices of `shape`. Of programs with equal errors, only a small one competes.

    Lexicase selection has no parsimony pressure, and a tree at its size limit cannot grow.
    """
    errors = population.scores[:, None] if population.cases is None else population.cases
    noisy_sizes = population.genomes.lengths * rng.uniform(1, 1.5, len(population))
    order = noisy_sizes.argsort()
    _, first_indices = np.unique(hash_genomes(errors)[order], return_index=True)
    competitors = order[first_indices]
    return np.asarray(
        competitors[mate_randomly(population[competitors], select, shape, space, rng)]
    )
