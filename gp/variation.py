"""Crossover and mutation of trees. Each preserves the types and the depth and size limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from evolvent.ga.genomes import Indices, Ragged
from evolvent.ga.operators import Crossover, Mutation, draw_mask
from evolvent.ga.support.checks import check_count, check_probability

from .builder import TreeBuilder

KOZA_INTERNAL_PROBABILITY = 0.9


class TreeSpace(Protocol):
    """The part of `Trees` that these operators use."""

    @property
    def builder(self) -> TreeBuilder: ...


@dataclass(frozen=True)
class SubtreeCrossover(Crossover):
    """Swap two random subtrees of the same type, one from each parent.

    An offspring that would exceed the depth or size limit is a copy of its parent.

    Parameters
    ----------
    inner : float
        The probability that a crossover point is an internal node rather than a leaf.
    """

    inner: float = KOZA_INTERNAL_PROBABILITY
    suits = ("trees",)

    def __post_init__(self) -> None:
        check_probability(inner=self.inner)

    def __call__(
        self, parents: Sequence[Ragged], space: TreeSpace, rng: np.random.Generator
    ) -> Sequence[Ragged]:
        first, second = parents
        builder = space.builder
        first_points = builder.choose_points(
            first.data, first.offsets[:-1], first.offsets[1:], self.inner, rng
        )
        type_ids = builder.get_type_ids(first.data, first_points)
        second_points = builder.choose_points(
            second.data, second.offsets[:-1], second.offsets[1:], self.inner, rng, type_ids
        )
        offspring = (
            builder.splice_subtrees(first, first_points, second.data, second_points),
            builder.splice_subtrees(second, second_points, first.data, first_points),
        )
        return tuple(builder.repair_variables(trees, rng) for trees in offspring)


@dataclass(frozen=True)
class TreeMutation(Mutation):
    """Base class of the mutations that change a tree at one node, with probability `rate`."""

    rate: float = 1.0
    suits = ("trees",)

    def __post_init__(self) -> None:
        check_probability(rate=self.rate)

    def _choose_points(self, trees: Ragged, rng: np.random.Generator) -> Indices:
        """Return a uniform random node of each tree, or -1 for a tree that is not mutated."""
        points = trees.offsets[:-1] + rng.integers(trees.lengths)
        return np.where(draw_mask(self.rate, len(trees), rng), points, -1)

    def _choose_internal_points(
        self, trees: Ragged, builder: TreeBuilder, rng: np.random.Generator
    ) -> Indices:
        points = builder.choose_points(trees.data, trees.offsets[:-1], trees.offsets[1:], 1, rng)
        return np.where(draw_mask(self.rate, len(trees), rng), points, -1)


@dataclass(frozen=True)
class SubtreeMutation(TreeMutation):
    """Replace a random subtree with a new random one.

    Parameters
    ----------
    rate : float
        The probability of mutating each tree.
    depth : int
        The maximum depth of the new subtree.
    """

    depth: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(0, depth=self.depth)

    def __call__(self, genomes: Ragged, space: TreeSpace, rng: np.random.Generator) -> Ragged:
        points = self._choose_points(genomes, rng)
        return _replace_subtrees(genomes, points, self.depth, space.builder, rng)


@dataclass(frozen=True)
class ShrinkMutation(TreeMutation):
    """Replace a random internal node's subtree with a leaf, or the shallowest tree of its type.

    Parameters
    ----------
    rate : float
        The probability of mutating each tree.
    """

    def __call__(self, genomes: Ragged, space: TreeSpace, rng: np.random.Generator) -> Ragged:
        points = self._choose_internal_points(genomes, space.builder, rng)
        return _replace_subtrees(genomes, points, 0, space.builder, rng)


@dataclass(frozen=True)
class HoistMutation(TreeMutation):
    """Replace a random internal node's subtree with one of its own subtrees of the same type.

    Parameters
    ----------
    rate : float
        The probability of mutating each tree.
    """

    def __call__(self, genomes: Ragged, space: TreeSpace, rng: np.random.Generator) -> Ragged:
        builder = space.builder
        nodes = genomes.data
        points = self._choose_internal_points(genomes, builder, rng)
        ends = np.where(points < 0, 0, points + nodes["size"][points])
        type_ids = builder.get_type_ids(nodes, points)
        donor_points = builder.choose_points(
            nodes, points + 1, ends, KOZA_INTERNAL_PROBABILITY, rng, type_ids
        )
        offspring = builder.splice_subtrees(genomes, points, nodes, donor_points)
        return builder.repair_variables(offspring, rng)


@dataclass(frozen=True)
class InsertionMutation(TreeMutation):
    """Wrap a random subtree in a new random tree, which keeps it as an operand: x becomes x + 1.

    A tree is unchanged if the new one has no operand of the subtree's type.

    Parameters
    ----------
    rate : float
        The probability of mutating each tree.
    depth : int
        The maximum depth of the new tree.
    """

    depth: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(1, depth=self.depth)

    def __call__(self, genomes: Ragged, space: TreeSpace, rng: np.random.Generator) -> Ragged:
        builder = space.builder
        points = self._choose_points(genomes, rng)
        type_ids = builder.get_type_ids(genomes.data, points)
        depths = np.full(len(points), self.depth)
        wrappers = builder.grow_trees(type_ids, depths, np.ones_like(depths), rng)
        operands = builder.choose_points(
            wrappers.data, wrappers.offsets[:-1] + 1, wrappers.offsets[1:], 0, rng, type_ids
        )
        wrappers = builder.splice_subtrees(wrappers, operands, genomes.data, points)
        donor_points = np.where(operands < 0, -1, wrappers.offsets[:-1])
        offspring = builder.splice_subtrees(genomes, points, wrappers.data, donor_points)
        return builder.repair_variables(offspring, rng)


@dataclass(frozen=True)
class DeletionMutation(TreeMutation):
    """Replace a random internal node with one of its children of the same type: x + 1 becomes x.

    Parameters
    ----------
    rate : float
        The probability of mutating each tree.
    """

    def __call__(self, genomes: Ragged, space: TreeSpace, rng: np.random.Generator) -> Ragged:
        builder = space.builder
        tables = builder.grammar.tables
        nodes = genomes.data
        points = self._choose_internal_points(genomes, builder, rng)
        opcodes = nodes["op"][points]
        is_argument = np.arange(tables.argument_types.shape[1]) < tables.arity[opcodes, None]
        has_type = tables.argument_types[opcodes] == tables.return_types[opcodes, None]
        is_candidate = is_argument & has_type & (points >= 0)[:, None]
        slots = (is_candidate * (1 + rng.random(is_candidate.shape))).argmax(axis=1)
        children = np.where(is_candidate.any(axis=1), points + 1, -1)
        for slot in range(slots.max(initial=0)):
            children += np.where(slot < slots, nodes["size"][children], 0)
        offspring = builder.splice_subtrees(genomes, points, nodes, children)
        return builder.repair_variables(offspring, rng)


@dataclass(frozen=True)
class PointMutation(TreeMutation):
    """Replace a random node's symbol with another of the same signature, or resample a constant.

    Parameters
    ----------
    rate : float
        The probability of mutating each tree.
    """

    def __call__(self, genomes: Ragged, space: TreeSpace, rng: np.random.Generator) -> Ragged:
        grammar = space.builder.grammar
        nodes = genomes.data.copy()
        points = self._choose_points(genomes, rng)
        points = points[points >= 0]
        opcodes = nodes["op"][points]
        # The compatible symbol with the highest priority wins. Priorities are in [1, 2), so a
        # halved one wins only if there is no alternative. A constant may replace itself.
        priorities = rng.random((len(points), len(grammar.symbols))) + 1
        is_constant = np.isin(opcodes, list(grammar.constants))
        priorities[np.arange(len(opcodes)), opcodes] *= np.where(is_constant, 1, 0.5)
        nodes["op"][points] = (priorities * grammar.same_signature[opcodes]).argmax(axis=1)
        nodes["value"][points] = 0
        space.builder.sample_constants(nodes, points, rng)
        return space.builder.repair_variables(Ragged(nodes, genomes.offsets), rng)


def _replace_subtrees(
    trees: Ragged, points: Indices, max_depth: int, builder: TreeBuilder, rng: np.random.Generator
) -> Ragged:
    """Return `trees` with a new random subtree at each of `points` that is not -1."""
    mutated = np.flatnonzero(points >= 0)
    type_ids = builder.get_type_ids(trees.data, points[mutated])
    depths = np.full(len(type_ids), max_depth)
    subtrees = builder.grow_trees(type_ids, depths, np.zeros_like(type_ids), rng)
    donor_points = np.full(len(trees), -1)
    donor_points[mutated] = subtrees.offsets[:-1]
    offspring = builder.splice_subtrees(trees, points, subtrees.data, donor_points)
    return builder.repair_variables(offspring, rng)
