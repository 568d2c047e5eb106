"""What `synthesize` returns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolvent.ga.genomes import Ragged

from ..program import Program, Programs
from .examples import MAX_EXAMPLE_CELLS, count_cells
from .machine.distance import FAILURE_ERROR
from .machine.evaluator import MAX_STEPS, EncodedCases, Evaluator
from .values import convert_value
from .writer import write_module


@dataclass(frozen=True)
class SynthesizedFunction:
    """A function of the examples' inputs. It raises where its Python source would.

    Attributes
    ----------
    programs : tuple of Program
        The tree of each output. It takes the inputs, and then the outputs before its own.
    input_types : tuple of types
    input_names : tuple of str, or None
    container : {tuple, list, None}
        What holds the outputs, or None for a single one.
    """

    programs: tuple[Program, ...]
    input_types: tuple[Any, ...]
    input_names: tuple[str, ...] | None
    container: type | None

    def __call__(self, *inputs: Any) -> Any:
        if len(inputs) != len(self.input_types):
            raise TypeError(
                f"The function takes {len(self.input_types)} input(s), not {len(inputs)}."
            )
        outputs: list[Any] = []
        for program in self.programs:
            outputs.append(program(*inputs, *outputs))
        return self.container(outputs) if self.container else outputs[0]

    def map_rows(self, rows: Sequence[Sequence[Any]]) -> list[Any]:
        """Return the result for each of `rows` of inputs, within a limit of a million steps each.

        It is None for a row that has other types, or on which the function fails or is stopped.
        """
        values: dict[int, list[Any]] = {}
        for index, row in enumerate(rows):
            with suppress(ValueError):
                values[index] = list(map(convert_value, row, self.input_types, strict=True))
        for program in self.programs:
            previous_values = values
            values = {}
            for index in _find_terminating(program, previous_values):
                with suppress(Exception):
                    values[index] = [*previous_values[index], program(*previous_values[index])]
        results: list[Any] = [None] * len(rows)
        for index, row in values.items():
            outputs = row[len(self.input_types) :]
            results[index] = self.container(outputs) if self.container else outputs[0]
        return results

    def to_python(self) -> str:
        """Return source that defines ``program``, and needs only the standard library."""
        return write_module(self.programs, self.input_names, self.input_types, self.container)

    def __len__(self) -> int:
        return sum(map(len, self.programs))

    def __str__(self) -> str:
        try:
            return self.to_python().rstrip()
        except ValueError:  # A custom function cannot be exported.
            return repr(self)

    def __repr__(self) -> str:
        return f"SynthesizedFunction({', '.join(map(str, self.programs))})"


def _find_terminating(program: Program, rows: dict[int, list[Any]]) -> list[int]:
    """Return the keys of the `rows` of inputs on which the machine code of `program` succeeds."""
    keys = list(rows)
    if not rows or count_cells(list(rows.values())) > MAX_EXAMPLE_CELLS:
        halves = [keys[::2], keys[1::2]] if len(keys) > 1 else []
        return [
            key for half in halves for key in _find_terminating(program, {k: rows[k] for k in half})
        ]
    placeholder = program.grammar.returns()
    cases = EncodedCases.from_rows([(placeholder, *row) for row in rows.values()], 0.0)
    programs = Programs(Ragged.from_arrays([program.nodes]), program.grammar)
    evaluator = Evaluator(program.grammar, cases, MAX_STEPS)
    errors = evaluator.compute_errors(programs, np.arange(len(keys)))[0]
    return [key for key, error in zip(keys, errors, strict=True) if error < FAILURE_ERROR]


@dataclass(frozen=True)
class Synthesis:
    """The result of `synthesize`. Duplicate examples count once.

    Attributes
    ----------
    best : SynthesizedFunction
        The shortest function found that fits the examples, or else the closest.
    example_count, correct_count : int
        The number of examples, including those held out, and the number that `best` gets right.
    holdout_count, holdout_correct_count : int
        The same for the examples that had no part in finding or choosing `best`.
    evaluations : int
        The number of programs that the search ran.
    executions : int
        The number of times that it ran a program on an example.
    """

    best: SynthesizedFunction
    example_count: int
    correct_count: int
    holdout_count: int
    holdout_correct_count: int
    evaluations: int
    executions: int

    @property
    def is_exact(self) -> bool:
        """Whether `best` fits every example."""
        return self.correct_count == self.example_count

    @property
    def fitness(self) -> int:
        """The number of examples that `best` gets wrong."""
        return self.example_count - self.correct_count

    def format_summary(self) -> str:
        """Return a sentence on how well `best` fits."""
        if self.is_exact:
            summary = f"Fits all {self.example_count:,} examples"
        else:
            summary = f"Fits only {self.correct_count:,} of the {self.example_count:,} examples"
        if not self.holdout_count:
            return f"{summary}. None was held out, so check it on others."
        return (
            f"{summary}, including {self.holdout_correct_count:,} of the {self.holdout_count:,} "
            "held out from the search."
        )

    def __str__(self) -> str:
        return f"{self.best}\n\n{self.format_summary()}"
