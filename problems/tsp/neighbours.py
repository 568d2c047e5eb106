"""Candidate neighbour lists: for each city, the few that a short tour is likely to visit next."""

import numpy as np

from evolvent.ga.support.jit import kernel

from .distances import MATRIX, DistanceData, compute_distance

NEAREST_COUNT = 7
DIRECTIONAL_COUNT = 3
# Large problems search a sample of about this many pairs for the directional neighbours.
MAX_PAIRS = 16_000_000


def add_neighbour_lists(distance_data: DistanceData) -> DistanceData:
    """Return `distance_data` with its neighbour lists filled.

    Each list has the city's nearest neighbours, then the nearest in directions that those do not
    cover. With only the former, no move could leave a dense cluster.
    """
    city_count = len(distance_data.table)
    nearest_count = min(NEAREST_COUNT, city_count - 1)
    if distance_data.metric_code == MATRIX:
        nearest_cities = np.array(
            [
                np.argsort(row, kind="stable")[: nearest_count + 1].copy()
                for row in distance_data.table
            ]
        )
    else:
        from scipy.spatial import KDTree  # Lazy, since only solving needs SciPy.

        nearest_cities = KDTree(distance_data.table).query(
            distance_data.table, list(range(1, nearest_count + 2))
        )[1]
    # With zero distances, a city may be anywhere in its own list. Move it to the end.
    self_last_order = np.argsort(
        nearest_cities == np.arange(city_count)[:, None], axis=1, kind="stable"
    )
    neighbour_count = nearest_count + DIRECTIONAL_COUNT if nearest_count else 0
    neighbours = np.empty((city_count, neighbour_count), np.int32)
    neighbours[:, :nearest_count] = np.take_along_axis(
        nearest_cities, self_last_order[:, :nearest_count], axis=1
    )
    distance_data = distance_data._replace(neighbours=neighbours)
    _fill_directional_neighbours(
        distance_data, nearest_count, max(1, city_count * city_count // MAX_PAIRS)
    )
    return distance_data


@kernel
def _fill_directional_neighbours(
    distance_data: DistanceData, nearest_count: int, stride: int
) -> None:
    """Complete each list with the nearest cities that no listed neighbour occludes.

    A neighbour occludes a candidate that is closer to it than to the city. Only every `stride`-th
    city is a candidate.
    """
    city_count, neighbour_count = distance_data.neighbours.shape
    candidates = np.empty(city_count, np.int64)
    distances = np.empty(city_count)
    for city in range(city_count):
        neighbours = distance_data.neighbours[city]
        candidate_count = 0
        for other in range(city % stride, city_count, stride):
            candidates[candidate_count] = other
            distances[candidate_count] = compute_distance(distance_data, city, other)
            candidate_count += other != city
        for slot in range(neighbour_count):
            if slot >= nearest_count:
                neighbours[slot] = neighbours[slot - 1]
                min_distance = np.inf
                for i in range(candidate_count):
                    if distances[i] < min_distance:
                        neighbours[slot] = candidates[i]
                        min_distance = distances[i]
            kept_count = 0
            for i in range(candidate_count):
                candidates[kept_count] = candidates[i]
                distances[kept_count] = distances[i]
                neighbour_distance = compute_distance(
                    distance_data, neighbours[slot], candidates[i]
                )
                is_occluded = neighbour_distance < distances[i]
                kept_count += not is_occluded and candidates[i] != neighbours[slot]
            candidate_count = kept_count
