"""Parquet files as warehouses write them, and directories of them."""

from datetime import datetime
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evolvent.datasets import load_table, read_table
from evolvent.datasets.reader.formats.parquet import ParquetGrid
from evolvent.datasets.reader.messages import Notes

CASES = Path(__file__).parent / "cases"


def write_part(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_int96_timestamp_beyond_nanosecond_range():
    frame = read_table(CASES / "spark_int96.parquet")
    assert frame.select_dtypes("datetime").max().max() == datetime(9999, 12, 31)


def test_durations_and_unannotated_text(tmp_path):
    wait = pa.array([90 * 60 * 10**9, None], pa.duration("ns"))
    write_part(tmp_path / "part", wait=wait, town=["Köln".encode(), b"Ely"])
    table = load_table(tmp_path / "part")
    assert table.frame.fillna({"wait": -1}).to_numpy().tolist() == [[1.5, "Köln"], [-1, "Ely"]]
    assert table.cells.wait.tolist() == ["1:30:00", ""]


def test_sql_intervals(tmp_path):
    query = "select unnest([interval 90 minute, null, interval 2 day]) as wait"
    duckdb.sql(query).write_parquet(str(tmp_path / "part"))
    assert read_table(tmp_path).wait.fillna(-1).tolist() == [1.5, -1, 48]


def test_spark_intervals(tmp_path):
    schema = '{"type":"struct","fields":[{"name":"wait","type":"interval day to second"}]}'
    metadata = {"org.apache.spark.sql.parquet.row.metadata": schema}
    pq.write_table(pa.table({"wait": [90 * 60 * 10**6]}, metadata=metadata), tmp_path / "part")
    assert read_table(tmp_path).wait.tolist() == [1.5]


def test_pandas_periods(tmp_path):
    pd.DataFrame({"month": pd.PeriodIndex(["2024-03", None], freq="M")}).to_parquet(tmp_path / "a")
    assert read_table(tmp_path).month.tolist() == [datetime(2024, 3, 1), pd.NaT]


def test_column_that_is_categorical_in_one_part(tmp_path):
    write_part(tmp_path / "part-0", town=pa.array(["Ely"]).dictionary_encode())
    write_part(tmp_path / "part-1", town=["Rye"])
    assert read_table(tmp_path).town.tolist() == ["Ely", "Rye"]


def test_directory_with_partition_columns(tmp_path):
    frame = pd.DataFrame(
        {
            "size": [1.5, 2, 3, 4],
            "year": [2023, 2024, 2024, 2024],
            "zip": ["00420", "10115", "00420", "10115"],
            "town": ["New York", "a/b=c", None, "Köln"],
        }
    )
    frame.to_parquet(tmp_path, partition_cols=["year", "zip", "town"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").write_text("Made up")
    write_part(tmp_path / "_temporary" / "part-0.parquet", size=[9.0])
    table = load_table(tmp_path)
    actual = table.frame.sort_values("size", ignore_index=True)
    pd.testing.assert_frame_equal(actual.astype({"zip": str, "town": str}), frame)
    assert table.notes[0] == "Skipped the files that are not Parquet: 'README.md'."
    assert sorted(table.cells["size"]) == ["1.5", "2", "3", "4"]


def test_parts_with_evolved_schema_in_numeric_order(tmp_path):
    write_part(tmp_path / "part-10", b=["y"], a=[2.5])
    write_part(tmp_path / "part-2", a=[1])
    write_part(tmp_path / "part-3", a=pa.array([], "int32"))
    assert load_table(tmp_path).cells.to_dict("list") == {"a": ["1", "2.5"], "b": ["", "y"]}


def test_small_parts_joined_into_blocks(tmp_path):
    for index in range(5):
        write_part(tmp_path / f"part-{index}.parquet", a=[index, index])
    grid = ParquetGrid(tmp_path, Notes())
    assert [len(table) for table in grid.iterate_tables(4)] == [4, 4, 2]
    assert grid.row_count == 10


def test_directory_errors(tmp_path):
    with pytest.raises(ValueError, match="no Parquet files"):
        read_table(tmp_path)
    write_part(tmp_path / "a.parquet", size=[1])
    write_part(tmp_path / "b.parquet", size=["large"])
    with pytest.raises(ValueError, match=r"do not form one table.*size"):
        read_table(tmp_path)
    (tmp_path / "b.parquet").write_bytes(b"")
    with pytest.raises(ValueError, match=r"'b\.parquet' is corrupt"):
        read_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        read_table(tmp_path)
