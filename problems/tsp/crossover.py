"""A greedy variant of Nagata and Kobayashi's edge assembly crossover (EAX)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from evolvent.ga.operators import Crossover
from evolvent.ga.support.checks import check_count
from evolvent.ga.support.jit import RngState, draw_integer, kernel, seed_rng_states, subroutine

from .batches import run_in_batches
from .distances import CityArray, DistanceData, fill_positions, step_cyclically
from .edge_exchange import MAX_CUTS, ExchangeBuffers, try_edge_exchange
from .local_search import check_tsp_space

USED = -1


@dataclass(frozen=True)
class EdgeAssembly(Crossover):
    """Shortens the first parent with edges of the second.

    The edges that only one parent has decompose into AB-cycles, which alternate between the
    parents. Exchanging a cycle's edges leaves one or more subtours, which are merged greedily. The
    child keeps each exchange that shortens it.

    Parameters
    ----------
    cycles : int
        The maximum number of AB-cycles to try for one child. More give faster convergence, and a
        faster loss of diversity.
    threads : int
        The number of threads, which does not affect the result.
    """

    cycles: int = 20
    threads: int = field(default=1, compare=False)

    def __post_init__(self) -> None:
        check_count(1, cycles=self.cycles)

    @property
    def family(self) -> tuple[int, int]:
        return 2, 1

    def check(self, space: Any) -> None:
        check_tsp_space(self, space)

    def __call__(
        self, parents: Sequence[CityArray], space: Any, rng: np.random.Generator
    ) -> Sequence[CityArray]:
        children = parents[0].copy()
        rng_states = seed_rng_states(rng, len(parents[0]))
        cross = partial(_cross_tours, space.distance_data, self.cycles)
        run_in_batches(
            cross, children, parents[1], rng_states, threads=self.threads, deadline=space.deadline
        )
        return [children]


@kernel
def _cross_tours(
    distance_data: DistanceData,
    max_cycles: int,
    tours: CityArray,
    donors: CityArray,
    rng_states: RngState,
) -> None:
    """Shorten each of `tours` in place with the AB-cycles that it forms with its donor."""
    city_count = tours.shape[1]
    cut_buffers = np.empty((5, 2 * MAX_CUTS), np.int64)
    city_buffers = np.empty((5, 2 * city_count + 2), np.int32)
    buffers = ExchangeBuffers(
        cut_buffers[0],
        cut_buffers[1],
        cut_buffers[2],
        cut_buffers[3],
        cut_buffers[4],
        city_buffers[0],
    )
    positions = city_buffers[1]
    start_cities = city_buffers[2]
    path = city_buffers[3]
    visit_steps = city_buffers[4]
    edges = np.empty((city_count, 2, 2), np.int32)
    for row in range(len(tours) if city_count > 3 else 0):
        tour = tours[row]
        rng_state = rng_states[row : row + 1]
        fill_positions(tour, positions)
        start_count = _find_unshared_edges(tour, donors[row], edges, start_cities, visit_steps)
        cycle_count = 0
        while start_count and cycle_count < max_cycles:
            start_index = draw_integer(rng_state, start_count)
            city = start_cities[start_index]
            if edges[city, 0, 0] == edges[city, 0, 1]:  # Both are USED.
                start_count -= 1
                start_cities[start_index] = start_cities[start_count]
                continue
            path[0] = city
            visit_steps[2 * city] = 0
            step = 0
            while cycle_count < max_cycles:
                step, end = _trace_ab_cycle(edges, path, visit_steps, step, rng_state)
                parity = step % 2  # The cycle must start with an edge of `tour`.
                cycle = path[step + parity : end + parity]
                try_edge_exchange(distance_data, tour, positions, cycle, buffers)
                cycle_count += 1
                if not step:
                    break
            visit_steps[2 * city] = USED


@subroutine
def _find_unshared_edges(
    tour: CityArray,
    donor: CityArray,
    edges: CityArray,
    start_cities: CityArray,
    visit_steps: CityArray,
) -> int:
    """Fill ``edges[city, parent]`` with the neighbours that the city has only in that parent.

    Return the number of cities that have any, which are written to `start_cities`.
    """
    city_count = len(tour)
    count = 0
    for position in range(city_count):
        for side in range(2):
            other = step_cyclically(position, 2 * side - 1, city_count)
            edges[tour[position], 0, side] = tour[other]
            edges[donor[position], 1, side] = donor[other]
    for city in range(city_count):
        visit_steps[2 * city] = USED
        visit_steps[2 * city + 1] = USED
        for side in range(2):
            for other in range(2):
                if edges[city, 0, side] == edges[city, 1, other]:
                    edges[city, 0, side] = USED
                    edges[city, 1, other] = USED
        if edges[city, 0, 0] != edges[city, 0, 1]:
            start_cities[count] = city
            count += 1
    return count


@subroutine
def _trace_ab_cycle(
    edges: CityArray, path: CityArray, visit_steps: CityArray, step: int, rng_state: RngState
) -> tuple[int, int]:
    """Extend `path` from `step` with edges of alternate parents, until an AB-cycle closes.

    Return the cycle's first and last step. ``visit_steps[2 * city + parent]`` is the step at which
    the path left that city by an edge of that parent.
    """
    while True:
        city = path[step]
        parent = step % 2
        side = draw_integer(rng_state, 2)
        if edges[city, parent, side] == USED:
            side = 1 - side
        other = edges[city, parent, side]
        edges[city, parent, side] = USED
        edges[other, parent, 0 if edges[other, parent, 0] == city else 1] = USED
        step += 1
        path[step] = other
        earlier_step = visit_steps[2 * other + step % 2]
        if earlier_step != USED:
            for inner_step in range(earlier_step + 1, step):
                visit_steps[2 * path[inner_step] + inner_step % 2] = USED
            return earlier_step, step
        visit_steps[2 * other + step % 2] = step
