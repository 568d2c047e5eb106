"""NSGA-II's ranking of multi-objective scores: by Pareto front, then by crowding distance.

See Deb, Pratap, Agarwal and Meyarivan (2002). Higher scores are better.
"""

from typing import Any

import numpy as np

from ..genomes import Floats, Indices
from ..support.jit import kernel, subroutine
from .density import compute_sparsity

MAX_CROWDING_OBJECTIVES = 3
"""With more objectives, density by direction orders the last front that has survivors."""
NO_NEIGHBOUR = -1
BELOW = 0
ABOVE = 1
SIMD_BLOCK_SIZE = 64
"""A vectorised loop over a multiple of this many rows needs no scalar remainder loop."""


def compute_rank_and_crowding(scores: Floats, survivor_count: int | None = None) -> Floats:
    """Return one score for each row that orders the rows by front, then by crowding distance.

    Parameters
    ----------
    scores : ndarray of shape (row_count, objective_count)
    survivor_count : int, optional
        If given, the front that does not fit is pruned by removing its most crowded row repeatedly
        (Kukkonen and Deb, 2006). Removing those rows all at once would leave gaps in the front.

    Returns
    -------
    ndarray of shape (row_count,)
        Higher is better. Rows of front k have values in [−k, 1 − k).
    """
    objective_scores = scores.T.copy()
    values = np.empty(len(scores))
    orders = objective_scores.argsort()
    survivor_count = min(survivor_count or len(scores), len(scores))
    if len(objective_scores) <= MAX_CROWDING_OBJECTIVES:
        _fill_rank_and_crowding(objective_scores, orders, survivor_count, values)
        return values

    ranks = np.empty(len(scores), np.int64)
    _fill_ranks(objective_scores, orders, ranks)
    boundary_front = np.sort(ranks)[survivor_count - 1]
    members = (ranks == boundary_front).nonzero()[0]
    capacity = survivor_count - int((ranks < boundary_front).sum())
    values[:] = -ranks
    values[members] += compute_sparsity(scores.take(members, 0), capacity)
    return values


def compute_front_indices(scores: Floats) -> Indices:
    """Return the index of each row's Pareto front, which is 0 for non-dominated rows.

    `scores` has shape (row_count, objective_count), and the result has shape (row_count,). A row
    dominates earlier rows that equal it, so that duplicates cannot fill a front.
    """
    return -np.floor(compute_rank_and_crowding(scores)).astype(np.int64)


@kernel
def _fill_rank_and_crowding(
    objective_scores: Floats, orders: Indices, survivor_count: int, values: Floats
) -> None:
    """Fill `values`. `objective_scores` has a row per objective, and `orders` is its argsort."""
    objective_count, row_count = objective_scores.shape
    ranks, front_sizes, members = np.empty((3, row_count), np.int64)
    for objective in range(objective_count):
        _break_ties(objective_scores[objective:], orders[objective])
    if objective_count == 2:
        _sort_two_objectives(objective_scores[1], orders[0], values, ranks)
    else:
        buffer = np.zeros((objective_count + 2, row_count + SIMD_BLOCK_SIZE), np.int32)
        _sort_many_objectives(objective_scores, orders, buffer, ranks)

    neighbours = np.empty((2, row_count, objective_count), np.int64)
    front_ranges = np.empty((row_count, objective_count))
    _link_neighbours(objective_scores, ranks, orders, neighbours, front_ranges, members)
    for row in range(row_count):
        values[row] = _compute_crowding_distance(
            objective_scores, row, neighbours, front_ranges[ranks[row]]
        )

    boundary_front, boundary_capacity = _find_boundary_front(
        ranks, survivor_count, front_sizes, members
    )
    heap = members[: front_sizes[boundary_front]]
    ranges = front_ranges[boundary_front]
    _prune_front(objective_scores, heap, boundary_capacity, neighbours, ranges, values)
    for row in range(row_count):  # Map each distance monotonically from [-1, inf] into [0, 1).
        value = values[row]
        fraction = 0.75 - 0.25 / (1 + value) if value >= 0 else (1 + value) / 2
        values[row] = fraction - ranks[row]


@kernel
def _fill_ranks(objective_scores: Floats, orders: Indices, ranks: Indices) -> None:
    """Fill `ranks` with each row's front. The inputs are those of `_fill_rank_and_crowding`."""
    _break_ties(objective_scores, orders[0])
    buffer = np.zeros((len(objective_scores) + 2, len(ranks) + SIMD_BLOCK_SIZE), np.int32)
    _sort_many_objectives(objective_scores, orders, buffer, ranks)


@subroutine
def _break_ties(objective_scores: Floats, order: Indices) -> None:
    """Sort ties in the first objective by the others, so that only a later row can dominate.

    Identical rows are sorted by index, since NumPy's unstable sort depends on the processor.
    """
    for end in range(1, len(order)):
        row = order[end]
        index = end
        while index:
            other = order[index - 1]
            objective = 0
            while (
                objective < len(objective_scores) - 1
                and objective_scores[objective, other] == objective_scores[objective, row]
            ):
                objective += 1
            other_score = objective_scores[objective, other]
            row_score = objective_scores[objective, row]
            if other_score < row_score or (other_score == row_score and other < row):
                break
            order[index] = other
            index -= 1
        order[index] = row


@subroutine
def _sort_two_objectives(
    second_scores: Floats, order: Indices, front_maxima: Floats, ranks: Indices
) -> None:
    """Fill `ranks` by non-dominated sorting in O(n log n).

    In descending order of the first objective, each row joins the first front whose maximum in
    the second objective is lower than the row's, which is found by binary search.
    """
    front_count = 0
    for index in range(len(order) - 1, -1, -1):
        row = order[index]
        low = 0
        high = front_count
        while low < high:
            middle = (low + high) // 2
            if front_maxima[middle] >= second_scores[row]:
                low = middle + 1
            else:
                high = middle
        ranks[row] = low
        front_maxima[low] = second_scores[row]
        front_count = max(front_count, low + 1)


@subroutine
def _sort_many_objectives(
    objective_scores: Floats, orders: Indices, buffer: Any, ranks: Indices
) -> None:
    """Fill `ranks`: a row's front is one more than the highest front of a row that dominates it.

    Rows are visited in descending order of the first objective. `buffer` holds the other
    objectives in that order, as dense 32-bit ranks, so that the comparisons vectorise.
    """
    row_count = len(ranks)
    visit_indices = buffer[0]
    masked_bounds = buffer[-2]
    rank_bounds = buffer[-1]  # The minimum rank of a row that this one dominates. 0 if unvisited.
    for index in range(row_count):
        visit_indices[orders[0, row_count - 1 - index]] = index
    for objective in range(1, len(objective_scores)):
        dense_rank = 0
        previous_score = -np.inf
        for index in range(row_count):
            row = orders[objective, index]
            dense_rank += objective_scores[objective, row] > previous_score
            previous_score = objective_scores[objective, row]
            buffer[objective, visit_indices[row]] = dense_rank
    last_levels = buffer[len(objective_scores) - 1]
    for index in range(row_count):
        padded_count = (index + SIMD_BLOCK_SIZE - 1) // SIMD_BLOCK_SIZE * SIMD_BLOCK_SIZE
        # Zero the bound of every row that is worse than this one in some objective. A loop whose
        # input may be its output under another name would not be vectorised.
        levels = buffer[1]
        level = levels[index]
        for other in range(padded_count):
            bound = rank_bounds[other]
            masked_bounds[other] = bound if levels[other] >= level else np.int32(0)
        for objective in range(2, len(objective_scores) - 1):
            levels = buffer[objective]
            level = levels[index]
            for other in range(padded_count):
                masked_bounds[other] &= np.int32(-1) if levels[other] >= level else np.int32(0)
        rank = np.int32(0)
        last_level = last_levels[index]
        for other in range(padded_count):
            bound = masked_bounds[other]
            rank = max(rank, bound if last_levels[other] >= last_level else np.int32(0))
        ranks[orders[0, row_count - 1 - index]] = rank
        rank_bounds[index] = rank + 1


@subroutine
def _link_neighbours(
    objective_scores: Floats,
    ranks: Indices,
    orders: Indices,
    neighbours: Indices,
    front_ranges: Floats,
    last_rows: Indices,
) -> None:
    """Fill each row's `neighbours` within its front, and `front_ranges`, for every objective."""
    for objective in range(len(objective_scores)):
        for front in range(len(ranks)):
            last_rows[front] = NO_NEIGHBOUR
            front_ranges[front, objective] = 0.0
        for index in range(len(ranks)):
            row = orders[objective, index]
            below = last_rows[ranks[row]]
            last_rows[ranks[row]] = row
            neighbours[BELOW, row, objective] = below
            neighbours[ABOVE, row, objective] = NO_NEIGHBOUR
            if below != NO_NEIGHBOUR:
                neighbours[ABOVE, below, objective] = row
                gap = objective_scores[objective, row] - objective_scores[objective, below]
                front_ranges[ranks[row], objective] += gap


@subroutine
def _find_boundary_front(
    ranks: Indices, survivor_count: int, front_sizes: Indices, members: Indices
) -> tuple[int, int]:
    """Return the last front with survivors, and its survivor count. Its rows go in `members`."""
    for front in range(len(ranks)):
        front_sizes[front] = 0
    for row in range(len(ranks)):
        front_sizes[ranks[row]] += 1
    boundary_front = 0
    member_count = 0
    while boundary_front < len(front_sizes) - 1 and front_sizes[boundary_front] < survivor_count:
        survivor_count -= front_sizes[boundary_front]
        boundary_front += 1
    for row in range(len(ranks)):
        if ranks[row] == boundary_front:
            members[member_count] = row
            member_count += 1
    return boundary_front, survivor_count


@subroutine
def _compute_crowding_distance(
    objective_scores: Floats, row: int, neighbours: Indices, front_ranges: Floats
) -> float:
    """Return the sum of the normalised gaps between a row's neighbours, or inf at an extreme."""
    distance = 0.0
    for objective in range(len(objective_scores)):
        below = neighbours[BELOW, row, objective]
        above = neighbours[ABOVE, row, objective]
        if 0 < front_ranges[objective] < np.inf:
            if below == NO_NEIGHBOUR or above == NO_NEIGHBOUR:
                return np.inf
            gap = objective_scores[objective, above] - objective_scores[objective, below]
            distance += gap / front_ranges[objective]
    return distance


@subroutine
def _prune_front(
    objective_scores: Floats,
    heap: Indices,
    survivor_count: int,
    neighbours: Indices,
    front_ranges: Floats,
    values: Floats,
) -> None:
    """Remove the most crowded row until `survivor_count` remain.

    Removed rows get negative values, in ascending order of removal. A row's crowding distance can
    only grow as its neighbours are removed, so it is recomputed lazily, at the top of the heap.
    """
    heap_size = len(heap)
    for index in range(heap_size // 2 - 1, -1, -1):
        _sift_down(heap, heap_size, index, values)
    while heap_size > survivor_count:
        row = heap[0]
        previous_distance = values[row]
        values[row] = _compute_crowding_distance(objective_scores, row, neighbours, front_ranges)
        if not values[row] > previous_distance:
            values[row] = (survivor_count - heap_size) / len(heap)
            heap_size -= 1
            heap[0] = heap[heap_size]
            for objective in range(len(objective_scores)):
                below = neighbours[BELOW, row, objective]
                above = neighbours[ABOVE, row, objective]
                if below != NO_NEIGHBOUR:
                    neighbours[ABOVE, below, objective] = above
                if above != NO_NEIGHBOUR:
                    neighbours[BELOW, above, objective] = below
        _sift_down(heap, heap_size, 0, values)
    for index in range(heap_size):
        values[heap[index]] = _compute_crowding_distance(
            objective_scores, heap[index], neighbours, front_ranges
        )


@subroutine
def _sift_down(heap: Indices, size: int, index: int, values: Floats) -> None:
    """Restore the min-heap order of `heap` by `values`, starting from `index`."""
    row = heap[index]
    while 2 * index + 1 < size:
        child = 2 * index + 1
        child += values[heap[min(child + 1, size - 1)]] < values[heap[child]]
        if not values[heap[child]] < values[row]:
            break
        heap[index] = heap[child]
        index = child
    heap[index] = row
