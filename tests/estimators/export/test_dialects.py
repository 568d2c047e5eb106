"""Differences between the engines. SQL Server and Snowflake are held to their references."""

import io

import pandas as pd
import pytest
from databases import DATABASES, SQLITE

from evolvent.datasets import read_table
from evolvent.datasets.inference.attributes import infer_schema
from evolvent.gabil import parse_rules

NAIVE_TYPES = {"spark": ["TIMESTAMP", "TIMESTAMP_NTZ"], "bigquery": ["DATETIME"]}
NAIVE_TYPES["mysql"] = ["DATETIME"]
DATE_CONDITIONS = ["d > 2024-11-03", "d <= 2024-11-03 05:45", "weekday(d) is Sun", "hour(d) > 4"]


def read_as(file_format, table):
    """Return `table` as it is, or as the reader returns it from a file of `file_format`."""
    if file_format == "frame":
        return table
    if file_format == "csv":
        return read_table(io.BytesIO(table.to_csv(index=False).encode()))
    is_int96 = file_format == "int96"
    return read_table(io.BytesIO(table.to_parquet(use_deprecated_int96_timestamps=is_int96)))


def parse_condition(condition, table):
    return parse_rules(f"IF {condition} THEN 1 ELSE 0", infer_schema(table)[0])


def assert_agreement(database, rules, table):
    for dialect in database.dialects:
        assert database.select(rules.to_sql(dialect)) == rules.predict(table).tolist(), dialect


@pytest.mark.parametrize("database", DATABASES, ids=str)
@pytest.mark.parametrize("file_format", ["frame", "csv", "parquet"])
def test_date_type(database, file_format):
    dates = pd.date_range("2024-10-20", periods=30)
    table = read_as(file_format, pd.DataFrame({"d": dates}))
    database.load(pd.DataFrame({"d": dates.date}), d="DATE")
    for condition in DATE_CONDITIONS[:3]:
        assert_agreement(database, parse_condition(condition, table), table)


@pytest.mark.parametrize("database", DATABASES, ids=str)
@pytest.mark.parametrize("file_format", ["frame", "csv", "parquet"])
def test_timestamp_without_zone(database, file_format):
    stored = pd.DataFrame({"d": pd.date_range("2024-10-25", periods=99, freq="4h")})
    table = read_as(file_format, stored)
    for sql_type in NAIVE_TYPES.get(str(database), ["TIMESTAMP"]):
        database.load(stored, d=sql_type)
        for condition in DATE_CONDITIONS:
            assert_agreement(database, parse_condition(condition, table), table)


@pytest.mark.parametrize("database", DATABASES, ids=str)
@pytest.mark.parametrize("file_format", ["frame", "csv", "parquet", "int96"])
def test_timestamp_with_zone(database, file_format):
    times = pd.date_range("2024-10-25 01:30", periods=99, freq="4h", tz="UTC")
    # New York has 01:30 twice on this day: at 05:30 and at 06:30 in UTC.
    times = times.insert(0, pd.Timestamp("2024-11-03 06:30", tz="UTC"))
    stored = pd.DataFrame({"d": times.tz_convert("Asia/Kathmandu")})
    table = read_as(file_format, stored)
    database.load(stored)
    for condition in DATE_CONDITIONS:
        assert_agreement(database, parse_condition(condition, table), table)


@pytest.mark.parametrize("database", DATABASES, ids=str)
def test_variable_and_escape_syntax_as_text(database):
    values = ["${spark.master}", "a\\\nb", "\\%", "b"]
    table = pd.DataFrame({"c": values})
    database.load(table)
    for value in values:
        literal = value.replace("\\", "\\\\").replace("\n", "\\n")
        assert_agreement(database, parse_condition(f'c is "{literal}"', table), table)


def test_default_dialect_on_one_line():
    table = pd.DataFrame({"a": [1.0, 3.0], "b */": [0.0, 0.0]})
    rules = parse_condition('a > 2 AND "b */" < 1', table)
    SQLITE.load(table)
    assert SQLITE.select(" ".join(rules.to_sql().split())) == [0, 1]


@pytest.mark.parametrize(
    ("dialect", "condition", "table", "message"),
    [
        ("spark", '"${a}" > 1', {"${a}": [1, 2]}, r"variable .* '\$\{a\}'"),
        ("tsql", "c is a", {"c": ["a", "a "]}, "trailing spaces, .* 'a' from another value of 'c'"),
    ],
)
def test_unsupported_column_error(dialect, condition, table, message):
    with pytest.raises(ValueError, match=message):
        parse_condition(condition, pd.DataFrame(table)).to_sql(dialect)


def test_snowflake_identifier_case():
    table = pd.DataFrame(dict.fromkeys(["months", "cost (EUR)", "a", "A"], range(3)))
    sql = parse_condition('months > 1 AND "cost (EUR)" > 1 AND a > 1', table).to_sql("snowflake")
    assert 'WHEN "MONTHS" > 1 AND "cost (EUR)" > 1 AND "a" > 1 THEN' in sql


@pytest.mark.parametrize(
    ("dialect", "raw_values", "condition", "fragment"),
    [
        ("snowflake", [*"123456789" * 9, "n.k."], "x > 1", 'TRY_TO_DOUBLE(CAST("X" AS VARCHAR))'),
        ("snowflake", ["$1,234.56", "$7"], "x > 1", """'VARCHAR%' THEN CAST("X" AS DOUBLE)"""),
        ("snowflake", ["1e-40", "3e-40"], "x > 2e-40", "> CAST('2e-40' AS DOUBLE)"),
        (
            "snowflake",
            ["2024-03-01T08:00+01:00"],
            "x > 2024-03-01",
            """COLLATE(CAST("X" AS VARCHAR)""",
        ),
        ("tsql", ["$1,234.56", "$7"], "x > 1", "END = '0' THEN CAST([x] AS FLOAT)"),
        ("tsql", ["1.234,56", "7"], "x > 1", "END = '0' THEN CAST([x] AS FLOAT)"),
        ("tsql", ["₹5", "₹7"], "x > 1", "CAST([x] AS NVARCHAR(MAX)), N'₹'"),
        ("tsql", ["2024-03-01", "2024-03-05"], "x > 2024-03-02", "AS DATETIME2) > '2024-03-02"),
        ("tsql", ["13/04/2025", "14/04/2025"], "x > 2025-04-13", "(NVARCHAR(MAX), [x], 121)"),
        ("tsql", ["a\\\nb", "c"], r'x is "a\\\nb"', "'a\\' + '\nb'"),
    ],
)
def test_documented_conversions(dialect, raw_values, condition, fragment):
    table = read_as("csv", pd.DataFrame({"x": raw_values, "other": "a"}))
    assert fragment in parse_condition(condition, table).to_sql(dialect)
