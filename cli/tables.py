"""Read a command's table, naming the file in any error."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from evolvent.datasets import Table, load_table
from evolvent.datasets.large.blocks import choose_sample_size
from evolvent.datasets.reader.source import TableSource, open_table_source
from evolvent.datasets.reader.table_reader import TableReader

from .flags import rewrite_as_flags
from .output import print_note


@contextmanager
def prefix_errors(source: str | Path) -> Iterator[None]:
    """Prefix the message of any `ValueError` with `source`, a path or "-" for standard input."""
    try:
        yield
    except ValueError as error:
        source_name = "standard input" if source == "-" else source
        raise ValueError(f"{source_name}: {error}") from None


def read_data(source: str, **options: Any) -> Table:
    """Return ``load_table(source, **options)``, and print its notes to standard error."""
    with prefix_errors(source):
        table = load_table(source, **options)
    print_reader_notes(table.notes)
    return table


def print_reader_notes(notes: Iterable[str]) -> None:
    """Print a reader's `notes` to standard error, with flags for the parameters that they name."""
    for note in notes:
        print_note(rewrite_as_flags(note))


class TableFile:
    """An open table, which can be read several times even if it is standard input.

    Attributes
    ----------
    source : str
        The path, or "-".
    """

    def __init__(self, source: str, content: TableSource, sample_rows: int | None) -> None:
        self.source = source
        self._content = content
        self._sample_rows = sample_rows

    def make_reader(self, **options: Any) -> TableReader:
        """Return a reader with the `options` of `read_table`."""
        return TableReader(self._content, **options)

    def choose_sample_size(self, reader: TableReader) -> int:
        """Return the number of rows to sample from `reader`, or 0 if it is to be read whole."""
        return choose_sample_size(reader, self._content, self._sample_rows)


@contextmanager
def open_table(source: str, sample_rows: int | None) -> Iterator[TableFile]:
    """Yield the table at `source`. `sample_rows` is the value of ``--sample-rows``."""
    with ExitStack() as stack:
        with prefix_errors(source):
            content = stack.enter_context(open_table_source(source))
        yield TableFile(source, content, sample_rows)
