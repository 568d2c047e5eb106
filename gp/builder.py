"""Create and modify trees within a grammar and hard limits. Every operator uses this module."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evolvent.ga.genomes import Floats, Indices, Ragged
from evolvent.ga.support.checks import check_count
from evolvent.ga.support.jit import seed_rng_states

from . import binding, structure
from .grammar import MAX_TREE_DEPTH, MAX_TREE_SIZE, Grammar
from .structure import Nodes


@dataclass(frozen=True)
class TreeBuilder:
    """A grammar, with limits on a tree's depth (0 for a single node) and node count.

    `weights`, if given, holds each opcode's positive relative frequency in random trees.
    """

    grammar: Grammar
    max_depth: int
    max_size: int
    weights: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        check_count(0, max_depth=self.max_depth)
        check_count(1, max_size=self.max_size)
        if self.max_depth > MAX_TREE_DEPTH:
            raise ValueError(f"max_depth must be at most {MAX_TREE_DEPTH}, not {self.max_depth}.")
        if self.max_size > MAX_TREE_SIZE:
            raise ValueError(f"max_size must be at most {MAX_TREE_SIZE:,}, not {self.max_size:,}.")
        if self.grammar.tables.min_size_by_type[self.max_depth, 0] > self.max_size:
            raise ValueError(
                f"No program fits max_depth={self.max_depth} and max_size={self.max_size}."
            )

    @cached_property
    def _weights(self) -> Floats:
        return np.array(self.weights or [1] * len(self.grammar.symbols), np.float64)

    @cached_property
    def _cumulative_weights(self) -> Floats:
        if self.weights is None:
            return np.empty((0, 0, 0))
        type_ids = np.arange(len(self.grammar.types))
        has_type = self.grammar.tables.return_types == type_ids[:, None]
        is_leaf = self.grammar.tables.arity == 0
        masks = np.array([has_type, has_type & ~is_leaf, has_type & is_leaf])
        return np.asarray(np.cumsum(masks * self._weights, axis=2))

    def grow_trees(
        self, type_ids: Indices, depths: Indices, full_depths: Indices, rng: np.random.Generator
    ) -> Ragged:
        """Return random trees. They need `repair_variables` once they are in their final context.

        Parameters
        ----------
        type_ids : ndarray of shape (tree_count,)
            The type of each root.
        depths : ndarray of shape (tree_count,)
            The depth limit of each tree. It is exceeded only if the type has no shallower tree.
        full_depths : ndarray of shape (tree_count,)
            Nodes above this depth are internal, where the types and the limits allow.
        rng : Generator
        """
        tables = self.grammar.tables
        min_depths = (tables.min_size_by_type <= self.max_size).argmax(axis=0)[type_ids]
        depths = np.maximum(np.minimum(depths, self.max_depth), min_depths)
        max_sizes = np.full(len(type_ids), self.max_size)
        nodes, offsets = structure.grow_trees(
            tables,
            self._cumulative_weights,
            type_ids,
            depths,
            full_depths,
            max_sizes,
            seed_rng_states(rng),
        )
        self.sample_constants(nodes, np.arange(len(nodes)), rng)
        return Ragged(nodes, offsets)

    def repair_variables(self, trees: Ragged, rng: np.random.Generator) -> Ragged:
        """Replace the bound variables that are out of scope in `trees`, in place, and return it."""
        tables = self.grammar.tables
        binding_tables = self.grammar.binding_tables
        if binding_tables is not None:
            nodes = trees.data
            is_unbound, scopes = binding.find_unbound(nodes, tables, binding_tables)
            points = np.flatnonzero(is_unbound)
            binding.repair_variables(
                nodes, points, scopes, tables, binding_tables, self._weights, seed_rng_states(rng)
            )
            self.sample_constants(nodes, points, rng)
        return trees

    def sample_constants(self, nodes: Nodes, indices: Indices, rng: np.random.Generator) -> None:
        """Draw new values, in place, for the random constants among ``nodes[indices]``."""
        opcodes = nodes["op"][indices]
        for opcode, constants in self.grammar.constants.items():
            leaves = indices[opcodes == opcode]
            if len(leaves):
                nodes["value"][leaves] = constants.sample(len(leaves), rng)

    def get_type_ids(self, nodes: Nodes, points: Indices) -> Indices:
        """Return the type ID of each subtree whose root is in ``nodes[points]``."""
        return np.asarray(self.grammar.tables.return_types[nodes["op"][points]])

    def choose_points(
        self,
        nodes: Nodes,
        starts: Indices,
        ends: Indices,
        internal_probability: float,
        rng: np.random.Generator,
        type_ids: Indices | None = None,
    ) -> Indices:
        """Return the index of a random node in each ``nodes[start:end]``, or -1 if there is none.

        Parameters
        ----------
        nodes : ndarray of shape (node_count,)
        starts, ends : ndarray of shape (range_count,)
        internal_probability : float
            The probability of preferring an internal node to a leaf.
        rng : Generator
        type_ids : ndarray of shape (range_count,), optional
            The required type of each node.
        """
        if type_ids is None:
            type_ids = np.full(len(starts), structure.ANY_TYPE)
        prefers_internal = rng.random(len(starts)) < internal_probability
        return_types = self.grammar.tables.return_types
        return structure.choose_points(
            nodes, starts, ends, return_types, type_ids, prefers_internal, seed_rng_states(rng)
        )

    def splice_subtrees(
        self, trees: Ragged, points: Indices, donor_nodes: Nodes, donor_points: Indices
    ) -> Ragged:
        """Return `trees` with one subtree of each replaced, unless that would exceed a limit.

        Parameters
        ----------
        trees : Ragged
        points : ndarray of shape (tree_count,)
            The index in ``trees.data`` of each subtree to remove, or -1 to keep the tree.
        donor_nodes : ndarray of shape (donor_node_count,)
        donor_points : ndarray of shape (tree_count,)
            The index in `donor_nodes` of each subtree to insert, or -1 to keep the tree.
        """
        limits = (self.max_depth, self.max_size)
        nodes, offsets = structure.splice_subtrees(
            trees.data, trees.offsets, points, donor_nodes, donor_points, *limits
        )
        return Ragged(nodes, offsets)
