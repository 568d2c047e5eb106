"""Small files with common irregularities, and the expected result for each."""

import re
from pathlib import Path

import pytest

from evolvent.datasets import load_table

CASES = Path(__file__).parent / "cases"


@pytest.mark.parametrize(
    ("file", "row_count", "dtype_kinds", "missing_count", "note"),
    [
        ("apostrophe_dash.csv", 4, "if", 1, "'rain'.*1 cell.*row 3"),
        ("arff_integer_fraction.arff", 4, "fO", 0, "^$"),
        ("arff_numeric_range.arff", 3, "iO", 0, "^$"),
        ("arff_space_separated.arff", 3, "fff", 0, "^$"),
        ("big5.csv", 2, "Oi", 0, "big5"),
        ("birth_two_digit_year.csv", 5, "iMO", 0, "years as 1928 to 2027"),
        ("codes_and_names.csv", 40, "Oi", 0, "'strain'.*20 cells.*'Bora'"),
        ("comma_list.csv", 30, "Of", 1, "'digits'.*'2,2'"),
        ("date_mon_yy.csv", 4, "Mi", 0, "'joined'.*'Sep-63'"),
        ("date_old_months.csv", 6, "Mi", 0, "'month'.*'1749-01'"),
        ("date_two_spaces.csv", 6, "Mi", 0, "'time'.*6 such"),
        ("dictionary_sheet.xlsx", 40, "iiiiO", 0, "the sheet 'Data'"),
        ("duplicate_names.csv", 3, "iOi", 0, "'polls_2'"),
        ("durations.xlsx", 7, "Of", 0, "durations in hours"),
        ("error_in_first_column.xlsx", 199, "fiO", 1, "'#N/A' in row 151"),
        ("footnote.csv", 8, "iiO", 0, "Source: made-up"),
        ("footnotes_heading.xlsx", 12, "Oii", 0, "'FOOTNOTES:' in row 14"),
        ("month_day.csv", 6, "OOi", 0, "a month and a day, but no year"),
        ("notes_sheet_first.xlsx", 12, "Oii", 0, "the sheet 'Data'"),
        ("padded_amounts.csv", 80, "OO", 0, r"numbers=\['amount'\]"),
        ("padded_month.csv", 5, "iiif", 0, "^$"),
        ("shift_jis.csv", 2, "iO", 0, "cp932"),
        ("short_rows.csv", 5, "iiif", 5, "2 rows.*row 4.*'spare'"),
        ("spaces.data", 10, "ffO", 0, "spaces"),
        ("subtotals.xlsx", 12, "Oii", 0, "3 rows of totals.*'North Total' in row 8"),
        ("time_of_day.csv", 40, "MO", 0, "times of day"),
        ("tiny.arff", 8, "fO", 0, "^$"),
        ("totals_first.xlsx", 12, "Oii", 0, "'Grand Total' in row 2"),
        ("totals_then_heading.xlsx", 12, "Oii", 0, "'Legend'.*'Total'"),
        ("two_header_rows.csv", 12, "iOO", 0, "'Response' in row 2"),
        ("two_level_header.xlsx", 12, "Oiiii", 0, "Joined rows 1 to 2"),
        ("word_in_numbers.csv", 30, "fiO", 2, "'district'.*2 cells.*'At-Large'"),
        ("year_among_dates.csv", 10, "Mi", 1, "'released'.*'2011'"),
    ],
)
def test_shape_dtypes_and_note(file, row_count, dtype_kinds, missing_count, note):
    table = load_table(CASES / file)
    frame = table.frame
    assert "".join(dtype.kind for dtype in frame.dtypes) == dtype_kinds
    assert (len(frame), frame.isna().to_numpy().sum()) == (row_count, missing_count)
    assert re.search(note, " ".join(table.notes))


@pytest.mark.parametrize(
    "file", ["date_mon_yy", "date_old_months", "date_two_spaces", "time_of_day"]
)
def test_date_and_time_order(file):
    column = load_table(CASES / f"{file}.csv").frame.iloc[:, 0]
    assert column.is_monotonic_increasing and column.is_unique


def test_zero_padded_column_as_numeric():
    frame = load_table(CASES / "padded_amounts.csv", numbers="amount").frame
    assert list(frame.amount[:2]) == [0, 20]


def test_na_target_is_missing():
    table = load_table(CASES / "na_label.csv", target="sex")
    assert list(table.frame.sex.cat.categories) == ["female", "male"]
    assert table.notes == ("Skipped 6 rows with a missing target 'sex' (first 'NA' in row 2).",)


@pytest.mark.parametrize("target", [None, "a", "10.3", "column 3"])
def test_missing_header_error_with_target_in_first_row(target):
    with pytest.raises(ValueError, match="header=False"):
        load_table(CASES / "no_header.csv", target=target)


def test_suppressed_target_values_are_missing():
    table = load_table(CASES / "suppressed_target.csv", target="staff")
    assert len(table.frame) == 123
    assert table.frame.staff.equals(10 * table.frame.desks)
    assert table.notes == (
        "Skipped 27 rows with a missing target 'staff' (first '[c]' in row 2). "
        "If every value is a class, pass categories=['staff'].",
    )
    classes = load_table(CASES / "suppressed_target.csv", target="staff", categories="staff")
    assert (classes.frame.staff == "[c]").sum() == 27
