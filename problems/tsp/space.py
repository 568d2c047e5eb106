"""The search space of tours, with its default operators."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from evolvent.ga import Lamarckian, Permutations, ReplaceParent, Tournament
from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.population import Population
from evolvent.ga.selection.mating import Selection, mate_randomly, set_checkpoint_name
from evolvent.ga.spaces.arrays import ArraySpace
from evolvent.ga.support.jit import RngState, draw_integer, kernel, seed_rng_states

from .batches import run_in_batches
from .crossover import EdgeAssembly
from .distances import (
    MATRIX,
    CityArray,
    DistanceData,
    compute_distance,
    fill_positions,
    validate_tours,
)
from .local_search import TwoOptOrOpt
from .neighbours import add_neighbour_lists

# For diversity, an initial tour skips the nearest unvisited city once in this many times.
SKIP_ONE_IN = 4
# If every listed neighbour is visited, an initial tour searches this many unvisited cities.
MAX_FALLBACK_CANDIDATES = 1_000


@dataclass(frozen=True, eq=False)
class Tours(ArraySpace):
    """The closed tours of a set of cities. `TSP.space` creates one.

    Cities at the same location would fill each other's neighbour lists. A stored tour is therefore
    a permutation of the distinct locations, and a decoded tour visits the cities of each location
    consecutively.

    Attributes
    ----------
    spots : ndarray of shape (city_count,)
        The index of each city's location. Checkpoints store the name of this field.
    distance_data : DistanceData
        The distinct locations, with their neighbour lists.
    threads : int
    deadline : float
        The `time.time` after which operators abort.
    """

    spots: Indices
    distance_data: DistanceData = field(repr=False, compare=False)
    threads: int = field(default=1, compare=False)
    deadline: float = field(default=math.inf, repr=False, compare=False)
    kind = "permutations"

    @classmethod
    def from_distance_data(cls, distance_data: DistanceData) -> Self:
        """Return the space of the cities in `distance_data`, merging duplicate coordinates."""
        locations = np.arange(len(distance_data.table))
        if distance_data.metric_code != MATRIX:
            _, first_indices, locations = np.unique(
                distance_data.table, return_index=True, return_inverse=True, axis=0
            )
            locations = np.argsort(np.argsort(first_indices))[locations.ravel()]
            distance_data = distance_data._replace(
                table=distance_data.table[np.sort(first_indices)]
            )
        return cls(locations, add_neighbour_lists(distance_data))

    @property
    def length(self) -> int:
        """The number of distinct locations."""
        return len(self.distance_data.table)

    def sample(self, unshared_count: int, rng: np.random.Generator) -> CityArray:
        """Return `count` randomised nearest-neighbour tours."""
        tours = Permutations(self.length).sample(unshared_count, rng)
        reorder = partial(_build_nearest_neighbour_tours, self.distance_data, seed_rng_states(rng))
        run_in_batches(reorder, tours, threads=1, deadline=self.deadline)
        return tours

    def decode(self, genomes: CityArray) -> Indices:
        if self.length == len(self.spots):
            return genomes.astype(np.int64)
        positions = np.empty_like(genomes)
        np.put_along_axis(positions, genomes, np.arange(self.length), axis=1)
        return np.argsort(positions[:, self.spots], axis=1, kind="stable")

    def encode(self, individuals: Iterable[Any]) -> CityArray:
        visited = self.spots[validate_tours(individuals, len(self.spots))]
        first_indices = [np.sort(np.unique(row, return_index=True)[1]) for row in visited]
        return np.take_along_axis(visited, np.array(first_indices), axis=1).astype(np.int32)

    def restore(self, genomes: CityArray) -> CityArray:
        return validate_tours(genomes, self.length)

    def distance(self, genomes: CityArray, others: CityArray) -> Floats:
        """Return the fraction of each tour's edges that are not in the corresponding other tour."""
        distances = np.empty(len(genomes))
        _fill_edge_distances(genomes, others, distances)
        return distances

    def defaults(self) -> dict[str, Any]:
        return {
            "population": min(100, max(30, 300_000 // self.length)),
            "mate": mate_round_robin,
            "select": Tournament(1),
            "crossover": EdgeAssembly(max(10, self.length // 50), self.threads),
            "crossover_rate": 1.0,
            "learning": Lamarckian(TwoOptOrOpt(self.threads)),
            "survive": ReplaceParent(),
        }


@set_checkpoint_name("everyone_in_turn")
def mate_round_robin(
    population: Population,
    select: Selection,
    shape: tuple[int, int],
    space: Any,
    rng: np.random.Generator,
) -> Indices:
    """Return random matings in which every tour is the first parent once.

    No lineage can then take over the population. The parameters are those of `Mating`.
    """
    matings = mate_randomly(population, select, shape, space, rng)
    matings[:, 0] = np.resize(rng.permutation(len(population)), len(matings))
    return matings


@kernel
def _build_nearest_neighbour_tours(
    distance_data: DistanceData, rng_state: RngState, tours: CityArray
) -> None:
    """Reorder each of `tours` in place by the randomised nearest-neighbour heuristic."""
    city_count = tours.shape[1]
    positions = np.empty(city_count, np.int32)
    for row in range(len(tours)):
        tour = tours[row]
        fill_positions(tour, positions)
        for position in range(1, city_count):
            current_city = tour[position - 1]
            next_position = -1
            for city in distance_data.neighbours[current_city]:
                if positions[city] >= position:
                    next_position = positions[city]
                    if draw_integer(rng_state, SKIP_ONE_IN):
                        break
            if next_position < 0:
                min_distance = np.inf
                for candidate in range(
                    position, min(city_count, position + MAX_FALLBACK_CANDIDATES)
                ):
                    distance = compute_distance(distance_data, current_city, tour[candidate])
                    if distance < min_distance:
                        min_distance = distance
                        next_position = candidate
            tour[position], tour[next_position] = tour[next_position], tour[position]
            positions[tour[position]] = position
            positions[tour[next_position]] = next_position


@kernel
def _fill_edge_distances(tours: CityArray, others: CityArray, distances: Floats) -> None:
    city_count = tours.shape[1]
    positions = np.empty(city_count, np.int32)
    for row in range(len(tours)):
        fill_positions(others[row], positions)
        unshared_count = 0
        for position in range(city_count):
            separation = abs(positions[tours[row, position]] - positions[tours[row, position - 1]])
            unshared_count += 1 < separation < city_count - 1
        distances[row] = unshared_count / city_count
