"""Map the unbounded points of a search distribution to genomes within their bounds.

A point's coordinates are fractions of each gene's range. Beyond a bound they are reflected, and
near it the map is quadratic, so that an optimum on the bound is a smooth one.
"""

import math
from typing import Any

import numpy as np

from ..genomes import Floats
from ..support.jit import kernel

MARGIN = 0.05
"""The distance from a bound within which the map is quadratic."""


def transform_to_box(points: Floats, space: Any) -> Floats:
    """Return the genomes of `space` for `points`. Both have shape (count, gene_count)."""
    genomes = np.empty(points.shape)
    low, high = space.limits
    _fill_genomes(points, low, high, genomes)
    return genomes


def transform_from_box(genome: Floats, space: Any) -> Floats:
    """Return a point that `transform_to_box` maps to `genome`, of shape (gene_count,)."""
    low, high = space.limits
    fractions = np.clip((genome - low) / np.where(high > low, high - low, 1), 0, 1)
    distances = np.minimum(fractions, 1 - fractions)  # To the nearer bound.
    distances = np.where(distances < MARGIN, np.sqrt(4 * MARGIN * distances) - MARGIN, distances)
    return np.asarray(np.where(fractions < 0.5, distances, 1 - distances))


@kernel
def _fill_genomes(points: Floats, low: Floats, high: Floats, genomes: Floats) -> None:
    period = 2 + 4 * MARGIN
    for i in range(len(points)):
        for j in range(len(low)):
            fraction = points[i, j]
            if not MARGIN <= fraction <= 1 - MARGIN:
                shifted = fraction + MARGIN
                fraction = abs(shifted - period * math.floor(shifted / period + 0.5)) - MARGIN
                below = max(MARGIN - fraction, 0.0)
                above = max(fraction - 1 + MARGIN, 0.0)
                fraction += (below**2 - above**2) / (4 * MARGIN)
            genomes[i, j] = min(max(low[j] + (high[j] - low[j]) * fraction, low[j]), high[j])
