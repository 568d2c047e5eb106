"""Damaged and arbitrary files give a table or a ValueError, and never another exception."""

import io
import zipfile
from contextlib import suppress
from datetime import date, time, timedelta
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from evolvent.datasets import load_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CASES = Path(__file__).parent / "cases"
TEXTS = [
    *["", "", "", " ", "?", "NA", "#N/A", "a", "a", "b", "Total", "Mean", "Note: it is", "---"],
    *["0", "1", "2", "3", "2024", "007", "1,234", "1.5", "-1e308", "inf", "45%", "(1)", '"'],
    *["Oct 31", "3/4/38", "2024-01-31", "8:15", "26:10:00", "=SUM(B2:B3)", "=A1"],
]
VALUES = [*TEXTS, 0, 1, 2, 3, 0.5, True, date(1900, 1, 1), time(8), timedelta(days=2)]
OPTIONS = st.sampled_from(
    [{}, {"header": True}, {"header": False}, {"target": "a"}, {"types": {"a": "number"}}]
)
ARFF = """@relation r
@attribute a numeric
@attribute b {x,'y z'}
@attribute c date "yyyy-MM-dd"
@data
1,x,2024-01-31,{2} % note
{0 2, 1 'y z'}
"""


def draw_rows(cells):
    return st.lists(st.lists(st.sampled_from(cells), max_size=5), max_size=10)


def draw_edits(fragments):
    """Return a strategy for lists of (offset, deleted length, inserted fragment)."""
    edit = st.tuples(st.integers(0, 10**6), st.integers(0, 4), st.sampled_from(fragments))
    return st.lists(edit, min_size=1, max_size=3)


def apply_edits(content, edits):
    for offset, length, fragment in edits:
        start = offset % len(content)
        content = content[:start] + fragment + content[start + length :]
    return content


def check_reading(content, options):
    with suppress(ValueError):
        table = load_table(io.BytesIO(content), **options)
        assert len(table.cells) == len(table.frame)


@given(draw_rows(TEXTS), st.sampled_from(",;\t "), OPTIONS)
def test_arbitrary_csv_cells(rows, delimiter, options):
    check_reading("\n".join(map(delimiter.join, rows)).encode(), options)


@given(st.lists(draw_rows(VALUES), min_size=1, max_size=2), st.integers(0, 3), OPTIONS)
def test_arbitrary_workbook_cells(sheets, merged_row, options):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "h:mm"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            sheet.merge_range(merged_row, 1, merged_row + 1, 2, "")
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    check_reading(file.getvalue(), options)


@given(draw_edits([*"{}'\",%\\? \n9y", "", "@data", "@attribute a", "date"]), OPTIONS)
def test_damaged_arff(edits, options):
    check_reading(apply_edits(ARFF, edits).encode(), options)


@pytest.mark.parametrize(
    ("file", "member"),
    [
        ("formulas_placeholder_zero.xlsx", "xl/worksheets/sheet1.xml"),
        ("formulas_placeholder_zero.xlsx", "xl/workbook.xml"),
        ("postcodes.ods", "content.xml"),
    ],
)
@given(draw_edits([b"", b"0", b"-", b"99999", b"Z", b'"', b"<f/>"]))
def test_damaged_workbook_xml(file, member, edits):
    damaged = io.BytesIO()
    with zipfile.ZipFile(CASES / file) as source, zipfile.ZipFile(damaged, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            archive.writestr(name, apply_edits(content, edits) if name == member else content)
    check_reading(damaged.getvalue(), {})


@pytest.mark.parametrize("file", ["postcodes.xls", "spark_int96.parquet"])
@given(st.lists(st.tuples(st.integers(8, 10**6), st.integers(0, 255)), min_size=1, max_size=3))
def test_damaged_bytes(file, edits):
    content = bytearray((CASES / file).read_bytes())
    for offset, byte in edits:
        content[offset % len(content)] = byte
    check_reading(bytes(content), {})


def test_wrong_row_count_in_parquet_footer():
    content = bytearray((CASES / "spark_int96.parquet").read_bytes())
    content[235] = 4  # The footer's row count, in zigzag encoding.
    with pytest.raises(ValueError, match="declares 2 rows, but has 3"):
        load_table(io.BytesIO(content))
