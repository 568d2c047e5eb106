"""The search space of trees, for `ga.maximize` and `ga.minimize`."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from evolvent.ga import Space, Tournament
from evolvent.ga.genomes import Floats, Indices, Ragged
from evolvent.ga.support.checks import check_count

from .adf import ADF, FRAME_DEPTH, build_adf_grammar
from .binding import check_variables
from .builder import TreeBuilder
from .grammar import NODE, Grammar
from .parsimony import Parsimony
from .parsing import ProgramError, parse_tree
from .primitives import Symbol, to_symbol
from .program import Program, Programs
from .structure import compute_depths, compute_distances, is_well_formed
from .variation import HoistMutation, PointMutation, SubtreeCrossover, SubtreeMutation

MAX_FILE_BYTES = 10_000_000


@dataclass(frozen=True)
class Trees(Space):
    """The space of programs built from a primitive set.

    Parameters
    ----------
    primitives : sequence
        Plain or `lazy` functions, variable names, fixed numbers, `Constants` and `ADF`
        objects. If functions have annotations, programs are strongly typed.
    returns : type, optional
        The return type of a program. It is required if the primitives use several types.
    max_depth, max_size : int
        Hard limits on a tree's depth (0 for a single node) and node count.
    max_steps : int, optional
        A step is one evaluation of an argument of a `lazy` primitive, such as a loop's body. A call
        of a program that would take more steps raises `StepLimitError`.
    method : {"ramped", "grow", "full"}
        The initialization method. Ramped half-and-half uses grow and full equally often.
    initial_depth : tuple of int
        The minimum and maximum depth limit of the initial trees. Each depth is equally frequent.

    Examples
    --------
    >>> from operator import add, mul
    >>> Trees([add, mul, "x"]).parse("(add x (mul x x))").depth
    2
    """

    primitives: Sequence[Symbol | ADF | Callable[..., Any] | str | float]
    _: KW_ONLY
    returns: Any = None
    max_depth: int = 17
    max_size: int = 200
    # It affects only fitness, which a resumed run verifies, so a checkpoint does not store it.
    max_steps: int | None = field(default=None, compare=False)
    method: Literal["ramped", "grow", "full"] = "ramped"
    initial_depth: tuple[int, int] = (2, 6)

    kind = "trees"

    def __post_init__(self) -> None:
        if not isinstance(self.primitives, Sequence):
            raise ValueError(
                "primitives must be a list, whose order is that of the inputs, not a "
                f"{type(self.primitives).__name__}."
            )
        if np.shape(self.initial_depth) != (2,):
            raise ValueError(
                "initial_depth must be a minimum and a maximum, such as (2, 6), "
                f"not {self.initial_depth!r}."
            )
        if self.method not in ("ramped", "grow", "full"):
            raise ValueError(f"method must be 'ramped', 'grow' or 'full', not {self.method!r}.")
        check_count(0, initial_depth=self.initial_depth[0])
        check_count(self.initial_depth[0], initial_depth=self.initial_depth[1])
        if self.max_steps is not None:
            check_count(1, max_steps=self.max_steps)
        self.builder  # noqa: B018 (validate the primitive set now, not during a run)

    @cached_property
    def builder(self) -> TreeBuilder:
        """The grammar and the limits."""
        adfs = [entry for entry in self.primitives if isinstance(entry, ADF)]
        symbols = [to_symbol(entry) for entry in self.primitives if not isinstance(entry, ADF)]
        if adfs:
            grammar = build_adf_grammar(symbols, adfs, self.returns)
        else:
            grammar = Grammar.from_symbols(symbols, self.returns)
        if self.max_steps is not None:
            grammar = replace(grammar, max_steps=self.max_steps)
        return TreeBuilder(grammar, self.max_depth, self.max_size)

    def parse(self, text: str) -> Program:
        """Return the program for the S-expression `text`, or raise `ProgramError`."""
        nodes = parse_tree(text, self.builder)
        try:
            check_variables(nodes, self.builder.grammar)
        except ValueError as error:
            raise ProgramError(str(error), 1) from None
        return Program(nodes, self.builder.grammar)

    def load(self, path: str | os.PathLike[str]) -> Program:
        """Return the program that `Program.save` wrote to `path`. No code in the file is run."""
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"{path} exceeds the limit of {MAX_FILE_BYTES:,} bytes for a program.")
        try:
            return self.parse(content.decode("utf-8-sig", errors="replace"))
        except ProgramError as error:
            error.add_note(f"The program is in {path}.")
            raise

    def sample(self, count: int, rng: np.random.Generator) -> Ragged:
        min_depth, max_depth = self.initial_depth
        depth_count = max_depth - min_depth + 1
        # Cycle from a random phase through a full and a grown tree of each depth.
        phases = np.arange(count) + rng.integers(2 * depth_count)
        depths = min_depth + phases // 2 % depth_count
        is_full = phases % 2 == 0 if self.method == "ramped" else self.method == "full"
        # As in Koza's GP, a grown tree has a function at its root.
        full_depths = np.where(is_full, depths, 1)
        frame_depth = FRAME_DEPTH if self.builder.grammar.adfs else 0
        type_ids = np.zeros(count, np.int64)
        trees = self.builder.grow_trees(
            type_ids, frame_depth + depths, frame_depth + full_depths, rng
        )
        return self.builder.repair_variables(trees, rng)

    def decode(self, genomes: Ragged) -> Programs:
        return Programs(Ragged(genomes.data.copy(), genomes.offsets.copy()), self.builder.grammar)

    def encode(self, individuals: Iterable[Program | str]) -> Ragged:
        grammar = self.builder.grammar
        if isinstance(individuals, Programs) and individuals.grammar == grammar:
            trees = individuals.trees[:]
        else:
            trees = Ragged.from_arrays(
                individual.nodes
                if isinstance(individual, Program) and individual.grammar == grammar
                else self.parse(str(individual)).nodes
                for individual in individuals
            )
        nodes = trees.data
        if nodes.dtype != NODE or not is_well_formed(nodes, trees.offsets, grammar.tables):
            raise ValueError("A tree is not a well-typed program of these primitives.")
        check_variables(nodes, grammar)
        depth = compute_depths(nodes, trees.offsets).max()
        if depth > self.max_depth:
            raise ValueError(f"A tree of depth {depth} exceeds max_depth={self.max_depth}.")
        size = trees.lengths.max()
        if size > self.max_size:
            raise ValueError(f"A tree of {size} nodes exceeds max_size={self.max_size}.")
        return trees

    def distance(self, genomes: Ragged, others: Ragged) -> Floats:
        return compute_distances(genomes.data, genomes.offsets, others.data, others.offsets)

    def sizes(self, genomes: Ragged) -> Indices:
        """Return the node count of each of `genomes`. The smallest tree wins a tie in fitness."""
        return genomes.lengths

    def defaults(self) -> dict[str, Any]:
        return {
            "population": 500,
            "scale": Parsimony(),
            "select": Tournament(5),
            "crossover": SubtreeCrossover(),
            "mutate": [SubtreeMutation(0.1), PointMutation(0.1), HoistMutation(0.05)],
            "elite": 1,
        }
