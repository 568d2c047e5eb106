"""The Arrow types in which to read Parquet columns, where pyarrow's own would be wrong."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

_INTERVAL_MICROSECONDS = np.array([30 * 86_400_000_000, 86_400_000_000, 1_000])
"""The lengths of the months, days and milliseconds of an INTERVAL, with DuckDB's month."""
_SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_INTERVAL_PATTERN = re.compile(r"interval (day|hour|minute|second)")


def import_pyarrow() -> Any:
    """Return the optional pyarrow package, or raise ValueError with an install hint."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError("Parquet needs pyarrow: pip install pyarrow") from None
    return pyarrow


def decode_schema(file: Any) -> Any:
    """Return the schema of a `ParquetFile`, with intervals as durations and periods as dates.

    pyarrow reads a SQL interval as bytes, Spark's as an integer, and a period as its ordinal.
    """
    pyarrow = import_pyarrow()
    interval_names = {column.path for column in file.schema if column.converted_type == "INTERVAL"}
    schema = file.schema_arrow
    interval_names |= _find_spark_intervals((schema.metadata or {}).get(_SPARK_SCHEMA_KEY, b"{}"))
    for index, field in enumerate(schema):
        if field.name in interval_names:
            schema = schema.set(index, pyarrow.field(field.name, pyarrow.duration("us")))
        elif _get_period_frequency(field):
            schema = schema.set(index, pyarrow.field(field.name, pyarrow.timestamp("us")))
    return schema


def decode_array(array: Any, field: Any, decoded_type: Any) -> Any:
    """Return the `array` of a stored `field`, ready for a cast to its type in `decode_schema`."""
    pyarrow = import_pyarrow()
    if frequency := _get_period_frequency(field):
        ordinals = getattr(array, "storage", array).fill_null(pd.NaT.value).to_numpy()
        return pyarrow.array(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).to_timestamp())
    if pyarrow.types.is_duration(decoded_type) and array.type == pyarrow.binary(12):
        parts = np.frombuffer(array.buffers()[1], "<u4", 3 * len(array), 12 * array.offset)
        microseconds = parts.reshape(-1, 3) @ _INTERVAL_MICROSECONDS
        return pyarrow.array(microseconds, decoded_type, mask=np.array(array.is_null()))
    return array


def unify_schemas(schemas: list[Any]) -> Any:
    """Return a schema for all of `schemas`. A column is a dictionary only if it is in each."""
    pyarrow = import_pyarrow()
    is_dictionary = pyarrow.types.is_dictionary
    plain_names = {f.name for schema in schemas for f in schema if not is_dictionary(f.type)}

    def decode_dictionary(field: Any) -> Any:
        is_mixed = is_dictionary(field.type) and field.name in plain_names
        return field.with_type(field.type.value_type) if is_mixed else field

    schemas = [pyarrow.schema(map(decode_dictionary, schema)) for schema in schemas]
    return pyarrow.unify_schemas(schemas, promote_options="permissive")


def _find_spark_intervals(schema_json: bytes) -> set[str]:
    """Return the names of the columns that Spark's schema declares as intervals of microseconds."""
    try:
        fields = json.loads(schema_json)["fields"]
        return {f["name"] for f in fields if _SPARK_INTERVAL_PATTERN.match(str(f["type"]))}
    except ValueError, LookupError, TypeError:
        return set()


def _get_period_frequency(field: Any) -> str:
    """Return the frequency of a `field` of pandas periods, or else ""."""
    # The extension type is registered only once pandas has imported the module that defines it.
    if getattr(field.type, "extension_name", "") == "pandas.period":
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != b"pandas.period":
        return ""
    return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
