"""Draw random gene indices and cut points."""

import math

import numpy as np

from ..genomes import Indices
from .jit import RngState, draw_integer, draw_uniform, kernel, seed_rng_states

# The probability of drawing more than twice the expected number of sites, plus this, is < 1e-50.
BUFFER_MARGIN = 100


def draw_sites(rate: float, total: int, rng: np.random.Generator) -> Indices:
    """Return sorted indices below `total`, each included independently with probability `rate`.

    The gaps between them are drawn from a geometric distribution, so the cost is per result.
    """
    if rate in (0, 1):
        return np.arange(total if rate == 1 else 0)
    indices = np.empty(min(int(2 * rate * total) + BUFFER_MARGIN, total), np.int64)
    mean_gap = -1 / math.log1p(-rate)
    return indices[: _fill_sites(seed_rng_states(rng), mean_gap, total, indices)]


def draw_subsets(count: int, size: int, limit: int, rng: np.random.Generator) -> Indices:
    """Return shape (count, size): each row holds distinct sorted integers below `limit`."""
    rows = np.empty((count, size), np.int64)
    _fill_subsets(seed_rng_states(rng), limit, rows)
    return rows


def draw_pairs(count: int, limit: int, rng: np.random.Generator) -> Indices:
    """Return shape (count, 2): each row holds two distinct sorted integers below `limit`."""
    return draw_subsets(count, 2, limit, rng)


def draw_cut_points(count: int, point_count: int, length: int, rng: np.random.Generator) -> Indices:
    """Return `count` rows of distinct sorted cut points, from 1 to `length` - 1.

    A row has `point_count` of them, or all `length` - 1 if that is fewer.
    """
    return draw_subsets(count, min(point_count, length - 1), length - 1, rng) + 1


@kernel
def _fill_sites(rng_state: RngState, mean_gap: float, total: int, out: Indices) -> int:
    index = -1
    for count in range(len(out)):
        gap = -math.log(1 - draw_uniform(rng_state)) * mean_gap
        if not gap < total - 1 - index:
            return count
        index += int(gap) + 1
        out[count] = index
    return len(out)


@kernel
def _fill_subsets(rng_state: RngState, limit: int, rows: Indices) -> None:
    for i in range(len(rows)):
        for drawn_count in range(rows.shape[1]):
            # Draw a rank among the remaining integers, then skip those already drawn.
            value = draw_integer(rng_state, limit - drawn_count)
            position = 0
            while position < drawn_count and rows[i, position] <= value:
                value += 1
                position += 1
            for j in range(drawn_count, position, -1):
                rows[i, j] = rows[i, j - 1]
            rows[i, position] = value
