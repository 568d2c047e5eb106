"""Exports must parse each value as `read_table` does, from raw text and from raw_table values."""

import datetime
import io
import textwrap

import pandas as pd
import pytest
import sqlglot
from databases import DATABASES

from evolvent.datasets import read_table
from evolvent.datasets.inference.date_parts import DATE_PART_NAMES
from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.estimators.export.dialects import DIALECTS, Dialect
from evolvent.estimators.export.nodes import Membership
from evolvent.estimators.export.python_columns import format_row_parser
from evolvent.estimators.export.sql_columns import read_double
from evolvent.estimators.export.sql_conditions import format_membership
from evolvent.estimators.export.sql_dates import read_comparable_date

# Each case has the valid values, which are repeated, and then the invalid ones.
NUMBERS = [
    (["1", " 2.5", "-3e2", "1.5E-7", "+.5", "", "?", "NA", "-"], ["none", ".", "2,2", "1-2"]),
    (["45%", "1.1%", "-0.7 %", "0", "", "n/a"], []),
    (["45%", "1.1%", "100%", "0"], ["20", "#DIV/0!"]),
    (["1.234,5", "1.234", "0,25", "-7", "12.345.678,9", "?"], []),
    (["1,5", "2,25", "7"], ["1.5", "keine"]),
    (["$1,200.50", "-$5", "($30)", "7", "$0.07"], ["2,2", "call us"]),
    (["36 months", "1 month", "60 months", "12"], ["10 years"]),
    (["1 234,5 €", "12,5 €", "3\xa0000 €"], []),
    (["5-", "−3", "2.5", "1'000"], []),
]
DATES = [
    (["2024-03-01", "1969-12-28", "", "2025-12-31"], []),
    (["2024-03-01", "1969-12-28", "2000-02-29", "?"], ["2020", "0000-00-00", "soon"]),
    (["2024-03-01 23:30:00", "2024-03-02 09:05", "2024-03-03", "2024-03-04 01:02:03.25"], []),
    (["2024-03-01T23:30:00Z", "2024-03-01T23:30:00-05:00", "2024-03-03T00:10:00.5+0530"], []),
    (["2024-03-01 00:30:00+01", "2024-06-02 12:00:00 UTC", "2024-06-03"], []),
    (["13/04/2025", "1/2/2025", "01/12/1999 18:30", "?"], ["2020", "99/99/9999", "unknown"]),
    (["4/13/25 2:30 PM", "12/1/49 12:05 AM", "1/1/50 12:00 pm", "1/2/68 9:00 AM"], []),
    (["13.04.2025", "1.2.2025"], []),
    (["3 Apr 2025", "14 Sep 1999", "02-DEC-2010"], ["no date"]),
    (["2024-03-01T23:30:00", "2024-03-01T01:30:00", " 2024-03-02T00:00:00"], []),
    (["14-Mar-38", "22-Jul-47", "30-Jan-52", "27-Sep-81", "01-Feb-05"], []),
    (["Jan-99", "Dec-05", "Oct-20"], []),
    (["2024-03-01 23:30", "2024-03-01  9:05"], []),
    (["13.04.2025 23:30:01.5", "01.05.2025 00:00:00.125"], []),
    (["2024-03", "1999-12"], []),
    (["2024/3/1", "1999/12/31"], []),
    (["2024年3月1日", "1999年12月31日"], []),
    (["08:15", "17:30", "9:05", "23:59:59"], []),
    (["8:15 AM", "12:30 PM", "12:10 AM", "5:00 PM"], []),
    (["13/04/2025", "14/04/2025", "15/04/2025", "2025-04-03", "03 Apr 2025"], []),
]
ZONED = ["2024-03-01T23:30:00Z", "2024-03-01 00:30:00+01"]
UNSUPPORTED_IN_SQL = [
    ["１２.５", "7", "３"],
    ["26:10", "-0:45:30", "1 days 02:10:00.5", "P1DT2H", "NA"],
    ["２０２４-03-01", "2024-03-02"],
    ["Monday, March 4, 2024", "Sat, Oct 12, 2024"],
    ["14 September 1999", "1st May 2001", "3 Sept 2001"],
]
CATEGORIES = [
    ["Sunny", "Sunny", " SUNNY", "sunny ", "rain", "?", "", "None"],
    ["AA", "Aa", "aa", "é", "e"],
    ["007", "010", "00420", ""],
    ["yes", "no", "Yes", ""],
    ["low", "medium", "high", "NA"],
    ["TRUE", "false", "True", "?", ""],
]


def read_column(raw_values, invalid_values=()):
    """Return a raw table, the parsed table, and the schema of its field and any date parts."""
    raw_table = pd.DataFrame({"x": [*raw_values * 15, *invalid_values], "other": "a"})
    frame = read_table(io.BytesIO(raw_table.to_csv(index=False, sep="\t").encode()))
    dtype = frame["x"].dtype
    values = ()
    kind = {"f": "number", "i": "number", "M": "date", "b": "boolean"}.get(dtype.kind, "category")
    if kind in ("category", "boolean"):
        values = tuple(dtype.categories) if kind == "category" else ("false", "true")
    notation = frame.attrs["notation"]["x"]
    attributes = [Attribute("x", kind, values, frame["x"].hasnans, notation=notation)]
    for part, names in DATE_PART_NAMES.items() if kind == "date" else ():
        attributes.append(
            Attribute(part, "category" if names else "number", names, source=("x", part))
        )
    rows = raw_table["x"].drop_duplicates().index
    return raw_table.loc[rows, ["x"]], frame.loc[rows, ["x"]], TableSchema(tuple(attributes))


def read_with_python(schema, name, table, values=()):
    body = "\n".join([*format_row_parser(schema, {name: values}), f"return row[{name!r}]"])
    namespace = {}
    exec("def read(row):\n" + textwrap.indent(body, "    "), namespace)
    return [namespace["read"](row) for row in table.to_dict("records")]


def to_list(raw_values):
    return raw_values.astype(object).where(raw_values.notna(), None).tolist()


def assert_selects(tables, format_query, expected):
    for database in DATABASES:
        for table in tables:
            database.load(table)
            for dialect in database.dialects:
                expression = format_query(Dialect(dialect))
                assert database.select(expression) == expected, (str(database), expression)


@pytest.mark.parametrize(("raw_values", "invalid_values"), NUMBERS)
def test_numbers(raw_values, invalid_values):
    raw_table, parsed_table, schema = read_column(raw_values, invalid_values)
    assert schema["x"].kind == "number"
    expected = to_list(parsed_table["x"])
    assert (
        read_with_python(schema, "x", raw_table)
        == read_with_python(schema, "x", parsed_table)
        == expected
    )
    assert_selects([raw_table, parsed_table], lambda sql: read_double(sql, schema, "x"), expected)


@pytest.mark.parametrize("raw_values", UNSUPPORTED_IN_SQL)
def test_unsupported_sql_format_error(raw_values):
    raw_table, parsed_table, schema = read_column(raw_values)
    assert read_with_python(schema, "x", raw_table) == to_list(parsed_table["x"])
    with pytest.raises(ValueError, match=r"SQL cannot read .* in 'x'"):
        read_double(Dialect(), schema, "x")


@pytest.mark.parametrize(("raw_values", "invalid_values"), DATES)
def test_dates(raw_values, invalid_values):
    raw_table, parsed_table, schema = read_column(raw_values, invalid_values)
    assert schema["x"].kind == "date"
    dates = parsed_table["x"]
    zoned = dates.dt.tz_localize("UTC").dt.tz_convert(
        datetime.timezone(-datetime.timedelta(hours=9.5))
    )
    tables = [raw_table, parsed_table, zoned.to_frame()]
    for table in tables:
        assert read_with_python(schema, "x", table) == to_list(dates)
    if raw_values[0] not in ZONED:
        tables.pop()

    timestamps = sorted(dates.dropna().unique())
    thresholds = [m + datetime.timedelta(microseconds=step) for m in timestamps for step in (-1, 0)]

    def format_rank(sql):
        operand, offset = read_comparable_date(sql, schema["x"])
        branches = (
            f"WHEN {operand} <= '{threshold:%Y-%m-%d %H:%M:%S.%f}{offset}' THEN {i}"
            for i, threshold in enumerate(thresholds)
        )
        return f"CASE {' '.join(branches)} END"

    assert_selects(
        tables, format_rank, [None if d is None else thresholds.index(d) for d in to_list(dates)]
    )
    seconds = to_list((dates - pd.Timestamp(0)).dt.total_seconds())
    assert_selects(tables, lambda sql: read_double(sql, schema, "x"), seconds)


@pytest.mark.parametrize(("raw_values", "invalid_values"), [DATES[0], DATES[2], DATES[3], DATES[6]])
def test_date_parts(raw_values, invalid_values):
    raw_table, parsed_table, schema = read_column(raw_values, invalid_values)
    dates = parsed_table["x"].dt
    assert read_with_python(schema, "hour", raw_table) == to_list(dates.hour)
    assert_selects(
        [raw_table, parsed_table], lambda sql: read_double(sql, schema, "hour"), to_list(dates.hour)
    )
    for part, names in ("weekday", dates.day_name().str[:3]), ("month", dates.month_name().str[:3]):
        assert read_with_python(schema, part, raw_table) == to_list(names)
        decoder = make_category_decoder(schema, part, names.dropna().unique())
        expected = ["missing" if name is None else name for name in to_list(names)]
        assert_selects([raw_table, parsed_table], decoder, expected)


def make_category_decoder(schema, name, values):
    def format_query(sql):
        conditions = {value: Membership(name, (value,)) for value in values}
        conditions["missing"] = Membership(name, missing=True)
        branches = [
            f"WHEN {format_membership(sql, schema, condition)} THEN {sql.format_literal(result)}"
            for result, condition in conditions.items()
        ]
        return f"CASE {' '.join(branches)} END"

    return format_query


@pytest.mark.parametrize("raw_values", CATEGORIES)
def test_categories(raw_values):
    raw_table, parsed_table, schema = read_column(raw_values)
    values = schema["x"].values
    expected = to_list(parsed_table["x"])
    assert (
        read_with_python(schema, "x", raw_table, values)
        == read_with_python(schema, "x", parsed_table, values)
        == expected
    )
    names = [
        "missing" if v is None else v if isinstance(v, str) else str(v).lower() for v in expected
    ]
    assert_selects([raw_table, parsed_table], make_category_decoder(schema, "x", values), names)


@pytest.mark.parametrize(
    ("raw_values", "stored_values"),
    [(["007", "010"], [7, 10]), (["001", "002"], [1.0, 2.0])],
)
def test_categories_stored_as_numbers(raw_values, stored_values):
    _, _, schema = read_column(raw_values)
    table = pd.DataFrame({"x": stored_values})
    assert read_with_python(schema, "x", table, raw_values) == raw_values
    assert_selects([table], make_category_decoder(schema, "x", raw_values), raw_values)


def test_python_wrong_unit_error():
    schema = read_column(["36 months", "60 months"])[2]
    with pytest.raises(ValueError, match="'10 years' is not in the training"):
        read_with_python(schema, "x", pd.DataFrame({"x": ["10 years"]}))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_reader_syntax_in_each_dialect(dialect):
    for raw_values, invalid_values in NUMBERS[2], NUMBERS[3], NUMBERS[8], DATES[6], DATES[8]:
        schema = read_column(raw_values, invalid_values)[2]
        query = sqlglot.parse_one(
            read_double(Dialect(dialect), schema, schema.attributes[-1].name), dialect
        )
        assert "x" in {node.name.lower() for node in query.find_all(sqlglot.exp.Column)}


@pytest.mark.parametrize(
    "database", [d for d in DATABASES if str(d) not in ("sqlite", "spark")], ids=str
)
def test_naive_dates_stored_with_zone(database):
    _, parsed_table, schema = read_column(["2024-03-01 23:30:00", "2024-03-02 00:30:00"])
    database.load(parsed_table["x"].dt.tz_localize("UTC").to_frame())
    for sql in map(Dialect, database.dialects):
        operand, offset = read_comparable_date(sql, schema["x"])
        assert database.select(f"{operand} > '2024-03-02 00:00:00{offset}'") == [False, True]
        assert database.select(read_double(sql, schema, "hour")) == [23, 0]
