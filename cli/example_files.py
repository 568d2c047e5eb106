"""Read the examples for `evolvent synthesize`, and write the rows with the target filled in."""

import csv
import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evolvent.datasets.reader.cells import FORMULA_PATTERN

from .options import ReadOptions
from .tables import prefix_errors, read_data

type Record = dict[str, Any]

# A number with a leading zero or too many digits, such as a phone number, stays text.
_INTEGER_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,14}")
_DECIMAL_PATTERN = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


@dataclass(frozen=True)
class ExampleFile:
    """The rows of a table or of JSON Lines.

    Attributes
    ----------
    target : str
    input_names : list of str, or None
        None if each row has one unnamed list of inputs.
    examples : list of (inputs, output)
        The rows that have the target.
    labels : list of str
        The name of each example in error messages.
    pending_inputs : list of tuples
        The inputs of the other rows.
    records : list of dicts
        Every row, as it is in the file.
    delimiter : str or None
        None for JSON Lines.
    """

    target: str
    input_names: list[str] | None
    examples: list[tuple[Any, Any]]
    labels: list[str]
    pending_inputs: list[Any]
    records: list[Record]
    delimiter: str | None

    def format_rows(self, outputs: list[Any]) -> str:
        """Return the file's text, with `outputs` as the targets of the `pending_inputs`."""
        remaining = iter(outputs)
        records = [
            record | {self.target: next(remaining)}
            if _is_pending(record, self.target, self.delimiter)
            else record
            for record in self.records
        ]
        if self.delimiter is None:
            return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, lineterminator="\n")
        writer.writerow(map(_escape_formula, records[0]))
        writer.writerows(map(_escape_formula, record.values()) for record in records)
        return text.getvalue()


def read_example_file(
    source: str, target: str, input_names: list[str] | None, read_options: ReadOptions
) -> ExampleFile:
    """Return the rows of `source`. The inputs are `input_names`, or else all but `target`."""
    delimiter = None
    if Path(source).suffix.lower() in (".jsonl", ".ndjson"):
        with prefix_errors(source):
            records_by_label = _read_json_lines(Path(source))
        records = list(records_by_label.values())
        labels = list(records_by_label)
        typed_records = records
    else:
        table = read_data(source, types={}, **read_options)
        if not table.cells.columns.is_unique:
            raise ValueError(f"{source}: two columns have the same name.")
        delimiter = table.dialect.delimiter.replace(" ", ",")
        records = table.cells.to_dict("records")  # type: ignore[assignment]
        labels = [f"data row {number}" for number in range(1, len(records) + 1)]
        parsers = {name: _choose_parser(table.cells[name].tolist()) for name in table.cells}
        typed_records = [{name: parsers[name](row[name]) for name in row} for row in records]

    columns = list(dict.fromkeys(name for record in records for name in record))
    for name in [target, *(input_names or [])]:
        if name not in columns:
            raise ValueError(f"{source} has no column {name!r}. It has {', '.join(columns)}.")
    names = [name for name in input_names or columns if name != target]
    is_unnamed = delimiter is None and names == ["inputs"]
    examples = {}
    pending_inputs = []
    for label, record, typed in zip(labels, records, typed_records, strict=True):
        inputs = typed.get("inputs") if is_unnamed else tuple(map(typed.get, names))
        if _is_pending(record, target, delimiter):
            pending_inputs.append(inputs if isinstance(inputs, tuple | list) else [inputs])
        else:
            examples[label] = (inputs, typed[target])
    if not examples:
        raise ValueError(f"{source}: no row has {target!r}. Fill in a few rows as examples.")
    return ExampleFile(
        target,
        None if is_unnamed else names,
        list(examples.values()),
        list(examples),
        pending_inputs,
        records,
        delimiter,
    )


def parse_constant(text: str) -> Any:
    """Return `text` as a number if it is written as one, and otherwise unchanged."""
    return _choose_parser([text])(text)


def _is_pending(record: Record, target: str, delimiter: str | None) -> bool:
    return record.get(target) == (None if delimiter is None else "")


def _read_json_lines(path: Path) -> dict[str, Record]:
    records = {}
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise ValueError(f"line {number} is not valid JSON: {error}.") from None
            if not isinstance(record, dict):
                raise ValueError(f"line {number} must be a JSON object, not {line[:40]}.")
            records[f"line {number}"] = record
    return records


def _choose_parser(cells: list[str]) -> Callable[[str], Any]:
    """Return the parser of a column of `cells`. An empty cell among numbers is None."""
    values = [cell for cell in cells if cell]
    if values and all(map(_INTEGER_PATTERN.fullmatch, values)):
        return lambda cell: int(cell) if cell else None
    if values and all(map(_DECIMAL_PATTERN.fullmatch, values)):
        return lambda cell: float(cell) if cell else None
    return str


def _escape_formula(value: Any) -> Any:
    """Return `value`, with an apostrophe before text that a spreadsheet would evaluate."""
    return f"'{value}" if isinstance(value, str) and FORMULA_PATTERN.match(value) else value
