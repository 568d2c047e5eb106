"""Permutation mutations. Each is defined by two random positions in a genome."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..genomes import Indices
from ..operators import Exactly, Mutation, check_rate, draw_mask
from ..support.draws import draw_pairs
from ..support.jit import RngState, draw_integer, kernel, seed_rng_states

type PermutationArray = NDArray[np.int32]


@dataclass(frozen=True)
class PermutationMutation(Mutation):
    """Base class: rearrange a genome with probability `rate`, or `Exactly` that fraction."""

    rate: float | Exactly = 1.0
    suits = ("permutations",)

    def __post_init__(self) -> None:
        check_rate(self.rate)

    def draw_positions(self, count: int, length: int, rng: np.random.Generator) -> Indices:
        """Return two distinct positions below `length` for each genome, with shape (count, 2)."""
        return draw_pairs(count, length, rng)

    @abstractmethod
    def rearrange(
        self,
        genomes: PermutationArray,
        row_indices: Indices,
        positions: Indices,
        rng: np.random.Generator,
    ) -> None:
        """Mutate some genomes in place.

        Parameters
        ----------
        genomes : ndarray of shape (genome_count, gene_count)
        row_indices : ndarray of shape (count,)
            The genomes to mutate.
        positions : ndarray of shape (count, 2)
            The two positions that define each mutation.
        rng : numpy.random.Generator
        """

    def __call__(
        self, genomes: PermutationArray, space: Any, rng: np.random.Generator
    ) -> PermutationArray:
        count, length = genomes.shape
        genomes = genomes.copy()
        if length > 1:
            row_indices = draw_mask(self.rate, count, rng).nonzero()[0]
            self.rearrange(
                genomes, row_indices, self.draw_positions(len(row_indices), length, rng), rng
            )
        return genomes


class Swap(PermutationMutation):
    """With probability `rate`, exchange two items of a genome."""

    def rearrange(
        self,
        genomes: PermutationArray,
        row_indices: Indices,
        positions: Indices,
        rng: np.random.Generator,
    ) -> None:
        genomes[row_indices[:, None], positions] = genomes[row_indices[:, None], positions[:, ::-1]]


class Insert(PermutationMutation):
    """With probability `rate`, pick two items and move the second next to the first.

    The second may lie on either side of the first, and stays on that side.
    """

    def draw_positions(self, count: int, length: int, rng: np.random.Generator) -> Indices:
        return rng.permuted(draw_pairs(count, length, rng), axis=1)

    def rearrange(
        self,
        genomes: PermutationArray,
        row_indices: Indices,
        positions: Indices,
        rng: np.random.Generator,
    ) -> None:
        _insert_items(genomes, row_indices, positions)


class Inversion(PermutationMutation):
    """With probability `rate`, reverse the segment between two positions."""

    def rearrange(
        self,
        genomes: PermutationArray,
        row_indices: Indices,
        positions: Indices,
        rng: np.random.Generator,
    ) -> None:
        _invert_segments(genomes, row_indices, positions)


class Scramble(PermutationMutation):
    """With probability `rate`, shuffle the segment between two positions."""

    def rearrange(
        self,
        genomes: PermutationArray,
        row_indices: Indices,
        positions: Indices,
        rng: np.random.Generator,
    ) -> None:
        _scramble_segments(genomes, row_indices, positions, seed_rng_states(rng))


@kernel
def _insert_items(genomes: PermutationArray, row_indices: Indices, positions: Indices) -> None:
    for i in range(len(row_indices)):
        genome = genomes[row_indices[i]]
        anchor = positions[i, 0]
        position = positions[i, 1]
        item = genome[position]
        step = 1 if anchor > position else -1
        while position + step != anchor:
            genome[position] = genome[position + step]
            position += step
        genome[position] = item


@kernel
def _invert_segments(genomes: PermutationArray, row_indices: Indices, positions: Indices) -> None:
    for i in range(len(row_indices)):
        segment = genomes[row_indices[i], positions[i, 0] : positions[i, 1] + 1]
        for j in range(len(segment) // 2):
            mirror = np.uint64(len(segment) - 1 - j)
            segment[j], segment[mirror] = segment[mirror], segment[j]


@kernel
def _scramble_segments(
    genomes: PermutationArray, row_indices: Indices, positions: Indices, rng_state: RngState
) -> None:
    for i in range(len(row_indices)):
        segment = genomes[row_indices[i], positions[i, 0] : positions[i, 1] + 1]
        for j in range(1, len(segment)):
            other = draw_integer(rng_state, j + 1)
            segment[j], segment[other] = segment[other], segment[j]
