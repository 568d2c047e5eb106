"""Permutation crossovers that preserve the relative order or the positions of items."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..genomes import Indices
from ..mutation.permutation import PermutationArray
from ..operators import Crossover
from ..support.draws import draw_pairs
from ..support.jit import kernel
from .mask import Masks, cross_by_mask

UNVISITED = 2


class SegmentCrossover(Crossover):
    """Base class: a child keeps a random segment of one parent, and the other supplies the rest."""

    suits = ("permutations",)

    @abstractmethod
    def fill_children(
        self,
        receivers: PermutationArray,
        donors: PermutationArray,
        segments: Indices,
        children: PermutationArray,
    ) -> None:
        """Write one child for each pair: a segment of `receivers`, completed from `donors`."""

    def cross(
        self, first: PermutationArray, second: PermutationArray, segments: Indices
    ) -> PermutationArray:
        """Return both children of each pair, with shape (2, pair_count, length).

        `first` and `second` have shape (pair_count, length). `segments`, of shape (pair_count, 2),
        holds the start and the exclusive end of each segment.
        """
        children = np.empty((2, *first.shape), first.dtype)
        self.fill_children(first, second, segments, children[0])
        self.fill_children(second, first, segments, children[1])
        return children

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        first, second = parents
        return self.cross(first, second, draw_pairs(len(first), first.shape[1] + 1, rng))


@dataclass(frozen=True)
class OrderCrossover(SegmentCrossover):
    """Davis's order crossover (OX). Keep a segment, and the other parent's order for the rest.

    Reading and writing both start after the segment, and wrap around.
    """

    def fill_children(
        self,
        receivers: PermutationArray,
        donors: PermutationArray,
        segments: Indices,
        children: PermutationArray,
    ) -> None:
        length = receivers.shape[1]
        is_missing = np.empty(length, np.uint8)
        remaining_items = np.empty(length + 1, np.int32)
        _fill_order_children(receivers, donors, segments, children, is_missing, remaining_items)


@dataclass(frozen=True)
class PartiallyMappedCrossover(SegmentCrossover):
    """Goldberg and Lingle's PMX. Keep a segment, and take the other genes from the other parent.

    An item that the segment already has is replaced by the one that it displaced.
    """

    def fill_children(
        self,
        receivers: PermutationArray,
        donors: PermutationArray,
        segments: Indices,
        children: PermutationArray,
    ) -> None:
        positions = np.empty(receivers.shape[1], np.int32)
        _fill_pmx_children(receivers, donors, segments, children, positions)


@dataclass(frozen=True)
class CycleCrossover(Crossover):
    """Oliver's cycle crossover (CX). Copy cycles of positions from the parents alternately.

    Every item keeps the position that it has in one of the parents.
    """

    suits = ("permutations",)

    def cross(self, first: PermutationArray, second: PermutationArray) -> Any:
        """Return two batches of children, of the same shape as `first` and `second`."""
        masks = np.full(first.shape, UNVISITED, np.uint8)
        _fill_cycle_masks(first, second, masks, np.empty(first.shape[1], np.int32))
        return cross_by_mask(first, second, masks)

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        return self.cross(*parents)


@kernel
def _fill_order_children(
    receivers: PermutationArray,
    donors: PermutationArray,
    segments: Indices,
    children: PermutationArray,
    is_missing: NDArray[np.uint8],
    remaining_items: PermutationArray,
) -> None:
    length = children.shape[1]
    for i in range(len(children)):
        start = segments[i, 0]
        end = segments[i, 1]
        for j in range(length):
            is_missing[j] = 1
        for j in range(np.uint64(start), np.uint64(end)):  # Unsigned: no wraparound check.
            children[i, j] = receivers[i, j]
            is_missing[np.uint32(receivers[i, j])] = 0
        # Branchless filter: write every item, and advance only past those that the child lacks.
        item_count = np.uint64(0)
        for first, last in ((end, length), (0, end)):
            for j in range(np.uint64(first), np.uint64(last)):
                item = donors[i, j]
                remaining_items[item_count] = item
                item_count += is_missing[np.uint32(item)]
        for j in range(length - end):
            children[i, np.uint64(end + j)] = remaining_items[j]
        for j in range(start):
            children[i, j] = remaining_items[np.uint64(length - end + j)]


@kernel
def _fill_pmx_children(
    receivers: PermutationArray,
    donors: PermutationArray,
    segments: Indices,
    children: PermutationArray,
    positions: PermutationArray,
) -> None:
    for i in range(len(children)):
        child = children[i]
        for j in range(len(child)):
            child[j] = donors[i, j]
            positions[child[j]] = j
        for j in range(segments[i, 0], segments[i, 1]):
            item = receivers[i, j]
            displaced = child[j]
            child[positions[item]] = displaced
            child[j] = item
            positions[displaced] = positions[item]


@kernel
def _fill_cycle_masks(
    first: PermutationArray, second: PermutationArray, masks: Masks, positions: PermutationArray
) -> None:
    for i in range(len(masks)):
        for j in range(len(positions)):
            positions[first[i, j]] = j
        mask_value = 1
        for start in range(len(positions)):
            if masks[i, start] == UNVISITED:
                j = start
                while masks[i, j] == UNVISITED:
                    masks[i, j] = mask_value
                    j = positions[second[i, j]]
                mask_value = 1 - mask_value
