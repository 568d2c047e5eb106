"""Read the cities of `evolvent tsp`, from a TSPLIB file or a table."""

import re
from pathlib import Path
from typing import IO, Any

from evolvent.datasets import Table, load_table
from evolvent.datasets.reader.header import infer_cell_kind
from evolvent.datasets.reader.source import open_source, read_prefix, read_text
from evolvent.problems import TSP

from .flags import rewrite_as_flags
from .output import print_note
from .tables import prefix_errors

_TSPLIB_KEYWORD = re.compile(
    rb"(?im)(^|\r)[ \t]*(DIMENSION[ \t]*:|EDGE_WEIGHT_TYPE|NODE_COORD_SECTION)"
)
_HEAD_BYTES = 100_000
_MAX_NOTES = 5


def read_cities(source: str, **read_options: Any) -> TSP:
    """Return the TSP in the file `source`, or on standard input if `source` is "-".

    `read_options` are those of `load_table`.
    """
    with prefix_errors(source), open_source(source) as file:
        head = read_prefix(file, _HEAD_BYTES).replace(b"\0", b"")  # ASCII text in UTF-16 has NULs.
        if ".tsp" in Path(source).suffixes or _TSPLIB_KEYWORD.search(head):
            return TSP.parse(read_text(file, read_options.get("encoding")))
        # Dates are never used, so an ambiguous day and month order must not be an error.
        table = _load_city_table(file, {"dayfirst": True} | read_options)
        for note in table.notes[:_MAX_NOTES]:
            print_note(rewrite_as_flags(note))
        if table.notes[_MAX_NOTES:]:  # Dashes on a diagonal cause a note for every column.
            print_note(f"There are {len(table.notes):,} such notes in total.")
        return TSP.from_table(table.frame, "" if source == "-" else Path(source).stem)


def _load_city_table(file: IO[bytes], read_options: dict[str, Any]) -> Table:
    """Return the table in `file`, detecting whether its first row is a header or a city."""
    if "header" in read_options:
        return load_table(file, **read_options)
    # Options that name columns must wait until the header is known.
    name_options = dict.fromkeys(["drop", "numbers"], ())
    with_header = load_table(file, header=True, **read_options | name_options)
    has_header = _has_header_row(with_header)
    if has_header and not any(map(read_options.get, name_options)):
        return with_header
    file.seek(0)
    table = load_table(file, header=has_header, **read_options)
    if list(with_header.cells.columns) == ["0", "1"] and len(table.frame) > len(with_header.frame):
        raise ValueError(
            "The row 0,1 could be a city or a header. Pass header=False or header=True."
        )
    return table


def _has_header_row(table: Table) -> bool:
    """Return whether the first row of `table`, which was read as a header, is one.

    A header is numeric only if it is pandas' default column index, or lists city numbers.
    """
    names = [name.strip() for name in table.cells.columns]
    corner, *other_names = names
    if sum(infer_cell_kind(name) == "number" for name in names) < 2 or names == ["", "0", "1"]:
        return True
    if names == list(map(str, range(len(table.frame)))) and len(names) > 2:
        return True
    # A headerless symmetric matrix also has equal first row and column, with a diagonal corner.
    is_on_diagonal = infer_cell_kind(corner) or corner == str(table.cells.iat[0, 1]).strip()
    return other_names == table.cells.iloc[:, 0].str.strip().tolist() and not is_on_diagonal
