"""Grow random loops that are worth trying: over a view of an input, with a body of scalar terms.

Most loops in an ordinary random tree iterate over a constant, or ignore their variable. And a loop
seldom improves by small steps, since it is no closer than a constant until most of it is right.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evolvent.ga.genomes import Indices, Ragged
from evolvent.ga.operators import Mutation

from ..builder import TreeBuilder
from ..grammar import Grammar
from ..primitives import BoundVariable, HigherOrder, Primitive, Symbol, Variable
from .values import get_item_type

_NEGLIGIBLE = 1e-4
_UNLIKELY = 0.15
_ROOT_PROBABILITY = 0.5
_CALLER_PROBABILITY = 0.4
_BODY_DEPTHS = (1, 2, 2, 3)
_INPUT_ITEM_WEIGHT = 3
"""How much more often a loop's variable has the type of an input or its items than another type."""

type BuilderFactory = Callable[[Callable[[Symbol], float]], TreeBuilder]
"""Returns a builder in which each symbol's usual weight is multiplied by a function of it."""


def list_loop_builders(grammar: Grammar, make_builder: BuilderFactory) -> list[LoopBuilder]:
    """Return a builder for each type of loop variable in `grammar`, repeated by its frequency."""
    input_types = {each.returns for each in grammar.symbols if isinstance(each, Variable)}
    source_builder = make_builder(partial(_get_source_factor, input_types))
    bound_types = [each.returns for each in grammar.symbols if isinstance(each, BoundVariable)]
    builders = []
    for item_type in dict.fromkeys(bound_types):
        is_input_item = item_type in map(get_item_type, input_types)
        loop_builder = make_builder(partial(_get_loop_factor, item_type))
        body_builder = make_builder(partial(_get_body_factor, item_type))
        count = _INPUT_ITEM_WEIGHT if is_input_item else int(item_type is not bool)
        builders += [LoopBuilder(loop_builder, source_builder, body_builder)] * count
    return builders


def _get_loop_factor(item_type: Any, symbol: Symbol) -> float:
    is_loop = isinstance(symbol, HigherOrder) and max(symbol.binds, key=len)[-1] is item_type
    return 1.0 if is_loop else _NEGLIGIBLE


def _get_source_factor(input_types: Collection[Any], symbol: Symbol) -> float:
    """Favor inputs, and unary conversions of them, such as ``str(n)`` and ``text.split()``."""
    if isinstance(symbol, HigherOrder | BoundVariable):
        return _NEGLIGIBLE
    if isinstance(symbol, Primitive):
        is_conversion = symbol.returns not in symbol.takes
        takes_input = not set(symbol.takes[:1]).isdisjoint(input_types)
        is_unary = len(symbol.takes) == 1
        return _UNLIKELY ** [is_conversion, takes_input, is_unary].count(False)
    return 3.0 if isinstance(symbol, Variable) else _UNLIKELY


def _get_body_factor(item_type: Any, symbol: Symbol) -> float:
    """Favor the loop's variable, and functions with few parameters that can take it."""
    if isinstance(symbol, HigherOrder):
        return _NEGLIGIBLE
    if isinstance(symbol, Primitive):
        is_scalar = all(type_ in (int, float, str) for type_ in symbol.takes)
        fit = (1.0 if is_scalar else _UNLIKELY) * (1.0 if item_type in symbol.takes else 0.4)
        return fit / max(len(symbol.takes), 1)
    if isinstance(symbol, BoundVariable):
        return 3.0 if symbol.returns is item_type else _UNLIKELY
    return 1.0


@dataclass(frozen=True)
class LoopBuilder:
    """The builders of a loop's root, of what it iterates over, and of its body."""

    loop_builder: TreeBuilder
    source_builder: TreeBuilder
    body_builder: TreeBuilder

    def grow_loops(self, type_ids: Indices, rng: np.random.Generator) -> Ragged:
        """Return a loop, or a call on one, of each of `type_ids`. It needs `repair_variables`."""
        builder = self.source_builder
        ones = np.ones_like(type_ids)
        trees = builder.grow_trees(type_ids, ones, ones, rng)
        roots = trees.offsets[:-1]
        is_unary = builder.grammar.tables.arity[trees.data["op"][roots]] == 1
        points = roots + (is_unary & (rng.random(len(roots)) < _CALLER_PROBABILITY))
        loops = self._grow_bare_loops(builder.get_type_ids(trees.data, points), rng)
        return builder.splice_subtrees(trees, points, loops.data, loops.offsets[:-1])

    def _grow_bare_loops(self, type_ids: Indices, rng: np.random.Generator) -> Ragged:
        builder = self.loop_builder
        grammar = builder.grammar
        ones = np.ones_like(type_ids)
        loops = builder.grow_trees(type_ids, 2 * ones, ones, rng)
        opcodes = loops.data["op"][loops.offsets[:-1]]
        arities = grammar.tables.arity[opcodes]
        assert grammar.binding_tables is not None
        has_parameter = grammar.binding_tables.parameter_types[opcodes, :, 0] >= 0
        child_offsets = ones
        for slot in range(arities.max(initial=0)):
            argument_types = grammar.tables.argument_types[opcodes, slot]
            is_body = has_parameter[:, slot]
            for part_builder, is_part, depths, full_depth in (
                (self.body_builder, is_body, rng.choice(_BODY_DEPTHS, len(ones)), 1),
                (self.source_builder, ~is_body & (slot < arities), 2 * ones, 0),
            ):
                indices = np.flatnonzero(is_part)
                parts = part_builder.grow_trees(
                    argument_types[indices], depths[indices], full_depth * ones[indices], rng
                )
                donor_points = -ones
                donor_points[indices] = parts.offsets[:-1]
                points = np.where(is_part, loops.offsets[:-1] + child_offsets, -1)
                loops = builder.splice_subtrees(loops, points, parts.data, donor_points)
            children = loops.offsets[:-1] + child_offsets * (slot < arities)
            child_offsets = child_offsets + loops.data["size"][children]
        return loops


class LoopMutation(Mutation):
    """Replace a random subtree with a new loop, from one of the space's `loop_builders`."""

    def __call__(self, genomes: Ragged, space: Any, rng: np.random.Generator) -> Ragged:
        if not space.loop_builders:
            return genomes
        loop_builder = space.loop_builders[rng.integers(len(space.loop_builders))]
        builder = space.builder
        is_root = rng.random(len(genomes)) < _ROOT_PROBABILITY
        points = genomes.offsets[:-1] + np.where(is_root, 0, rng.integers(genomes.lengths))
        loops = loop_builder.grow_loops(builder.get_type_ids(genomes.data, points), rng)
        offspring = builder.splice_subtrees(genomes, points, loops.data, loops.offsets[:-1])
        repaired: Ragged = builder.repair_variables(offspring, rng)
        return repaired
