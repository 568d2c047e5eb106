"""Distances between cities, computed on demand."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats
from evolvent.ga.spaces.arrays import to_numeric_matrix
from evolvent.ga.support.jit import kernel, subroutine

type CityArray = NDArray[np.int32]

MATRIX, EUCLIDEAN, ROUNDED, CEILING, ATT, GEO, EARTH = range(7)
METRIC_CODES = {
    "matrix": MATRIX,
    "euclidean": EUCLIDEAN,
    "earth": EARTH,
    "EUC_2D": ROUNDED,
    "EUC_3D": ROUNDED,
    "CEIL_2D": CEILING,
    "ATT": ATT,
    "GEO": GEO,
}

# TSPLIB's published optima depend on its own values of pi and of the Earth's radius.
TSPLIB_PI = 3.141592
TSPLIB_RADIUS = 6378.388
MEAN_RADIUS = 6371.0088


class DistanceData(NamedTuple):
    """The description of the cities that is passed to kernels.

    Attributes
    ----------
    metric_code : int
        A value of `METRIC_CODES`.
    table : ndarray of shape (city_count, city_count) or (city_count, 3)
        The distance matrix, or else Cartesian coordinates.
    neighbours : ndarray of shape (city_count, neighbour_count)
        Each city's candidate neighbours, in ascending order of distance.
    """

    metric_code: int
    table: Floats
    neighbours: CityArray


def make_distance_data(table: Floats, metric: str) -> DistanceData:
    """Return the `DistanceData` of a validated `table` under `metric`, with no neighbour lists.

    `table` is a distance matrix, or has a row of coordinates for each city.
    """
    metric_code = METRIC_CODES[metric]
    neighbours = np.empty((len(table), 0), np.int32)
    if metric_code == MATRIX:
        return DistanceData(metric_code, np.ascontiguousarray(table), neighbours)
    points = np.zeros((len(table), 3))
    if metric_code in (GEO, EARTH):
        radians = np.radians(table) if metric_code == EARTH else _convert_geo_to_radians(table)
        latitude, longitude = radians.T
        points[:, 0] = np.cos(latitude) * np.cos(longitude)
        points[:, 1] = np.cos(latitude) * np.sin(longitude)
        points[:, 2] = np.sin(latitude)
    else:
        points[:, : table.shape[1]] = table
    return DistanceData(metric_code, points, neighbours)


def _convert_geo_to_radians(table: Floats) -> Floats:
    """Return radians for TSPLIB's DDD.MM format, in which the fractional part is minutes."""
    degrees = np.trunc(table)
    return np.asarray(TSPLIB_PI * (degrees + 5 * (table - degrees) / 3) / 180)


def validate_tours(tours: Iterable[Any], city_count: int) -> CityArray:
    """Return `tours` as an array of shape (tour_count, city_count).

    Raise `ValueError` unless each visits every city exactly once.
    """
    rows = to_numeric_matrix(tours, city_count)
    if (np.sort(rows, axis=1) != np.arange(city_count)).any():
        raise ValueError(f"A tour must contain each of the cities 0 to {city_count - 1} once.")
    return rows.astype(np.int32)


@subroutine
def compute_distance(distance_data: DistanceData, a: int, b: int) -> float:
    """Return the distance between cities `a` and `b`."""
    metric_code = distance_data.metric_code
    table = distance_data.table
    if metric_code == MATRIX:
        return float(table[a, b])
    x = table[a, 0] - table[b, 0]
    y = table[a, 1] - table[b, 1]
    z = table[a, 2] - table[b, 2]
    squared_distance = x * x + y * y + z * z
    if metric_code == ATT:
        return float(np.ceil(math.sqrt(squared_distance / 10)))
    euclidean = math.sqrt(squared_distance)
    if metric_code == ROUNDED:
        return float(np.floor(euclidean + 0.5))
    if metric_code == EUCLIDEAN:
        return euclidean
    if metric_code == CEILING:
        return float(np.ceil(euclidean))
    angle = 2 * math.asin(min(euclidean / 2, 1.0))
    if metric_code == EARTH:
        return MEAN_RADIUS * angle
    return float(np.floor(TSPLIB_RADIUS * angle + 1))


@kernel
def fill_tour_lengths(distance_data: DistanceData, tours: CityArray, lengths: Floats) -> None:
    """Write the length of each of `tours`, of shape (tour_count, city_count), to `lengths`.

    The result is bitwise identical for every rotation and reversal of a tour.
    """
    city_count = tours.shape[1]
    for row in range(len(tours)):
        tour = tours[row]
        position = 0
        total = 0.0
        while tour[position]:
            position += 1
        # Sum in a canonical order, so that rounding errors cannot look like an improvement.
        successor = tour[step_cyclically(position, 1, city_count)]
        predecessor = tour[step_cyclically(position, -1, city_count)]
        direction = 1 if successor < predecessor else -1
        for _ in range(city_count if city_count > 1 else 0):
            next_position = step_cyclically(position, direction, city_count)
            total += compute_distance(distance_data, tour[position], tour[next_position])
            position = next_position
        lengths[row] = total


@subroutine
def step_cyclically(position: int, direction: int, size: int) -> int:
    """Return ``(position + direction) % size`` for a `direction` of ±1, without a division."""
    position += direction
    if position == size:
        return 0
    return size - 1 if position < 0 else position


@subroutine
def fill_positions(tour: CityArray, positions: CityArray) -> None:
    """Write the inverse permutation of `tour` to `positions`."""
    for position in range(len(tour)):
        positions[tour[position]] = position
