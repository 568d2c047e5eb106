"""Type inference and value parsing."""

import csv
import io
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent.datasets import Notation, load_table
from evolvent.datasets.reader import delimited

COUNTS = [str(i) for i in range(30)]


def load_column(cells, delimiter=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([["x", "row"], *((c, "r") for c in cells)])
    return load_table(io.BytesIO(file.getvalue().encode()), **options)


def read_values(cells, **options):
    return [None if pd.isna(value) else value for value in load_column(cells, **options).frame.x]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "?", "NA", "n/a", "2"], [1, None, None, None, None, 2]),
        (["1e3", "+2", "-.5", "inf"], [1000, 2, -0.5, float("inf")]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1 234,5", "1\xa0000", "2'500"], [1234.5, 1000, 2500]),
        (["12,34,567", "5"], [1234567, 5]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["−1", "2-", "(3)"], [-1, -2, -3]),
        (["7.1%", "0", "50 %"], [0.071, 0, 0.5]),
        (["1 month", "36 months"], [1, 36]),
        (["1.234", "950"], [1.234, 950]),
        (["0", "01", "12"], [0, 1, 12]),
        (["01", "09", "12"], [1, 9, 12]),
        (["00", "15", "45"], [0, 15, 45]),
        (["2:15:00", "26:30:00", "-0:45:00", "NA"], [2.25, 26.5, -0.75, None]),
        (["0 days 02:15:00", "1 day, 2:30:00", "-1 days +23:15:00"], [2.25, 26.5, -0.75]),
        (["PT2H15M", "P1DT2H30M", "PT1800S"], [2.25, 26.5, 0.5]),
        (["a", "#N/A", "b", "#REF!"], ["a", None, "b", None]),
        (["TRUE", "true", "False", ""], [True, True, False, None]),
        (["Sunny", "sunny", "SUNNY", "Sunny", "Rain"], ["Sunny"] * 4 + ["Rain"]),
        (["No", "NO", "no", "No", "Yes"], ["No"] * 4 + ["Yes"]),
        (["M", "m", "M", "F"], ["M", "M", "M", "F"]),
        (["New York", "New\xa0York", "New York"], ["New York"] * 3),
    ],
)
def test_value_formats(cells, expected):
    assert read_values(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["AA", "Aa", "aa"],
        ["AaBb", "AABb", "aabb"],
        ["hid", "hId", "had"],
        ["NA", "DE", "None"],
        ["00420", "10115", "420"],
        ["01", "06", "48"],
        ["12345678901234567890", "12345678901234567891"],
        ["2", "3", "4", "5more"],
        ["1", "2", "many"] * 3,
        ["1"] * 2 + ["2"] * 200 + ["U"] * 12,
        ["6 months", "2 years"],
        ["1.2.10", "1.3.11"],
        ["10-14", "15-19"],
        ["now", "today"],
        ["Mar 13", "Oct 31", "May 05"],
        ["Mar-13", "Oct-31", "May-05"],
        ["Jan 9", "Jan 10", "Jan 11", "Jan 12"],
        ["1" * 50_000 + "x"],
        [*COUNTS, *(f"PC {i}" for i in range(15))],
    ],
)
def test_categorical_text_preserved(cells):
    assert load_column(cells).frame.x.dtype == "category"
    assert read_values(cells) == cells


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["1", "2.0"], "int64"),
        (["1", ""], "float64"),
        (["true", "FALSE"], "bool"),
        (["true", "NA"], "boolean"),
        (["2024-01-31", ""], "datetime64[us]"),
    ],
)
def test_dtypes(cells, dtype):
    assert load_column(cells).frame.x.dtype == dtype


@pytest.mark.parametrize(
    ("cells", "invalid_value"),
    [
        (COUNTS, "oops"),
        (COUNTS, "2,2"),
        (COUNTS, "45%"),
        (["1.234", "0.5", "2"], "2,2"),
        ([f"${n}" for n in COUNTS], "€3"),
        ([f"{n}%" for n in COUNTS], "7"),
        (["2024-01-01", "2024-01-02", "2024-01-03"], "2024-02-30"),
        (["13/01/2024", "14/01/2024", "01/02/2024"], "01/13/2024"),
        (["08:00", "9:15 pm", "23:59:59"], "2024-01-01"),
    ],
)
def test_few_invalid_values_read_as_missing(cells, invalid_value):
    table = load_column([*cells, invalid_value])
    assert read_values([*cells, invalid_value]) == [*read_values(cells), None]
    assert f"1 cell as missing ({invalid_value!r} in row {len(cells) + 2})" in table.notes[0]
    assert table.frame.attrs["notation"]["x"].has_invalid_values


def test_many_invalid_values_categorical_unless_errors_or_forced():
    cells = COUNTS + ["unknown"] * 20
    assert read_values(cells) == cells and "numbers=['x']" in load_column(cells).notes[0]
    assert (
        read_values(cells, numbers=["x"])
        == read_values(COUNTS + ["#DIV/0!"] * 20)
        == [*range(30)] + [None] * 20
    )


@pytest.mark.parametrize(
    "levels",
    [
        ["low", "Medium", "very_high"],
        ["<20", "20-29", "30–39", "40+"],
        ["2", "3", "4", "5more"],
        ["under $5,000", "$5,000 to $20,000", "over $20,000"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["(0.5, 2.0]", "(2.0, 10.0]", "(10.0, inf]"],
        ["Strongly disagree", "Disagree", "Neutral", "Agree"],
        ["S", "M", "L", "XL"],
    ],
)
def test_ordinal_detection(levels):
    column = load_column([*levels[::-1], "NA"]).frame.x
    assert column.cat.ordered and list(column.cat.categories) == levels
    assert list(column.cat.codes) == [*reversed(range(len(levels))), -1]
    assert not load_column(levels, categories=["x"]).frame.x.cat.ordered


@pytest.mark.parametrize(
    "cells", [["low", "high", "red"], ["2-1", "1-0", "0-3"], ["1-5", "2-7", "8-9"], ["M", "F", "L"]]
)
def test_ambiguous_order_left_nominal(cells):
    assert not load_column(cells).frame.x.cat.ordered


def test_explicit_order():
    column = load_column(
        ["gold", "TIN", "", "gold"], order={"X": ["tin", "silver", "gold"]}
    ).frame.x
    assert column.cat.ordered and list(column.cat.codes) == [2, 0, -1, 2]


@pytest.mark.parametrize("last", ["K", "K0", ""])
def test_high_cardinality_column_row_alignment(last):
    cells = [*(f"K{i}" for i in range(11_000)), last]
    assert read_values(cells) == [cell or None for cell in cells]


def test_near_duplicate_reported_without_merge():
    table = load_column(["kept"] * 9 + ["kept."])
    assert table.frame.x.nunique() == 2 and "'kept.' in row 11" in table.notes[0]


def test_na_target_is_class_only_among_codes():
    assert read_values(["yes", "NA", "no"], target="x") == ["yes", "no"]
    assert read_values(["DE", "NA", "FR"], target="x") == ["DE", "NA", "FR"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2.5", ""], Notation()),
        (["1", " ?", "NA"], Notation(is_text=True, na_values=(" ?", "NA"))),
        (["45%"], Notation("%", symbols=("%",), is_text=True)),
        (
            ["2 months", "3 months", "1 month"],
            Notation("months", symbols=("months", "month", " "), is_text=True),
        ),
        (["€1.200,5", "(€3)"], Notation("€", True, ",", ".", ("€", "."), ("(1)",), True)),
        (["2024-01-31"], Notation(date_format="%Y-%m-%d")),
        (
            ["13/04/25 2:30 PM"],
            Notation(is_text=True, date_format="%d/%m/%y %I:%M %p", is_unpadded=True),
        ),
        (["TRUE", "false"], Notation(spellings=(("TRUE", "true"),))),
        (
            ["fog", "fog", " FOG", "?"],
            Notation(is_text=True, na_values=("?",), spellings=((" FOG", "fog"),)),
        ),
    ],
)
def test_inferred_notation(cells, expected):
    assert load_column(cells).frame.attrs["notation"]["x"] == expected


def read_with_notation(training_cells, cell, kind="number"):
    return read_values(
        [cell], types={"x": kind}, notation=load_column(training_cells).frame.attrs["notation"]
    )[0]


def test_parsing_with_training_notation():
    assert (
        read_with_notation(["36 months"], "1 Month") == read_with_notation(["36 months"], "1") == 1
    )
    assert read_with_notation(["45%"], "20 %") == 0.2
    assert read_with_notation(["1,234.5"], "1,234") == 1234
    assert read_with_notation(["13/04/2025"], "03/04/2025", "date") == datetime(2025, 4, 3)
    assert read_with_notation([*COUNTS, "oops"], "oops") is None
    assert read_values(["10 years"], types={"x": "number"}) == [10]


@pytest.mark.parametrize(
    ("training_cells", "cell", "message"),
    [
        ("36 months", "10 years", "in months, but '10 years' in row 2 is in years"),
        ("45%", "20", "in %, but '20' in row 2 is in numbers with no unit"),
        ("45", "20%", "with no unit, but '20%'"),
        ("$5", "€5", "is in €"),
    ],
)
def test_unit_mismatch_error(training_cells, cell, message):
    with pytest.raises(ValueError, match=message):
        read_with_notation([training_cells], cell)


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_float_round_trip(numbers):
    assert read_values([*map(repr, numbers), "0.00000000000000000123"]) == [*numbers, 1.23e-18]


def test_merged_spellings_note():
    assert load_column(["Sunny", "SUNNY", "Sunny"]).notes == (
        "In 'x', merged 'SUNNY' into 'Sunny'.",
    )


@given(
    # With a later year, a column of two-digit years could be births in the last century.
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2029, 12, 31)), max_size=5),
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%a, %d %b %Y",
        ]
    ),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"]),
)
def test_dates_match_strptime(timestamps, day, time):
    cells = [timestamp.strftime(day + time) for timestamp in [*timestamps, datetime(2024, 1, 31)]]
    assert read_values(cells) == [datetime.strptime(cell, day + time) for cell in cells]


def test_mixed_date_formats_and_utc_conversion():
    cells = ["2024-03-01T01:00+01:00", "1st March 2024", "Mar 2024", "2024-03"]
    assert read_values(cells) == [datetime(2024, 3, 1)] * 4


@given(st.lists(st.integers(-(10**11), 10**11)), st.sampled_from([",.", ".,", " ,", "'."]))
def test_thousands_separator_round_trip(cents, separators):
    numbers = [cent / 100 for cent in [*cents, 1]]
    assert (
        read_values([f"{n:,.2f}".translate(str.maketrans(",.", separators)) for n in numbers])
        == numbers
    )


@given(
    st.lists(st.tuples(st.integers(-(10**18), 10**18), st.integers(1, 18)), min_size=1),
    st.sampled_from(["{}", "${}", "{} kg"]),
)
def test_correctly_rounded_floats(numbers, template):
    cells = [f"{Decimal(digits).scaleb(-decimals):f}" for digits, decimals in numbers]
    actual = read_values(map(template.format, cells), types={"x": "number"}, decimal=".")
    assert actual == list(map(float, cells))


@pytest.mark.parametrize("date_format", ["%b %y", "%b-%y"])
@pytest.mark.parametrize(("start", "count"), [("2024-01", 3), ("2015-01", 200), ("1998-01", 60)])
def test_months_with_two_digit_years(date_format, start, count):
    months = pd.date_range(start, periods=count, freq="MS")
    assert read_values(months.strftime(date_format)) == list(months)


@pytest.mark.parametrize(
    "years",
    [
        [1938, 1947, 1952, 1966, 1981],
        range(1922, 2008),
        range(1930, 2030),
        range(1995, 2046),
        [1975, 2026],
    ],
)
def test_century_of_two_digit_years(years):
    cells = [f"14/03/{year % 100:02}" for year in years]
    assert [date.year for date in read_values(cells)] == list(years)
    assert read_with_notation(cells, cells[0], "date").year == years[0]


def test_padded_target_labels_preserved():
    assert read_values(["01", "02"], target="x") == ["01", "02"]


def test_compact_dates_require_all_valid():
    assert read_values(["20230503", "20231231"]) == [datetime(2023, 5, 3), datetime(2023, 12, 31)]
    assert read_values(["20230503", "20231232"]) == [20230503, 20231232]
    assert read_values(["20230503"], numbers=["x"]) == [20230503]


@pytest.mark.parametrize(
    "cell", ["Tues, 3 Sept 2024 2:30 p.m.", "2024-09-03T15:30+01", "2024-09-03 14:30:00.0000000"]
)
def test_date_formats_beyond_strptime(cell):
    assert read_values([cell]) == [datetime(2024, 9, 3, 14, 30)]


def test_single_note_for_same_conversion():
    text = "a,b,c,d,e\n" + "".join(",".join([word] * 5) + "\n" for word in ["low", "high", "mid"])
    assert load_table(io.BytesIO(text.encode())).notes == (
        "Read as ordinal: 'a' (low to high), 'b' (low to high), 'c' (low to high) and 2 more.",
    )


def test_ambiguity_resolved_by_options():
    assert read_values(["1,234"], decimal=".") == [1234]
    assert read_values(["1,234"], decimal=",") == [1.234]
    assert read_values(["1,234"], delimiter=";") == [1.234]
    assert read_values(["03/04/2025"], dayfirst=True) == [datetime(2025, 4, 3)]
    assert read_values(["03/04/2025"], dayfirst=False) == [datetime(2025, 3, 4)]
    assert read_values(["1", "2", "x"], categories=["X"]) == ["1", "2", "x"]


def test_ambiguity_resolved_by_other_columns():
    frame = load_table(io.BytesIO(b'a,b,c,d\n"1,234",0.5,03/04/2025,13/04/2025\n')).frame
    assert (frame.a[0], frame.c[0]) == (1234, datetime(2025, 4, 3))


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1,234", "950"], {}, "'1,234' in row 2.*1234 or 1.234.*decimal="),
        (["1.234", "950"], {"delimiter": ";"}, "decimal="),
        (["03/04/2025"], {}, "2025-03-04 or 2025-04-03.*dayfirst=True or dayfirst=False"),
        (["a", "b"], {"order": {"x": ["a"]}}, "omits 'b'"),
        (["1"], {"numbers": "x", "categories": "x"}, "cannot also be"),
        (["many"], {"types": {"x": "number"}}, "'many' in row 2"),
        (["maybe"], {"types": {"x": "boolean"}}, "'maybe' in row 2"),
        (["1"], {"types": {"x": "integer"}}, "must be 'number'"),
    ],
)
def test_ambiguity_and_option_errors(cells, options, message):
    with pytest.raises(ValueError, match=message):
        load_column(cells, **options)


def test_target_labels_with_words_or_units():
    assert read_values(["1", "2", "3", "U"], target="x") == ["1", "2", "3", "U"]
    assert read_values(["36 months", "60 months"], target="x") == ["36 months", "60 months"]
    assert read_values(["1", "NA", "0"], target="x") == [1, 0]


@pytest.mark.parametrize(
    ("cell", "kind", "expected"),
    [
        ("00420", "number", 420),
        ("NA", "number", None),
        ("#DIV/0!", "number", None),
        ("20240131", "date", datetime(2024, 1, 31)),
        ("", "date", None),
        ("yes", "boolean", True),
        ("3", ["2", "3", "5more"], "3"),
        ("3.0", ["2", "3", "5more"], "3"),
        ("3", [2, 3], 3),
        ("420", ["00420", "10115"], "00420"),
        ("TRUE", [False, True], True),
        ("SUNNY", ["Sunny", "Rain"], "Sunny"),
        ("aA", ["AA", "Aa", "aa"], "aA"),
        ("Aa", ["AA", "Aa", "aa"], "Aa"),
        ("Aa", ["AA"], "Aa"),
        ("m", ["F", "M"], "M"),
        ("NA", ["NA", "DE"], "NA"),
        ("Snow", ["Sunny"], "Snow"),
        ("?", ["Sunny"], None),
    ],
)
def test_single_row_with_model_types(cell, kind, expected):
    assert read_values([cell], types={"x": kind}) == [expected]
    assert list(load_column([cell], types={"x": kind}).cells.x) == [cell]


def test_unused_columns_left_as_text():
    table = load_table(io.BytesIO(b'X,b,b\n1,"1,234",03/04/2025\n'), types={"x": "number"})
    assert table.frame.iloc[0].tolist() == [1, "1,234", "03/04/2025"]
    assert (table.frame.columns[0], list(table.cells)) == ("x", ["X", "b", "b"])


class TestLongFiles:
    """The first rows select the dtype that pandas parses, which must not change the result."""

    @pytest.mark.parametrize(
        ("template", "last"),
        [
            ("{}", "NA"),
            ("{}.25", "nan"),
            ("{}.25", "1_000"),
            ("{},25", ""),
            ("{}", "inf"),
            ("{}", "2.5"),
            ("{}", "2,5"),
            ("{},5", "1.234,5"),
            ("1{:04}", "00420"),
            ("{}", "00420"),
            ("{}", " 007 "),
            ("{}", "1234567890123456"),
            ("{}", "12345678901234567890"),
            ("007", "7"),
            ("word {}", "WORD 1"),
            ("two\nlines {}", ""),
            ("true", "FALSE"),
            ("id{}", " id1"),
            ("${}", "NA"),
            ("{}", "1" * 12),
            ("a", "a" * 40),
            ("2024-01-31 12:00:00.{:06}", "1 Feb 2024"),
        ],
    )
    @pytest.mark.parametrize("delimiter", ",;")
    def test_numeric_fast_path_matches_text_path(self, template, last, delimiter, monkeypatch):
        cells = [*map(template.format, range(150)), last]
        table = load_column(cells, delimiter)
        assert list(table.cells.x) == cells
        monkeypatch.setattr(delimited, "_choose_dtype", lambda *_: object)
        text = load_column(cells, delimiter)
        pd.testing.assert_frame_equal(table.frame, text.frame)
        assert table.notes == text.notes
        assert dict(table.frame.attrs["notation"]) == dict(text.frame.attrs["notation"])

    @pytest.mark.parametrize("other_cell", ["00420", "flat 07", '"01,02"', "01/13/2024", "a"])
    @pytest.mark.parametrize(("last", "is_text"), [("7", False), ("007", True), ('"007"', True)])
    def test_late_zero_padded_code_detection(self, other_cell, last, is_text):
        text = "\n".join(["a,x", *(f"{other_cell},{cell}" for cell in [*range(1500), last])])
        column = load_table(io.BytesIO(text.encode())).frame.x
        assert column.iloc[-1] == ("007" if is_text else 7)

    @pytest.mark.parametrize("row", [50, 101, 1400])
    def test_irregular_row_at_any_position(self, row):
        def load_with_line(line):
            lines = ["a,b", *["1,2"] * 1500]
            lines[row - 1] = line
            return load_table(io.BytesIO("\n".join(lines).encode()))

        for line in ["1", "x,2"]:
            table = load_with_line(line)
            assert f"row {row}" in table.notes[0]
            assert (
                table.frame.iloc[row - 2].isna().sum() == table.frame.isna().to_numpy().sum() == 1
            )
        for line in ["1,2,3", "1,2,", '"1,2']:
            with pytest.raises(ValueError, match=f"Row {row} (has 3 cells|opens a quote)"):
                load_with_line(line)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_late_thousands_separator(delimiter):
    cells = [*COUNTS * 40, "1.250"]
    assert read_values(cells, delimiter=delimiter, decimal=",")[-1] == 1250
    if delimiter != ",":
        with pytest.raises(ValueError, match="decimal="):
            load_column(cells, delimiter)


def test_date_target_labels_preserved():
    assert read_values(["13/01/2025", "14/01/2025"], target="x") == ["13/01/2025", "14/01/2025"]


@pytest.mark.parametrize("markers", [["[c]"] * 10, ["<5", "*", "withheld"] * 200])
@pytest.mark.parametrize(
    "numbers", [[*range(40)] * 5, [*range(0, 150, 10)], [n / 4 for n in range(15)] * 5]
)
def test_continuous_target_with_markers(numbers, markers):
    assert read_values([*map(str, numbers), *markers], target="x") == numbers


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param([*COUNTS[:15] * 10, *["other"] * 40], id="recurring integer classes"),
        pytest.param([*map(str, range(100, 160)), *(f"V{n}" for n in COUNTS)], id="many words"),
        pytest.param([*(f"{n:04}" for n in range(40)), *["none"] * 20], id="zero-padded codes"),
    ],
)
def test_class_target_with_numbers_and_words(cells):
    assert read_values(cells, target="x") == cells
