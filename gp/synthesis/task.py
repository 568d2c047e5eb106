"""One output of the examples, as a problem for `ga.minimize`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices

from ..primitives import BoundVariable, HigherOrder, Primitive, Variable
from ..program import Program, Programs
from .constants import find_constants
from .cost import contains_symbol
from .examples import Examples
from .machine.distance import FAILURE_ERROR
from .machine.evaluator import EncodedCases, Evaluator
from .space import SynthesisTrees, build_space
from .templates import Template, find_template
from .values import TYPES

MAX_SIZES = (24, 16, 32, 24, 14, 48, 20)
"""The limits on a tree's nodes, through which the restarts cycle."""
LARGE_STEP_FACTOR = 100
"""The multiple of the base step limit with which a round's best program is tested and shortened."""
STEP_FACTORS = (1, 1, 3, 1, 30)
"""The multiples of the base step limit, through which the restarts cycle."""
REQUIRES_LOOP = (False, True, False, True, False, False)
"""Whether a restart accepts only programs with a loop at the root. Otherwise a loop that is not yet
right loses to approximations without one, and never develops."""
ALL_TYPES_RESTART = -1
"""The restart whose space has every type, so that it can hold the programs of all the others."""
BASE_STEPS = 100
STEPS_PER_CELL = 4
MAX_WEIGHT_RATIO = 30.0
"""How much more often the smallest example is sampled than the largest."""


@dataclass(frozen=True)
class SearchErrors:
    """The errors that guide a restart. If it `requires_loop`, other programs are the worst."""

    evaluator: Evaluator
    requires_loop: bool

    vectorized = True

    def __call__(self, programs: Programs, case_indices: Indices) -> Floats:
        errors = self.evaluator.compute_errors(programs, case_indices)
        if self.requires_loop:  # A program that is right on the whole sample needs none.
            errors[~_has_outer_loop(programs) & errors.any(axis=1)] = 2 * FAILURE_ERROR
        return errors


def _has_outer_loop(programs: Programs) -> NDArray[np.bool_]:
    """Return whether each program is a loop, or a function of one, that is not a mere decoy.

    The loop's first argument must read a variable, and the loop must read a bound one.
    """
    nodes = programs.trees.data
    roots = programs.trees.offsets[:-1]
    is_unary = programs.grammar.tables.arity[nodes["op"][roots]] == 1
    loops = roots + is_unary
    is_loop = np.array([isinstance(symbol, HigherOrder) for symbol in programs.grammar.symbols])
    has_loop = is_loop[nodes["op"][loops]]
    reads_variable = contains_symbol(programs, Variable | BoundVariable)[loops + has_loop]
    return np.asarray(has_loop & reads_variable & contains_symbol(programs, BoundVariable)[loops])


@dataclass(frozen=True)
class Restart:
    """The space of one restart, the errors for its search, and an evaluator for its results."""

    space: SynthesisTrees
    search_errors: SearchErrors
    evaluator: Evaluator

    def compute_errors(self, program: Program, case_indices: Indices) -> Floats:
        """Return the error of `program` on each of `case_indices`."""
        programs = Programs(self.space.encode([program]), program.grammar)
        return np.asarray(self.evaluator.compute_errors(programs, case_indices)[0])


@dataclass(frozen=True, eq=False)
class Task:
    """The search for one output, from the inputs and the outputs before it.

    Attributes
    ----------
    input_types : tuple of types
    output_type : type
    cases : EncodedCases
    constants : list
    functions : sequence of primitives
    template : Template or None
        The format of a text output, if it has one.
    fields : tuple of Task
        The search for each field of `template`.
    """

    input_types: tuple[Any, ...]
    output_type: Any
    cases: EncodedCases
    constants: list[Any]
    functions: Sequence[Primitive]
    template: Template | None = None
    fields: tuple[Task, ...] = ()

    @classmethod
    def from_examples(
        cls,
        examples: Examples,
        output_index: int,
        training_indices: Indices,
        constants: Sequence[Any] = (),
        functions: Sequence[Primitive] = (),
        tolerance: float = 0.0,
    ) -> Task:
        """Return the task of an output, with what it shows in the rows `training_indices`."""
        column = examples.input_count + output_index
        output_type = examples.types[column]
        output_tolerance = tolerance if output_type in (float, list[float]) else 0.0

        def make_task(outputs: Sequence[Any]) -> Task:
            pairs = zip(outputs, examples.rows, strict=True)
            rows = [(output, *row[:column]) for output, row in pairs]
            cases = EncodedCases.from_rows(rows, output_tolerance)
            found = find_constants([rows[index] for index in training_indices])
            return cls(examples.types[:column], output_type, cases, [*constants, *found], functions)

        outputs = [row[column] for row in examples.rows]
        task = make_task(outputs)
        is_text = output_type is str
        template = is_text and find_template([outputs[index] for index in training_indices])
        if not template:
            return task
        fields = tuple(map(make_task, zip(*map(template.split_text, outputs), strict=True)))
        return replace(task, template=template, fields=fields)

    def compute_weights(self, case_indices: Indices) -> Floats:
        """Return how often to sample each case. A small one is quicker, and easier to get right."""
        sizes = self.cases.sizes[case_indices]
        quantiles = np.sort(sizes).searchsorted(sizes) / len(sizes)
        return np.asarray(MAX_WEIGHT_RATIO**-quantiles)

    def build_restart(self, index: int, seed: int, size_limit: int | None = None) -> Restart:
        """Return restart `index` of the search with `seed`, for trees within `size_limit`."""
        rng = np.random.default_rng([seed, index]) if index > 0 else None
        max_size = size_limit or MAX_SIZES[index % len(MAX_SIZES)]
        constants = self.constants
        extra_types: Sequence[Any] = ()
        if self.template and index == ALL_TYPES_RESTART:
            field_constants = [value for field in self.fields for value in field.constants]
            constants = [*constants, *field_constants, *self.template.literals]
            extra_types = TYPES
        space = build_space(
            self.input_types,
            self.output_type,
            constants,
            self.functions,
            max_size,
            rng,
            extra_types,
        )
        base_steps = BASE_STEPS + STEPS_PER_CELL * int(self.cases.sizes.max())
        max_steps = base_steps * STEP_FACTORS[index % len(STEP_FACTORS)]
        grammar = space.builder.grammar
        requires_loop = REQUIRES_LOOP[index % len(REQUIRES_LOOP)]
        search_errors = SearchErrors(Evaluator(grammar, self.cases, max_steps), requires_loop)
        evaluator = Evaluator(grammar, self.cases, LARGE_STEP_FACTOR * base_steps)
        return Restart(space, search_errors, evaluator)
