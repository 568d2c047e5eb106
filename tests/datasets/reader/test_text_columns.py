"""In-memory text columns get the types that the same cells get in a file."""

import datetime
from decimal import Decimal
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from evolvent.datasets import Notation, read_table
from evolvent.datasets.reader.text_columns import convert_text_column, infer_text_columns

COLUMNS = {
    "mass": ["22.9 kg", "7 kg", None, "8.25 kg"],
    "dose": ["1.5", "-", "?", "4"],
    "count": ["1", "2", "3", "40"],
    "timestamp": ["2024-05-01T08:00:00Z", "2024-05-02T09:30:00Z", None, "2024-06-01T00:00:00Z"],
    "date": ["11 Apr 2023", "2 May 2023", "30 Jun 2023", "1 Jul 2023"],
    "time": ["08:30", "17:05", "23:59", None],
    "is_member": ["TRUE", "false", "True", None],
    "level": ["low", "high", "medium", "low"],
    "outlook": ["Sunny", "sunny", "Rain", "Sunny"],
    "postcode": ["00420", "10001", "00420", "20002"],
}


@pytest.mark.parametrize("dtype", [object, "str", "string", "string[python]"])
def test_inferred_types_match_read_table(dtype):
    frame = pd.DataFrame(COLUMNS, index=[7, 7, 3, 1], dtype=dtype)
    expected = read_table(BytesIO(frame.to_csv(index=False).encode()))
    actual, notes = infer_text_columns(frame)
    pd.testing.assert_frame_equal(actual, expected)
    assert dict(actual.attrs["notation"].items()) == dict(expected.attrs["notation"].items())
    assert "pandas.to_numeric" in " ".join(notes)
    assert "=" not in " ".join(notes)


def test_python_objects_among_text():
    frame = pd.DataFrame(
        {
            "mixed": [1.234, "-", 3, pd.NA],
            "price": [Decimal("1.50"), None, Decimal(2), np.nan],
            "time": [datetime.time(8, 30), None, datetime.time(17), datetime.time(0, 0, 1)],
        }
    )
    actual, _ = infer_text_columns(frame)
    np.testing.assert_array_equal(actual["mixed"], [1.234, np.nan, 3, np.nan])
    np.testing.assert_array_equal(actual["price"], [1.5, np.nan, 2, np.nan])
    assert actual["time"][0] == pd.Timestamp("1970-01-01 08:30")
    assert actual.attrs["notation"]["time"].is_time_of_day


@pytest.mark.parametrize("cell", ["1,234", "03/04/2025"])
def test_ambiguous_column_error_for_fit(cell):
    with pytest.raises(ValueError, match=r"'x'.*could be.*category.*read_table") as error:
        infer_text_columns(pd.DataFrame({"x": [cell, cell]}))
    assert "=" not in str(error.value)


@pytest.mark.parametrize("name", COLUMNS)
def test_single_row_conversion_matches_inference(name):
    expected, _ = infer_text_columns(pd.DataFrame(COLUMNS))
    notation = expected.attrs["notation"][name]
    column = expected[name]
    if column.dtype == "category":
        known_type = list(column.cat.categories)
    else:
        known_type = {"M": "date", "b": "boolean"}.get(column.dtype.kind, "number")
    for cell, value in zip(COLUMNS[name], column, strict=True):
        [actual] = convert_text_column(np.array([cell], object), name, known_type, notation)
        assert pd.isna(actual) if pd.isna(value) else actual == value
    assert convert_text_column([], name, known_type, notation).empty


def test_conversion_rejects_other_unit():
    with pytest.raises(ValueError, match=r"'mass' in kg.*'50 lb'"):
        convert_text_column(["50 lb"], "mass", "number", Notation(unit="kg"))


def test_conversion_uses_training_conventions():
    comma = Notation(decimal=",", thousands=".")
    assert convert_text_column(["1.250"], "x", "number", comma).tolist() == [1250]
    assert convert_text_column(["1,250"], "x", "number", comma).tolist() == [1.25]
    day_first = Notation(date_format="%d/%m/%Y")
    assert convert_text_column(["03/04/2025"], "x", "date", day_first)[0].month == 4


def test_conversion_reports_invalid_values():
    converted = convert_text_column(pd.Series(["1", "oops"], [5, 5]), "x", "number", None)
    np.testing.assert_array_equal(converted, [1, np.nan])
    assert "'oops' in row 1" in converted.attrs["notes"][0]
