"""The island (coarse-grained) model: separate populations that periodically exchange migrants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..population import Population, State
from ..support.checks import check_count

MAX_ISLANDS = 10_000


@dataclass(frozen=True)
class Islands:
    """Splits the population into `count` islands.

    Parameters
    ----------
    count : int
    topology : {"ring", "full"}
        Each island sends migrants to the next one, or to all the others.
    interval : int
        The number of generations between migrations.
    migrants : int
        An island sends copies of this many of its best. They replace the receiver's worst, up to
        half of its population.

    Examples
    --------
    >>> from evolvent import ga
    >>> islands = ga.Islands(4, "full", interval=10, migrants=1)
    >>> ga.maximize(sum, ga.Bits(30), islands=islands, target=30, seed=0).fitness
    30.0
    """

    count: int
    topology: Literal["ring", "full"] = "ring"
    interval: int = 20
    migrants: int = 2

    def __post_init__(self) -> None:
        check_count(1, islands=self.count, interval=self.interval)
        if self.count > MAX_ISLANDS:
            raise ValueError(f"islands must be at most {MAX_ISLANDS:,}, not {self.count:,}.")
        check_count(0, migrants=self.migrants)
        if self.topology not in ("ring", "full"):
            raise ValueError(f"topology must be 'ring' or 'full', not {self.topology!r}.")

    def split_population(self, population_size: int) -> list[int]:
        """Return the size of each island, dividing `population_size` as evenly as possible."""
        if population_size < self.count:
            raise ValueError(
                f"{self.count} islands need a population of at least {self.count}, "
                f"not {population_size}."
            )
        return [len(range(index, population_size, self.count)) for index in range(self.count)]

    def migrate(self, states: Sequence[State]) -> list[State]:
        """Return the `states` of all islands after one migration."""
        emigrants = [_select_fittest(state.population, self.migrants) for state in states]
        next_states = []
        for index, state in enumerate(states):
            if self.topology == "ring":
                sources = [emigrants[index - 1]]
            else:
                sources = emigrants[:index] + emigrants[index + 1 :]
            next_states.append(_insert_immigrants(state, Population.concatenate(sources)))
        return next_states


def _select_fittest(population: Population, count: int) -> Population:
    return population[population.scalarize().ranking()[:count]]


def _insert_immigrants(state: State, immigrants: Population) -> State:
    """Replace the worst individuals. The others keep their index, which on a grid is their cell."""
    residents = state.population
    immigrants = _select_fittest(immigrants, len(residents) // 2)
    worst_indices = residents.scalarize().ranking()[::-1][: len(immigrants)]
    indices = np.arange(len(residents))
    indices[worst_indices] = len(residents) + np.arange(len(immigrants))
    population = Population.concatenate([residents, immigrants])[indices]
    return replace(state, population=population, survival_scores=None)
