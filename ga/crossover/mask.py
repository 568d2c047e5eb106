"""Mask crossovers: the first child has the first parent's genes where the mask is 1."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..genomes import Indices
from ..operators import Crossover
from ..support.checks import check_count, check_probability
from ..support.draws import draw_cut_points
from ..support.jit import kernel

type Masks = NDArray[np.uint8]

POSITIONAL_KINDS: tuple[str, ...] = ("bits", "integers", "categories", "reals")
"""The space kinds in which every combination of valid gene values is a valid genome."""


class MaskCrossover(Crossover):
    """Base class of crossovers that are defined by their distribution of masks."""

    suits = POSITIONAL_KINDS

    @abstractmethod
    def draw_masks(self, count: int, length: int, rng: np.random.Generator) -> Masks:
        """Return random masks of zeros and ones, with shape (count, length)."""

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        first, second = parents
        return cross_by_mask(first, second, self.draw_masks(len(first), first.shape[1], rng))


@dataclass(frozen=True)
class NPointCrossover(MaskCrossover):
    """Cut both parents at the same `points` cut points, and swap alternate segments.

    A genome with fewer than `points` + 1 genes is cut between every two genes.
    """

    points: int

    def __post_init__(self) -> None:
        check_count(1, points=self.points)

    def draw_masks(self, count: int, length: int, rng: np.random.Generator) -> Masks:
        return _draw_point_masks(self.points, count, length, rng)


@dataclass(frozen=True)
class OnePointCrossover(MaskCrossover):
    """Cut both parents at the same random point, and swap their tails."""

    def draw_masks(self, count: int, length: int, rng: np.random.Generator) -> Masks:
        return _draw_point_masks(1, count, length, rng)


@dataclass(frozen=True)
class TwoPointCrossover(MaskCrossover):
    """Cut both parents at the same two random points, and swap the middle segments."""

    def draw_masks(self, count: int, length: int, rng: np.random.Generator) -> Masks:
        return _draw_point_masks(2, count, length, rng)


@dataclass(frozen=True)
class UniformCrossover(MaskCrossover):
    """Swap each gene of the parents with probability `swap`."""

    swap: float = 0.5

    def __post_init__(self) -> None:
        check_probability(swap=self.swap)

    def draw_masks(self, count: int, length: int, rng: np.random.Generator) -> Masks:
        if self.swap == 0.5:
            return draw_random_bits(count, length, rng)
        return (rng.random((count, length), np.float32) >= self.swap).view(np.uint8)


class DiscreteCrossover(UniformCrossover):
    """Discrete recombination: the name of uniform crossover for real-valued genes."""


def cross_by_mask(first: NDArray[Any], second: NDArray[Any], masks: Masks) -> Any:
    """Return the two batches of children that `masks` defines.

    Parameters
    ----------
    first, second : ndarray of shape (pair_count, gene_count)
        The parents.
    masks : ndarray of shape (pair_count, gene_count)
        1 where the first child inherits from `first`, and 0 where it inherits from `second`.

    Returns
    -------
    tuple of two ndarrays of shape (pair_count, length)
    """
    first_children = np.empty(first.shape, first.dtype)
    second_children = np.empty(first.shape, first.dtype)
    _exchange_genes(
        first.ravel(),
        second.ravel(),
        masks.ravel(),
        first_children.ravel(),
        second_children.ravel(),
    )
    return first_children, second_children


def draw_random_bits(count: int, length: int, rng: np.random.Generator) -> Masks:
    """Return uniform random bits of shape (count, length), using 64 bits of each raw word."""
    words = rng.bit_generator.random_raw(count * length // 64 + 1)
    return np.unpackbits(words.view(np.uint8), count=count * length).reshape(count, length)


def _draw_point_masks(cut_count: int, count: int, length: int, rng: np.random.Generator) -> Masks:
    masks = np.empty((count, length), np.uint8)
    _fill_point_masks(draw_cut_points(count, cut_count, length, rng), masks)
    return masks


@kernel
def _fill_point_masks(cut_points: Indices, masks: Masks) -> None:
    for i in range(len(masks)):
        start = 0
        for segment in range(cut_points.shape[1] + 1):
            end = cut_points[i, segment] if segment < cut_points.shape[1] else masks.shape[1]
            for j in range(np.uint64(start), np.uint64(end)):  # Unsigned: no wraparound check.
                masks[i, j] = 1 - segment % 2
            start = end


@kernel
def _exchange_genes(
    first: NDArray[Any],
    second: NDArray[Any],
    mask: Masks,
    first_children: NDArray[Any],
    second_children: NDArray[Any],
) -> None:
    for j in range(len(mask)):
        x = first[j]
        y = second[j]
        first_children[j], second_children[j] = (x, y) if mask[j] else (y, x)
