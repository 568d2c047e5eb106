"""Evaluate an edge exchange on its endpoints alone, and rewrite the tour only if it is shorter.

Cut i removes the edge after position ``cuts[i]``. It creates two endpoints: 2i before the cut, and
2i + 1 after it. A new edge connects each endpoint to its partner, and a segment of the tour
connects it to its opposite endpoint.
"""

from typing import NamedTuple

import numpy as np

from evolvent.ga.genomes import Indices
from evolvent.ga.support.jit import subroutine

from .distances import CityArray, DistanceData, compute_distance, fill_positions, step_cyclically
from .local_search import RELATIVE_TOLERANCE

MAX_CUTS = 200
# The search for a merge of two subtours covers this many edges from each end of a segment.
MAX_MERGE_SEARCH_DEPTH = 50


class ExchangeBuffers(NamedTuple):
    """Preallocated scratch arrays.

    Attributes
    ----------
    cuts : ndarray
        The tour position of each cut.
    sorted_cuts : ndarray
        The cut indices, sorted by position.
    partners, opposites, subtour_ids : ndarray
        For each endpoint: the endpoint across its new edge, the one across its segment, and its
        subtour.
    new_tour : ndarray
        Space for the rewritten tour.
    """

    cuts: Indices
    sorted_cuts: Indices
    partners: Indices
    opposites: Indices
    subtour_ids: Indices
    new_tour: CityArray


@subroutine
def try_edge_exchange(
    distance_data: DistanceData,
    tour: CityArray,
    positions: CityArray,
    cycle: CityArray,
    buffers: ExchangeBuffers,
) -> bool:
    """Apply an AB-cycle to `tour` and merge the resulting subtours, if that shortens the tour.

    Parameters
    ----------
    distance_data : DistanceData
    tour, positions : ndarray of shape (city_count,)
        The tour and its inverse permutation. Both are updated in place.
    cycle : ndarray
        The cities of the AB-cycle. Its even edges are removed, and its odd edges are added.
    buffers : ExchangeBuffers

    Returns
    -------
    bool
        Whether the tour changed.
    """
    city_count = len(tour)
    cut_count = len(cycle) // 2
    gain = 0.0
    removed = 0.0
    if cut_count > MAX_CUTS:
        return False
    for cut in range(cut_count):
        a = cycle[2 * cut]
        b = cycle[2 * cut + 1]
        c = cycle[(2 * cut + 2) % len(cycle)]
        after_a = step_cyclically(positions[a], 1, city_count)
        after_b = step_cyclically(positions[b], 1, city_count)
        if positions[b] != after_a and positions[a] != after_b:
            return False  # An earlier exchange removed this edge.
        removed += compute_distance(distance_data, a, b)
        gain += compute_distance(distance_data, a, b) - compute_distance(distance_data, b, c)
    if gain <= RELATIVE_TOLERANCE * removed:
        return False
    for cut in range(cut_count):
        a = cycle[2 * cut]
        b = cycle[2 * cut + 1]
        is_forward = positions[b] == step_cyclically(positions[a], 1, city_count)
        _add_cut(buffers, cut, positions[a] if is_forward else positions[b])
    for cut in range(cut_count):
        next_index = (cut + 1) % cut_count
        _connect_endpoints(
            buffers,
            _get_endpoint(buffers, cut, positions[cycle[2 * cut + 1]]),
            _get_endpoint(buffers, next_index, positions[cycle[2 * next_index]]),
        )
    smallest = _label_subtours(buffers, cut_count, city_count)
    while smallest >= 0:
        if cut_count + 2 > MAX_CUTS:
            return False
        gain -= _merge_subtour(distance_data, tour, positions, buffers, cut_count, smallest)
        cut_count += 2
        if gain <= RELATIVE_TOLERANCE * removed:
            return False
        smallest = _label_subtours(buffers, cut_count, city_count)
    _rewrite_tour(tour, buffers, cut_count)
    fill_positions(tour, positions)
    return True


@subroutine
def _add_cut(buffers: ExchangeBuffers, cut: int, position: int) -> None:
    buffers.cuts[cut] = position
    rank = cut
    while rank and buffers.cuts[buffers.sorted_cuts[rank - 1]] > position:
        buffers.sorted_cuts[rank] = buffers.sorted_cuts[rank - 1]
        rank -= 1
    buffers.sorted_cuts[rank] = cut


@subroutine
def _get_endpoint(buffers: ExchangeBuffers, cut: int, position: int) -> int:
    """Return the endpoint of `cut` that is at `position`."""
    return 2 * cut if buffers.cuts[cut] == position else 2 * cut + 1


@subroutine
def _connect_endpoints(buffers: ExchangeBuffers, endpoint: int, other: int) -> None:
    buffers.partners[endpoint] = other
    buffers.partners[other] = endpoint


@subroutine
def _get_segment(buffers: ExchangeBuffers, endpoint: int, city_count: int) -> tuple[int, int, int]:
    """Return the position of `endpoint`, the direction into its segment, and the segment length."""
    own_cut = buffers.cuts[endpoint // 2]
    opposite_cut = buffers.cuts[buffers.opposites[endpoint] // 2]
    if endpoint % 2:
        return step_cyclically(own_cut, 1, city_count), 1, (opposite_cut - own_cut) % city_count
    return own_cut, -1, (own_cut - opposite_cut) % city_count


@subroutine
def _label_subtours(buffers: ExchangeBuffers, cut_count: int, city_count: int) -> int:
    """Label each subtour with one of its endpoints.

    Return the label of the smallest subtour, or -1 if the tour is connected.
    """
    for rank in range(cut_count):
        start = 2 * buffers.sorted_cuts[rank] + 1
        endpoint = 2 * buffers.sorted_cuts[step_cyclically(rank, 1, cut_count)]
        buffers.opposites[start] = endpoint
        buffers.opposites[endpoint] = start
        buffers.subtour_ids[start] = -1
        buffers.subtour_ids[endpoint] = -1
    smallest = -1
    min_size = city_count
    for first in range(2 * cut_count):
        endpoint = first
        subtour_size = 0
        while buffers.subtour_ids[endpoint] < 0:
            buffers.subtour_ids[endpoint] = first
            buffers.subtour_ids[buffers.opposites[endpoint]] = first
            subtour_size += _get_segment(buffers, endpoint, city_count)[2]
            endpoint = buffers.partners[buffers.opposites[endpoint]]
        if 0 < subtour_size < min_size:
            smallest = first
            min_size = subtour_size
    return smallest


@subroutine
def _find_next_cut(buffers: ExchangeBuffers, cut_count: int, position: int) -> int:
    """Return the first cut at or after `position`, cyclically."""
    low = 0
    high = cut_count
    while low < high:
        middle = (low + high) // 2
        if buffers.cuts[buffers.sorted_cuts[middle]] < position:
            low = middle + 1
        else:
            high = middle
    return int(buffers.sorted_cuts[low if low < cut_count else 0])


@subroutine
def _merge_subtour(
    distance_data: DistanceData,
    tour: CityArray,
    positions: CityArray,
    buffers: ExchangeBuffers,
    cut_count: int,
    subtour_id: int,
) -> float:
    """Merge a subtour into another, replacing edges a-b and c-d with a-c and b-d.

    The cheapest such exchange is applied, and its cost is returned.
    """
    city_count = len(tour)
    min_cost = np.inf
    best = 0, 0, 0, 0
    for endpoint in range(2 * cut_count):
        if buffers.subtour_ids[endpoint] != subtour_id:
            continue
        position_a, direction, segment_length = _get_segment(buffers, endpoint, city_count)
        for _ in range(min(segment_length - 1, MAX_MERGE_SEARCH_DEPTH)):
            position_b = step_cyclically(position_a, direction, city_count)
            a = tour[position_a]
            b = tour[position_b]
            length_ab = compute_distance(distance_data, a, b)
            for c in distance_data.neighbours[a]:
                position_c = positions[c]
                next_cut = _find_next_cut(buffers, cut_count, position_c)
                if buffers.subtour_ids[2 * next_cut] == subtour_id:
                    continue
                for side in range(-1, 2, 2):
                    position_d = step_cyclically(position_c, side, city_count)
                    nearest_cut = next_cut if side > 0 else buffers.opposites[2 * next_cut] // 2
                    edge_position = position_c if side > 0 else position_d
                    if buffers.cuts[nearest_cut] == edge_position:
                        continue  # Edge c-d is already cut.
                    d = tour[position_d]
                    cost = compute_distance(distance_data, a, c)
                    cost += compute_distance(distance_data, b, d)
                    cost -= length_ab + compute_distance(distance_data, c, d)
                    if cost < min_cost:
                        min_cost = cost
                        best = (position_a, position_b, position_c, position_d)
            position_a = position_b
    position_a, position_b, position_c, position_d = best
    is_ab_forward = position_b == step_cyclically(position_a, 1, city_count)
    is_cd_forward = position_d == step_cyclically(position_c, 1, city_count)
    _add_cut(buffers, cut_count, position_a if is_ab_forward else position_b)
    _add_cut(buffers, cut_count + 1, position_c if is_cd_forward else position_d)
    _connect_endpoints(
        buffers,
        _get_endpoint(buffers, cut_count, position_a),
        _get_endpoint(buffers, cut_count + 1, position_c),
    )
    _connect_endpoints(
        buffers,
        _get_endpoint(buffers, cut_count, position_b),
        _get_endpoint(buffers, cut_count + 1, position_d),
    )
    return min_cost


@subroutine
def _rewrite_tour(tour: CityArray, buffers: ExchangeBuffers, cut_count: int) -> None:
    city_count = len(tour)
    endpoint = 1
    written_count = 0
    for _ in range(cut_count):
        position, direction, segment_length = _get_segment(buffers, endpoint, city_count)
        for _ in range(segment_length):
            buffers.new_tour[written_count] = tour[position]
            position = step_cyclically(position, direction, city_count)
            written_count += 1
        endpoint = buffers.partners[buffers.opposites[endpoint]]
    for position in range(city_count):
        tour[position] = buffers.new_tour[position]
