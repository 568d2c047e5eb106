"""Read a Parquet file, or a directory of Parquet files as Spark, Hive and pandas write it."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pandas as pd

from ..layout import CellGrid, ColumnSelection, GridBlocks
from ..messages import Notes, format_items
from ..source import TableSource, read_prefix
from .errors import check_cell_count, translate_errors
from .parquet_types import decode_array, decode_schema, import_pyarrow, unify_schemas

_MAX_CELLS = 500_000_000
_BLOCK_CELLS = 1_000_000
_BUFFER_BYTES = 2**16
_SIGNATURE_PATTERN = re.compile(rb"PAR1[^ -\xff\t\r\n]")
_INTEGER_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.json": "Iceberg"}


def is_parquet(file: IO[bytes]) -> bool:
    """Return whether `file` starts as a Parquet file does."""
    return bool(_SIGNATURE_PATTERN.match(read_prefix(file, 5)))


class ParquetGrid(CellGrid):
    """The cells of a Parquet file, or of all the Parquet files under a directory.

    Parameters
    ----------
    source : binary file or Path
        The file, or the directory. A subdirectory such as ``year=2024`` adds a partition column.
    notes : Notes
        Receives the files that were skipped.

    Attributes
    ----------
    schema : pyarrow.Schema
        The columns of all the files, then the partition columns.
    row_count : int
        The number of rows in all the files.
    """

    def __init__(self, source: TableSource, notes: Notes) -> None:
        self.has_schema = True
        pyarrow = import_pyarrow()
        self._partitions: dict[TableSource, dict[str, str | None]] = {source: {}}
        if isinstance(source, Path):
            paths = _list_parts(source, notes)
            self._partitions = {path: _parse_partition(path.relative_to(source)) for path in paths}

        self.row_count = 0
        self.utc_names: set[str] = set()
        schemas = []
        for part in self._partitions:
            with _open_part(part) as file:
                self.row_count += _count_rows(file.metadata)
                schemas.append(decode_schema(file))
                # Spark stores its TIMESTAMP so.
                self.utc_names |= {c.path for c in file.schema if c.physical_type == "INT96"}
        self._shared_names = set.intersection(*(set(schema.names) for schema in schemas))
        try:
            schema = unify_schemas(schemas)
        except pyarrow.ArrowException as error:
            raise ValueError(f"The Parquet columns do not form one table: {error}") from None
        # pandas saves an unnamed row index as __index_level_0__.
        fields = [field for field in schema if not field.name.startswith("__index_level_")]
        fields += [field for field in self._infer_partition_types() if field[0] not in schema.names]
        self.schema = pyarrow.schema(fields)
        self.head = [self.schema.names]

    def iterate_blocks(
        self, skip_rows: int, column_count: int, selection: ColumnSelection, is_single_block: bool
    ) -> GridBlocks:
        block_row_count = _BLOCK_CELLS // column_count
        if is_single_block:
            check_cell_count(self.row_count * column_count, _MAX_CELLS)
            block_row_count = max(self.row_count, 1)
        first_row_number = 1
        for table in self.iterate_tables(block_row_count):
            rows = self.convert_table(table)
            rows.index += first_row_number
            yield rows, pd.Series(column_count, rows.index)
            first_row_number += len(rows)

    def convert_table(self, table: Any) -> pd.DataFrame:
        """Return the cells of the Arrow `table`, with its rows and columns numbered from 0."""
        with translate_errors("Parquet file", ValueError):
            rows: pd.DataFrame = table.to_pandas(integer_object_nulls=True, ignore_metadata=True)
        return rows.set_axis(range(table.num_columns), axis=1)

    def iterate_tables(self, min_rows: int, schema: Any = None) -> Iterator[Any]:
        """Yield all rows as Arrow tables of `min_rows` to twice as many rows, or fewer at the end.

        `schema` selects columns and their types. Text is read fastest as a dictionary type.
        """
        pyarrow = import_pyarrow()
        schema = schema or self.schema
        dictionary_names = [
            field.name for field in schema if pyarrow.types.is_dictionary(field.type)
        ]
        batches = []
        row_count = 0
        for part, partition in self._partitions.items():
            with _open_part(part, self._shared_names.intersection(dictionary_names)) as file:
                for batch in file.iter_batches(min_rows, columns=schema.names):
                    batches.append(_conform_batch(batch, schema, partition))
                    row_count += batch.num_rows
                    if row_count >= min_rows:
                        yield pyarrow.Table.from_batches(batches)
                        batches = []
                        row_count = 0
        if row_count:
            yield pyarrow.Table.from_batches(batches)

    def _infer_partition_types(self) -> list[tuple[str, str]]:
        """Return each partition column's name and type. Only plain integers lose their text."""
        types: dict[str, str] = {}
        for partition in self._partitions.values():
            for name, text in partition.items():
                is_integer = text is None or _INTEGER_PATTERN.fullmatch(text)
                types[name] = types.get(name, "int64") if is_integer else "string"
        return list(types.items())


def _count_rows(metadata: Any) -> int:
    """Return the row count in a file's `metadata`, which must agree with its row groups."""
    group_total = sum(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))
    if group_total != metadata.num_rows:
        raise ValueError(f"It declares {metadata.num_rows:,} rows, but has {group_total:,}.")
    return int(group_total)


def _conform_batch(batch: Any, schema: Any, partition: dict[str, str | None]) -> Any:
    """Return `batch` with `schema`. A column that it lacks is from `partition`, or is null."""
    pyarrow = import_pyarrow()
    arrays = []
    for field in schema:
        if batch.schema.get_field_index(field.name) >= 0:
            arrays.append(
                decode_array(batch[field.name], batch.schema.field(field.name), field.type)
            )
        elif (text := partition.get(field.name)) is not None:
            value = pyarrow.array([text]).cast(field.type)[0]
            arrays.append(pyarrow.repeat(value, len(batch)))
        else:
            arrays.append(pyarrow.nulls(len(batch), field.type))
    return pyarrow.record_batch(arrays, schema=schema)


@contextmanager
def _open_part(part: TableSource, dictionary_names: Collection[str] = ()) -> Iterator[Any]:
    """Yield `part` as a `ParquetFile`, and translate the errors of reading it."""
    pyarrow = import_pyarrow()
    description = f"Parquet file {part.name!r}" if isinstance(part, Path) else "Parquet file"
    with (
        translate_errors(description, pyarrow.ArrowException, OSError, ValueError),
        pyarrow.parquet.ParquetFile(
            part,
            read_dictionary=list(dictionary_names),
            # Otherwise a whole row group is held in memory, whatever its size.
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            # In the default unit of nanoseconds, Spark's timestamps overflow outside 1677 to 2262.
            coerce_int96_timestamp_unit="us",
        ) as file,
    ):
        yield file


def _list_parts(directory: Path, notes: Notes) -> list[Path]:
    """Return the Parquet files under `directory`, with part-2 before part-10."""
    for pattern, format_name in _TRANSACTION_LOGS.items():
        if any(directory.glob(pattern)):
            raise ValueError(
                f"The directory is a table of {format_name}, whose files include deleted rows. "
                "Export the table as Parquet."
            )
    parts = []
    skipped_names = []
    for path in sorted(directory.rglob("*"), key=_make_natural_key):
        relative_path = path.relative_to(directory)
        # Writers use these prefixes for markers, checksums and unfinished files.
        is_hidden = any(name[0] in "._" and "=" not in name for name in relative_path.parts)
        if is_hidden or path.is_dir():
            continue
        with path.open("rb") as file:
            if is_parquet(file) or path.suffix == ".parquet":
                parts.append(path)
            else:
                skipped_names.append(str(relative_path))
    if not parts:
        raise ValueError("The directory has no Parquet files. Name the file that holds the table.")
    if skipped_names:
        notes.add(f"Skipped the files that are not Parquet: {format_items(skipped_names)}.")
    return parts


def _make_natural_key(path: Path) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), str(path))


def _parse_partition(relative_path: Path) -> dict[str, str | None]:
    """Return the text of each partition column in a path such as ``town=New%20York/part-0``."""
    pairs = [name.split("=", 1) for name in relative_path.parent.parts if "=" in name]
    return {
        unquote(name): None if text == _NULL_PARTITION else unquote(text) for name, text in pairs
    }
