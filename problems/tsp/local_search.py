"""Local search for tours: 2-opt and Or-opt, with neighbour lists and don't-look bits."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.operators import Mutation
from evolvent.ga.support.jit import kernel, subroutine

from .batches import run_in_batches
from .distances import CityArray, DistanceData, compute_distance, fill_positions, step_cyclically

MAX_SEGMENT_LENGTH = 3
# A move must gain more than this fraction of the removed length, so that rounding cannot cycle.
RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class TwoOptOrOpt(Mutation):
    """Shortens tours by reversing paths (2-opt) and by moving one to three cities (Or-opt).

    Only moves that connect a city to one in its neighbour list are tried. A city with no improving
    move is skipped until one of its edges changes. `threads` does not affect the result.
    """

    threads: int = field(default=1, compare=False)

    def check(self, space: Any) -> None:
        check_tsp_space(self, space)

    def __call__(self, genomes: CityArray, space: Any, rng: np.random.Generator) -> CityArray:
        tours = genomes.copy()
        improve = partial(_improve_tours, space.distance_data)
        run_in_batches(improve, tours, threads=self.threads, deadline=space.deadline)
        return tours


def check_tsp_space(operator: object, space: Any) -> None:
    """Raise `ValueError`, naming `operator`, unless `space` has the distances of a TSP."""
    if not hasattr(space, "distance_data"):
        raise ValueError(f"{type(operator).__name__} needs the space of a TSP: pass tsp.space.")


@kernel
def _improve_tours(distance_data: DistanceData, tours: CityArray) -> None:
    city_count = tours.shape[1]
    positions = np.empty(city_count, np.int32)
    queue = np.empty(city_count, np.int32)
    touched = np.empty(6, np.int32)
    is_queued = np.empty(city_count, np.bool_)
    for row in range(len(tours) if city_count > 3 else 0):
        _improve_tour(distance_data, tours[row], positions, queue, is_queued, touched)


@subroutine
def _improve_tour(
    distance_data: DistanceData,
    tour: CityArray,
    positions: CityArray,
    queue: CityArray,
    is_queued: NDArray[np.bool_],
    touched: CityArray,
) -> None:
    """Apply improving moves to `tour` until `queue`, a ring buffer of cities to try, is empty."""
    city_count = len(tour)
    fill_positions(tour, positions)
    for position in range(city_count):
        queue[position] = tour[position]
        is_queued[position] = True
    head = 0
    queue_length = city_count
    while queue_length:
        city = queue[head]
        head = step_cyclically(head, 1, city_count)
        queue_length -= 1
        is_queued[city] = False
        touched_count = 0
        for direction in range(-1, 2, 2):
            touched_count = touched_count or _try_two_opt(
                distance_data, tour, positions, city, direction, touched
            )
            touched_count = touched_count or _try_or_opt(
                distance_data, tour, positions, city, direction, touched
            )
        for other in touched[:touched_count]:
            if not is_queued[other]:
                queue[(head + queue_length) % city_count] = other
                is_queued[other] = True
                queue_length += 1


@subroutine
def _try_two_opt(
    distance_data: DistanceData,
    tour: CityArray,
    positions: CityArray,
    a: int,
    direction: int,
    touched: CityArray,
) -> int:
    """Replace edges a-b and c-d with a-c and b-d, if that shortens the tour.

    Return the number of cities written to `touched`, which is 0 if there is no such move.
    """
    b = _get_adjacent_city(tour, positions, a, direction)
    length_ab = compute_distance(distance_data, a, b)
    for c in distance_data.neighbours[a]:
        length_ac = compute_distance(distance_data, a, c)
        if length_ac >= length_ab:
            break
        d = _get_adjacent_city(tour, positions, c, direction)
        added = length_ac + compute_distance(distance_data, b, d)
        removed = length_ab + compute_distance(distance_data, c, d)
        if added < removed * (1 - RELATIVE_TOLERANCE):
            _reverse_path(tour, positions, a, b, c)
            touched[0] = a
            touched[1] = b
            touched[2] = c
            touched[3] = d
            return 4
    return 0


@subroutine
def _try_or_opt(
    distance_data: DistanceData,
    tour: CityArray,
    positions: CityArray,
    first: int,
    direction: int,
    touched: CityArray,
) -> int:
    """Insert a segment that starts at `first` into an edge c-d, if that shortens the tour.

    `first` becomes adjacent to c. Return the number of cities written to `touched`.
    """
    before = _get_adjacent_city(tour, positions, first, -direction)
    middle = first
    last = first
    old_edge_length = compute_distance(distance_data, before, first)
    for _ in range(min(MAX_SEGMENT_LENGTH, len(tour) - 3)):
        after = _get_adjacent_city(tour, positions, last, direction)
        for c in distance_data.neighbours[first]:
            new_edge_length = compute_distance(distance_data, first, c)
            if new_edge_length >= old_edge_length:
                break
            for side in range(-1, 2, 2):
                d = _get_adjacent_city(tour, positions, c, side)
                if c in (middle, last) or d in (first, middle, last):
                    continue
                removed = old_edge_length + compute_distance(distance_data, last, after)
                removed += compute_distance(distance_data, c, d)
                added = new_edge_length + compute_distance(distance_data, last, d)
                added += compute_distance(distance_data, before, after)
                if added < removed * (1 - RELATIVE_TOLERANCE):
                    earlier = c if side == direction else d
                    _reverse_path(tour, positions, before, first, earlier)
                    _reverse_path(tour, positions, before, earlier, after)
                    if side == direction:
                        _reverse_path(tour, positions, c, last, first)
                    touched[0] = before
                    touched[1] = first
                    touched[2] = last
                    touched[3] = after
                    touched[4] = c
                    touched[5] = d
                    return 6
        middle = last
        last = after
    return 0


@subroutine
def _get_adjacent_city(tour: CityArray, positions: CityArray, city: int, direction: int) -> int:
    return int(tour[step_cyclically(positions[city], direction, len(tour))])


@subroutine
def _reverse_path(tour: CityArray, positions: CityArray, a: int, b: int, c: int) -> None:
    """Reverse the path that runs from `b`, away from its neighbour `a`, to `c`."""
    city_count = len(tour)
    start = positions[b]
    end = positions[c]
    if tour[step_cyclically(positions[a], 1, city_count)] != b:
        start, end = end, start
    length = (end - start) % city_count + 1
    if 2 * length > city_count:  # Reversing the complement gives the same tour.
        complement_start = step_cyclically(end, 1, city_count)
        end = step_cyclically(start, -1, city_count)
        start = complement_start
        length = city_count - length
    for _ in range(length // 2):
        start_city = tour[start]
        end_city = tour[end]
        tour[start] = end_city
        tour[end] = start_city
        positions[end_city] = start
        positions[start_city] = end
        start = step_cyclically(start, 1, city_count)
        end = step_cyclically(end, -1, city_count)
