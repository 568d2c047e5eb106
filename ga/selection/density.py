"""Density by direction, which replaces the crowding distance for four or more objectives.

With many objectives, nearly every row is non-dominated, and crowding distance favours rows that are
far from the Pareto front, since those have no neighbours. Here, rows are neighbours if they lie in
similar directions from the ideal point, and the one that is farther from that point is the more
crowded. The rows serve as each other's reference directions, so the front may have any shape.
Higher scores are better.
"""

import math
from typing import Any

import numpy as np

from ..genomes import Floats, Indices
from ..support.jit import kernel, subroutine

MAX_SCORE = np.finfo(float).max / 2
"""Scores are clipped to this magnitude, so that every difference is finite."""
MIN_GAP = 1e-6
"""The smallest fraction of an objective's range that is used as a divisor."""
MAX_RELATIVE_NORM = 3.0
"""A row is an outlier if its distance from the ideal point exceeds this multiple of the typical."""
RESCALING_COUNT = 2
SURVIVOR_VALUE = 0.5


@kernel
def compute_sparsity(scores: Floats, survivor_count: int) -> Floats:
    """Return a value from 0 to 0.5 for each row of one front. The most crowded has the lowest.

    `scores` has shape (row_count, objective_count). The most crowded row is removed repeatedly
    until `survivor_count` remain. Those get 0.5, and the others less, in order of removal.
    """
    row_count, objective_count = scores.shape
    directions = np.empty((objective_count, row_count), np.float32)
    weights, buffer = np.empty((2, row_count), np.float32)
    _fill_gaps(scores, directions)
    _fill_squared_norms(directions, weights)
    for _ in range(RESCALING_COUNT):
        _rescale_gaps(directions, weights)
        _fill_squared_norms(directions, weights)
    _convert_to_directions(directions)

    distances, values = np.empty((2, row_count))
    neighbours = np.empty(row_count, np.int64)
    for row in range(row_count):
        _find_neighbour(directions, weights, row, buffer, distances, neighbours)
        values[row] = SURVIVOR_VALUE
    removed_count = 0
    while removed_count < row_count - survivor_count:
        row = _find_minimum(distances)
        # A distance only grows as neighbours are removed, so it is recomputed lazily.
        if weights[neighbours[row]] == np.inf:
            _find_neighbour(directions, weights, row, buffer, distances, neighbours)
            continue
        weights[row] = np.inf
        distances[row] = np.inf
        values[row] = SURVIVOR_VALUE * removed_count / row_count
        removed_count += 1
    return values


@subroutine
def _fill_gaps(scores: Floats, gaps: Any) -> None:
    """Fill `gaps`, a row per objective, with each score's distance from the best. The mean is 1."""
    for objective in range(len(gaps)):
        best = -MAX_SCORE
        worst = MAX_SCORE
        for score in scores[:, objective]:
            best = max(best, min(score, MAX_SCORE))
            worst = min(worst, max(score, -MAX_SCORE))
        total = MIN_GAP
        for row in range(len(scores)):
            gap = best - min(max(scores[row, objective], worst), best)
            gaps[objective, row] = gap / (best - worst) if gap else 0.0
            total += gaps[objective, row]
        _multiply(gaps[objective], len(scores) / total)


@subroutine
def _fill_squared_norms(gaps: Any, squared_norms: Any) -> None:
    for row in range(len(squared_norms)):
        squared_norms[row] = MIN_GAP**2
    for objective in range(len(gaps)):
        for row in range(len(squared_norms)):
            squared_norms[row] += gaps[objective, row] ** 2


@subroutine
def _rescale_gaps(gaps: Any, squared_norms: Any) -> None:
    """Scale each objective's `gaps` to a maximum of 1, among the rows that are not outliers."""
    log_sum = 0.0
    for squared_norm in squared_norms:
        log_sum += math.log(squared_norm)
    limit = MAX_RELATIVE_NORM**2 * math.exp(log_sum / len(squared_norms))
    for objective in range(len(gaps)):
        max_gap = MIN_GAP
        max_inlier_gap = 0.0
        for row in range(len(squared_norms)):
            max_gap = max(max_gap, gaps[objective, row])
            if squared_norms[row] <= limit:
                max_inlier_gap = max(max_inlier_gap, gaps[objective, row])
        _multiply(gaps[objective], 1 / (max_inlier_gap if max_inlier_gap > MIN_GAP else max_gap))


@subroutine
def _convert_to_directions(gaps: Any) -> None:
    """Scale each row's `gaps` to sum to about 1."""
    for row in range(gaps.shape[1]):
        total = MIN_GAP
        for objective in range(len(gaps)):
            total += gaps[objective, row]
        _multiply(gaps[:, row], 1 / total)


@subroutine
def _multiply(values: Any, factor: float) -> None:
    for index in range(len(values)):
        values[index] *= np.float32(factor)


@subroutine
def _find_neighbour(
    directions: Any, weights: Any, row: int, buffer: Any, distances: Floats, neighbours: Indices
) -> None:
    """Store the nearest neighbour of `row`, and its distance.

    That is the squared distance of their directions, times the neighbour's weight over the row's.
    A weight is a squared distance from the ideal point, or infinite if the row was removed.
    """
    for other in range(len(buffer)):
        buffer[other] = MIN_GAP**2  # Keeps the product with an infinite weight defined.
    buffer[row] = np.inf
    for objective in range(len(directions)):
        coordinates = directions[objective]
        coordinate = coordinates[row]
        for other in range(len(buffer)):
            difference = coordinate - coordinates[other]
            buffer[other] += difference * difference
    for other in range(len(buffer)):
        buffer[other] *= weights[other]
    neighbours[row] = _find_minimum(buffer)
    distances[row] = buffer[neighbours[row]] / weights[row]


@subroutine
def _find_minimum(values: Any) -> int:
    """Return the index of the first minimum of `values`."""
    min_index = 0
    minimum = values[0]
    for index in range(len(values)):
        if values[index] < minimum:
            min_index = index
            minimum = values[index]
    return min_index
