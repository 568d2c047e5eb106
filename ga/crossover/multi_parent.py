"""Multi-parent crossovers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..genomes import Indices
from ..operators import Crossover
from ..support.checks import check_count
from ..support.draws import draw_cut_points
from .mask import POSITIONAL_KINDS


@dataclass(frozen=True)
class MultiParentCrossover(Crossover):
    """Base class of crossovers that recombine `parents` individuals, by default into one child."""

    parents: int = 3
    suits = POSITIONAL_KINDS

    def __post_init__(self) -> None:
        check_count(2, parents=self.parents)

    @property
    def family(self) -> tuple[int, int]:
        return self.parents, 1


class VotingCrossover(MultiParentCrossover):
    """The child takes each gene's most frequent allele among `parents`. Ties break at random."""

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        child = parents[0].copy()
        max_votes = np.zeros(child.shape, np.float32)
        for candidate in parents:
            votes = rng.random(child.shape, np.float32) / 2  # Noise below one vote breaks ties.
            for voter in parents:
                votes += candidate == voter
            child = np.where(votes > max_votes, candidate, child)
            max_votes = np.maximum(votes, max_votes)
        return [child]


class DiagonalCrossover(MultiParentCrossover):
    """Cut n `parents` at n − 1 points. Child i takes its segments from parents i, i + 1, and on."""

    @property
    def family(self) -> tuple[int, int]:
        return self.parents, self.parents

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        count, length = parents[0].shape
        return cross_diagonally(
            np.stack(parents), draw_cut_points(count, self.parents - 1, length, rng)
        )


class CenterOfMassCrossover(MultiParentCrossover):
    """The child is the mean of its `parents`."""

    suits = ("reals",)

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        return [np.clip(np.mean(parents, axis=0), *space.limits)]


def cross_diagonally(parents: NDArray[Any], cut_points: Indices) -> list[NDArray[Any]]:
    """Return the children of diagonal crossover.

    Parameters
    ----------
    parents : ndarray of shape (parent_count, mating_count, gene_count)
    cut_points : ndarray of shape (mating_count, cut_count)
        The index of the first gene after each cut.

    Returns
    -------
    list of parent_count ndarrays of shape (mating_count, length)
    """
    segment_indices = (cut_points.T[:, :, None] <= np.arange(parents.shape[2])).sum(axis=0)
    return [
        np.take_along_axis(parents, (segment_indices[None] + first) % len(parents), axis=0)[0]
        for first in range(len(parents))
    ]
