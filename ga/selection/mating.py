"""Mating schemes, which group selected parents into matings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..custom import check_indices
from ..genomes import Floats, Indices
from ..population import Population
from ..space import Space
from ..support.checks import check_count
from ..support.jit import kernel

type Selection = Callable[[Floats, int, np.random.Generator], Indices]
"""``select(scores, count, rng)`` returns `count` indices in random order. Higher scores are better.

A selection whose attribute ``by_case`` is true receives one row of scores for each individual.
"""

type Mating = Callable[[Population, Selection, tuple[int, int], Any, np.random.Generator], Indices]
"""``mate(population, select, shape, space, rng)`` returns parent indices of that shape.

`shape` is (mating_count, parents_per_mating).
"""


def set_checkpoint_name[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    """Return a decorator that makes checkpoints record a function as `name`.

    A checkpoint identifies a function by its qualified name, so a renamed function must keep
    its released spelling there. Changing ``__qualname__`` itself would break pickling.
    """

    def decorate(function: F) -> F:
        def placeholder() -> None: ...

        placeholder.__qualname__ = name
        vars(function)["described_as"] = placeholder
        return function

    return decorate


@set_checkpoint_name("at_random")
def mate_randomly(
    population: Population,
    select: Selection,
    shape: tuple[int, int],
    space: Space,
    rng: np.random.Generator,
) -> Indices:
    """Return random matings: fill a mating pool with `select`, and group consecutive entries.

    Parameters
    ----------
    population : Population
    select : Selection
    shape : tuple of int
        (mating_count, parents_per_mating).
    space : Space
    rng : numpy.random.Generator

    Returns
    -------
    ndarray of that shape
        Indices into `population`.
    """
    scores = population.scores if population.cases is None else population.cases
    count = shape[0] * shape[1]
    selected = select(scores.copy(), count, rng)
    return check_indices(selected, count, len(population), select).reshape(shape)


@dataclass(frozen=True)
class RestrictedMating:
    """Mate each parent with the most similar of `candidates` selected individuals.

    Mating then stays within niches, so fewer children fall in the low-fitness regions between them.
    """

    candidates: int = 10
    role = "mate"

    def __post_init__(self) -> None:
        check_count(1, candidates=self.candidates)

    def __call__(
        self,
        population: Population,
        select: Selection,
        shape: tuple[int, int],
        space: Space,
        rng: np.random.Generator,
    ) -> Indices:
        matings = mate_randomly(population, select, shape, space, rng)
        first_parents = population.genomes[matings[:, 0]]
        for mates in matings.T[1:]:
            candidates = mate_randomly(
                population, select, (self.candidates, len(mates)), space, rng
            )
            distances = np.array(
                [space.distance(first_parents, population.genomes[row]) for row in candidates]
            )
            distances[distances == 0] = np.inf  # Crossing duplicates produces no new genome.
            mates[:] = candidates[distances.argmin(axis=0), np.arange(len(mates))]
        return matings


def arrange_matings(
    matings: Indices, is_crossed: Any, offspring_per_mating: int
) -> tuple[Indices, Indices]:
    """Arrange the parents for crossover, and find the primary parent of each child.

    Parameters
    ----------
    matings : ndarray of shape (mating_count, parents_per_mating)
        Indices into the population.
    is_crossed : ndarray of bool, of shape (mating_count,)
        Whether each mating is crossed. The others are copied.
    offspring_per_mating : int

    Returns
    -------
    crossed_parents : ndarray of shape (parents_per_mating, crossed_count)
    parent_indices : ndarray of shape (mating_count * offspring_per_mating,)
        In order: every crossed mating's first child, then every second child and so on, then
        the copies.
    """
    crossed_parents = np.empty((matings.shape[1], np.count_nonzero(is_crossed)), np.int64)
    parent_indices = np.empty(len(matings) * offspring_per_mating, np.int64)
    _fill_parent_indices(matings, is_crossed, offspring_per_mating, crossed_parents, parent_indices)
    return crossed_parents, parent_indices


@kernel
def _fill_parent_indices(
    matings: Indices,
    is_crossed: Any,
    offspring_per_mating: int,
    crossed_parents: Indices,
    parent_indices: Indices,
) -> None:
    parents_per_mating, crossed_count = crossed_parents.shape
    column = 0
    for mating in range(len(matings)):
        for member in range(parents_per_mating if is_crossed[mating] else 0):
            crossed_parents[member, column] = matings[mating, member]
        for child in range(offspring_per_mating):
            copy_index = (crossed_count + mating - column) * offspring_per_mating + child
            index = child * crossed_count + column if is_crossed[mating] else copy_index
            parent_indices[index] = matings[mating, min(child, parents_per_mating - 1)]
        column += is_crossed[mating]
