"""Validate the user's examples, and infer their types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .machine.heap import MAX_DATA_SIZE, MAX_INPUTS
from .values import EMPTY_LIST_TYPE, convert_value, infer_type, is_close, to_builtin, unify_types

type Row = tuple[Any, ...]

MAX_EXAMPLE_CELLS = MAX_DATA_SIZE // 2
"""The rest of the heap's data area is for the constants."""


@dataclass(frozen=True)
class Examples:
    """Typed examples. Each row holds the inputs, and then the outputs.

    Attributes
    ----------
    rows : list of tuples
    types : tuple of types
        The type of each column.
    input_count : int
    container : {tuple, list, None}
        What holds the outputs, or None for a single one.
    """

    rows: list[Row]
    types: tuple[Any, ...]
    input_count: int
    container: type | None

    @property
    def output_count(self) -> int:
        """The number of outputs."""
        return len(self.types) - self.input_count


def read_examples(
    examples: Iterable[Any], tolerance: float, labels: Sequence[str] | None = None
) -> Examples:
    """Return the distinct (inputs, output) pairs of `examples`, or raise `ValueError`.

    Outputs within `tolerance` do not contradict each other. Errors call each example by its entry
    in `labels`, or else by its index.
    """
    examples = list(examples)
    if not examples:
        raise ValueError("examples must have at least one (inputs, output) pair.")
    labels = labels or [f"examples[{index}]" for index in range(len(examples))]
    pairs = list(map(_split_example, examples, labels, strict=True))
    container = _find_container([output for _, output in pairs])
    input_count = len(pairs[0][0])
    rows: list[Row] = []
    types: list[Any] = []
    for (inputs, output), label in zip(pairs, labels, strict=True):
        outputs = output if container and isinstance(output, tuple | list) else [output]
        row = tuple(map(to_builtin, (*inputs, *outputs)))
        if rows and (len(inputs), len(row)) != (input_count, len(types)):
            raise ValueError(
                f"{label} has {len(inputs)} input(s) and {len(outputs)} output(s), but {labels[0]} "
                f"has {input_count} and {len(types) - input_count}. "
                "Write one list input as ([1, 2],)."
            )
        try:
            row_types = list(map(infer_type, row))
            types = list(map(unify_types, types or row_types, row_types, strict=True))
        except ValueError as error:
            raise ValueError(f"In {label}, {error}.") from None
        rows.append(row)
    types = [list[int] if type_ is EMPTY_LIST_TYPE else type_ for type_ in types]
    _check_limits(rows, input_count)
    rows = [tuple(map(convert_value, row, types, strict=True)) for row in rows]
    distinct_rows = _deduplicate_rows(rows, input_count, tolerance, labels)
    return Examples(distinct_rows, tuple(types), input_count, container)


def count_cells(value: Any) -> int:
    """Return the number of heap cells that `value` occupies."""
    if isinstance(value, list | tuple):
        return 1 + sum(map(count_cells, value))
    return 1 + len(value) if isinstance(value, str) else 1


def _split_example(example: Any, label: str) -> tuple[Sequence[Any], Any]:
    if not isinstance(example, tuple | list) or len(example) != 2:
        raise ValueError(f"{label} must be a pair (inputs, output), not {example!r:.60}.")
    inputs = to_builtin(example[0])
    return inputs if isinstance(inputs, tuple | list) else [inputs], to_builtin(example[1])


def _find_container(outputs: list[Any]) -> type | None:
    """Return the class of `outputs` if each holds several. JSON has only lists for that."""
    if isinstance(outputs[0], tuple):
        return tuple
    if all(isinstance(output, list) and len(output) == len(outputs[0]) for output in outputs):
        item_types = {float if type(item) is int else type(item) for item in outputs[0]}
        if list in item_types or len(item_types) > 1:
            return list
    return None


def _check_limits(rows: list[Row], input_count: int) -> None:
    column_count = len(rows[0])
    if not 0 < input_count < column_count <= MAX_INPUTS + 1:
        raise ValueError(
            f"An example must have an input and an output, and at most {MAX_INPUTS + 1} of both "
            f"together, not {input_count} input(s) and {column_count - input_count} output(s)."
        )
    cell_count = count_cells(rows)
    if cell_count > MAX_EXAMPLE_CELLS:
        raise ValueError(
            f"examples must have at most {MAX_EXAMPLE_CELLS:,} numbers and characters in total, "
            f"not {cell_count:,}. A few hundred examples are enough."
        )


def _deduplicate_rows(
    rows: list[Row], input_count: int, tolerance: float, labels: Sequence[str]
) -> list[Row]:
    first_indices: dict[str, int] = {}
    for index, row in enumerate(rows):
        first_index = first_indices.setdefault(repr(row[:input_count]), index)
        outputs = row[input_count:]
        first_outputs = rows[first_index][input_count:]
        if not is_close(outputs, first_outputs, 2 * tolerance):
            raise ValueError(
                f"{labels[index]} contradicts {labels[first_index]}: for the inputs "
                f"{_format_values(row[:input_count])}, the output is {_format_values(outputs)} "
                f"and also {_format_values(first_outputs)}."
            )
    return [rows[index] for index in first_indices.values()]


def _format_values(values: Row) -> str:
    return ", ".join(f"{value!r:.60}" for value in values)
