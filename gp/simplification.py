"""Simplify a finished program, by replacing subtrees for as long as it still passes a test."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from evolvent.ga.genomes import Ragged

from .binding import find_unbound
from .builder import TreeBuilder
from .grammar import MAX_TREE_DEPTH, MAX_TREE_SIZE, NODE
from .program import Program, Programs

MAX_SIMPLIFIED_SIZE = 500
"""The number of candidates grows with the square of the size."""


def simplify(program: Program, is_acceptable: Callable[[Programs], ArrayLike]) -> Program:
    """Return a version of `program` in which no subtree can be replaced by a smaller one at hand.

    The replacements are the leaves of the primitive set, and the program's own subtrees. Each step
    takes the smallest acceptable candidate.

    Parameters
    ----------
    program : Program
        Of at most 500 nodes.
    is_acceptable : callable
        Takes a sequence of programs, and returns a Boolean for each, such as whether it is still
        right on every fitness case.

    Examples
    --------
    >>> from operator import add, mul
    >>> from evolvent.gp import Trees
    >>> program = Trees([add, mul, "x", 0, 1]).parse("(add (mul x 1) (add x 0))")
    >>> simplify(program, lambda programs: [p(3) == 6 and p(5) == 10 for p in programs])
    Program('(add x x)')
    """
    if len(program) > MAX_SIMPLIFIED_SIZE:
        raise ValueError(
            f"program must have at most {MAX_SIMPLIFIED_SIZE} nodes, not {len(program):,}."
        )
    while len(candidates := _list_smaller_programs(program)):
        accepted = np.flatnonzero(is_acceptable(candidates))
        if not len(accepted):
            break
        program = candidates[int(accepted[candidates.sizes[accepted].argmin()])]
    return program


def _list_smaller_programs(program: Program) -> Programs:
    grammar = program.grammar
    builder = TreeBuilder(grammar, MAX_TREE_DEPTH, MAX_TREE_SIZE)
    leaf_opcodes = np.flatnonzero(grammar.tables.arity == 0).tolist()
    leaves = [(opcode, 1, 0) for opcode in leaf_opcodes if opcode not in grammar.constants]
    donors = np.concatenate([np.array(leaves, NODE), program.nodes])
    # Each distinct subtree is a donor once.
    subtrees = {
        donors[root : root + size].tobytes(): root for root, size in enumerate(donors["size"])
    }
    roots = np.array(list(subtrees.values()))
    type_ids = builder.get_type_ids(program.nodes, np.arange(len(program)))
    has_same_type = type_ids[:, None] == builder.get_type_ids(donors, roots)
    is_smaller = program.nodes["size"][:, None] > donors["size"][roots]
    points, donor_indices = np.nonzero(has_same_type & is_smaller)

    copies = Ragged.from_arrays([program.nodes])[np.zeros(len(points), np.int64)]
    trees = builder.splice_subtrees(
        copies, copies.offsets[:-1] + points, donors, roots[donor_indices]
    )
    is_valid = trees.lengths < len(program)  # A splice that exceeds the depth limit is a copy.
    if grammar.binding_tables and len(trees):
        is_unbound = find_unbound(trees.data, grammar.tables, grammar.binding_tables)[0]
        is_valid &= ~np.logical_or.reduceat(is_unbound, trees.offsets[:-1])
    return Programs(trees[is_valid], grammar)
