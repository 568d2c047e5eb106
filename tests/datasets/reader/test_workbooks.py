"""Workbooks as people and programs save them."""

import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from evolvent.datasets import Notation, load_table, read_table

CASES = Path(__file__).parent / "cases"
SALES = [
    ["branch", "sales", "staff"],
    *([f"B{i}", 100 + 37 * i % 90, 5 + i % 7] for i in range(12)),
]


def build_workbook(write):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        write(book)
    return io.BytesIO(file.getvalue())


def fill_sheet(sheet, rows, top=0, left=0):
    for number, row in enumerate(rows, top):
        sheet.write_row(number, left, row)
    return sheet


def build_column(cells, format_code):
    def write(book):
        sheet = fill_sheet(book.add_worksheet(), [["x"]])
        sheet.write_column(1, 0, cells, book.add_format({"num_format": format_code}))

    return build_workbook(write)


def test_workbook_with_titles_merges_and_totals():
    def write(book):
        fill_sheet(book.add_worksheet("Read me"), [["About these figures"], ["They are made up"]])
        fill_sheet(book.add_worksheet("Codes"), [["code", "meaning"], ["a", "first"]])
        rows = [
            ["region", "share", "day", "at", "ratio", "sold"],
            ["North", 0.45, date(2024, 3, 4), time(8, 15), 1.5, 10],
            [None, 0.2, date(2024, 4, 3), time(9), None, 20],
            [],
            ["South", "5%", "13/04/2024", time(17, 30), 2, 30],
            ["Total", None, None, None, None, 60],
            [],
            ["Source: nobody"],
        ]
        sheet = fill_sheet(book.add_worksheet("Sales"), rows, 3, 1)
        sheet.merge_range("B1:G1", "Sales by region")
        sheet.merge_range("C3:E3", "When and how much")
        sheet.merge_range("B5:B6", "North")
        sheet.write_formula("F6", "=1/0", None, "#DIV/0!")

    table = load_table(build_workbook(write), target="Sold")
    assert table.frame.fillna({"ratio": -1}).to_dict("list") == {
        "region": ["North", "North", "South"],
        "share": [0.45, 0.2, 0.05],
        "day": [datetime(2024, 3, 4), datetime(2024, 4, 3), datetime(2024, 4, 13)],
        "at": [datetime(1970, 1, 1, *at) for at in [(8, 15), (9, 0), (17, 30)]],
        "ratio": [1.5, -1, 2],
        "sold": [10, 20, 30],
    }
    assert "Read the sheet 'Sales'" in table.notes[0]
    assert "'#DIV/0!' in row 6" in " ".join(table.notes)
    assert list(read_table(build_workbook(write), sheet="codes")) == ["code", "meaning"]
    with pytest.raises(ValueError, match="The sheets are 'Read me', 'Codes', 'Sales'"):
        read_table(build_workbook(write), sheet="Costs")


def test_workbook_percentages_with_text_trained_model():
    def read_first_value(*cells):
        file = build_workbook(lambda book: book.add_worksheet().write_column(0, 0, ["x", *cells]))
        return read_table(file, types={"x": "number"}, notation={"x": Notation("%")}).x[0]

    assert (read_first_value(0.45), read_first_value(1.2, 0.9, 0.5)) == (0.45, 1.2)
    with pytest.raises(ValueError, match="expects 'x' in %"):
        read_first_value(45)


def test_workbook_expansion_limits(monkeypatch):
    monkeypatch.setattr("evolvent.datasets.reader.source._MEGABYTE", 10_000)
    sparse = build_workbook(
        lambda book: fill_sheet(book.add_worksheet(), [["a"]]).write("XFD1300", 1)
    )
    repeated = io.BytesIO()
    with zipfile.ZipFile(repeated, "w") as archive:
        cell = '<table:table-cell table:number-columns-repeated="999" office:value-type="float"/>'
        archive.writestr(
            "content.xml", f'<table:table-row table:number-rows-repeated="99999">{cell}'
        )
    for file in (sparse, io.BytesIO(repeated.getvalue())):
        with pytest.raises(ValueError, match="20,000,000 cells, which is the limit"):
            read_table(file)
    padded = build_workbook(lambda book: fill_sheet(book.add_worksheet(), [["a"], [1]]))
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(1_010_000))
    padded.seek(0)
    with pytest.raises(ValueError, match="more than 100 MB, which is the limit"):
        read_table(padded)


@pytest.mark.parametrize(
    ("format_code", "expected"),
    [
        ("00000", ["00420", "10115"]),
        ("0####", ["00420", "10115"]),
        ("0000", ["0420", "10115"]),
        ("000\\-000", ["000-420", "010-115"]),
        ('"D-"00000;@', ["D-00420", "D-10115"]),
        ("0", [420, 10115]),
        ("00.0", [420, 10115]),
        ("#,##0", [420, 10115]),
        ('0" kg"', [420, 10115]),
    ],
)
def test_zero_padding_number_formats(format_code, expected):
    table = load_table(build_column([420, 10115], format_code))
    assert table.frame.x.tolist() == expected
    assert table.cells.x.tolist() == list(map(str, expected))


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_postcodes_and_merged_cells_saved_by_libreoffice(suffix):
    assert read_table(CASES / f"postcodes.{suffix}").to_dict("list") == {
        "region": ["East", "East", "West"],
        "zip": ["00420", "10115", "01067"],
        "Men Estimate": [900, 901, 902],
        "Men Margin": [30, 31, 32],
    }


@pytest.mark.parametrize("format_code", ["[h]:mm:ss", "[mm]:ss", "h:mm"])
def test_durations_in_hours(format_code):
    table = load_table(build_column([0.25, 1, 1.25, 70.5], format_code))
    assert table.frame.x.tolist() == [6, 24, 30, 1692]
    assert table.frame.attrs["notation"]["x"].unit == "hours"
    assert table.notes == ("Read as durations in hours: 'x'.",)


def test_durations_in_unit_of_model():
    def read_in(unit):
        file = build_column([timedelta(minutes=90)], "[h]:mm")
        return read_table(file, types={"x": "number"}, notation={"x": Notation(unit)}).x[0]

    assert (read_in("min"), read_in("")) == (90, 1.5)
    with pytest.raises(ValueError, match="in kg, but it holds durations"):
        read_in("kg")


@pytest.mark.parametrize("error", ["#N/A", "#REF!"])
def test_formula_errors_as_missing_values(error):
    def write(book):
        sheet = fill_sheet(book.add_worksheet(), SALES)
        sheet.write_formula("A3", "=NA()", None, error)
        sheet.write_formula("B4", "=NA()", None, error)

    table = load_table(build_workbook(write))
    assert table.frame.isna().sum().tolist() == [1, 1, 0]
    assert [error in note for note in table.notes] == [True, True]


@pytest.mark.parametrize("file", ["formulas_without_values", "formulas_placeholder_zero"])
def test_uncalculated_formulas(file):
    path = CASES / f"{file}.xlsx"
    for options in {}, {"target": "revenue"}, {"types": {"revenue": "number"}}:
        with pytest.raises(ValueError, match=r"'revenue' have no stored results.*A2\*B2.*row 2"):
            read_table(path, **options)
    assert list(read_table(path, drop="revenue")) == ["price", "quantity"]
    assert load_table(path, types={"price": "number"}).cells.revenue[0] == "=A2*B2"


@pytest.mark.parametrize("placeholder", ["", 'office:value-type="float" office:value="0"'])
def test_uncalculated_opendocument_formula(placeholder):
    file = io.BytesIO()
    with zipfile.ZipFile(CASES / "postcodes.ods") as source, zipfile.ZipFile(file, "w") as archive:
        cell = f'<table:table-cell table:formula="of:=[.B3]*2" {placeholder}/>'.encode()
        pattern = rb'<table:table-cell [^>]*value="900".*?</table:table-cell>'
        for name in source.namelist():
            archive.writestr(name, re.sub(pattern, cell, source.read(name)))
    with pytest.raises(ValueError, match=r"'Men Estimate' have no stored results.*=B3\*2"):
        read_table(io.BytesIO(file.getvalue()))


def test_uncalculated_formulas_written_by_xlwt():
    [note] = load_table(CASES / "formulas_without_values.xls").notes
    assert note.startswith("Every formula in column 3 has an empty or zero result.")


def test_header_levels_of_vertically_merged_cells():
    def write(book):
        rows = [["", "Wave", ""], ["", 1, 2], ["", "EUR", ""], *SALES[1:]]
        fill_sheet(book.add_worksheet(), rows).merge_range("A1:A3", "branch")

    frame = read_table(build_workbook(write))
    assert (list(frame), frame.to_numpy().tolist()) == (["branch", "Wave 1", "Wave 2"], SALES[1:])


def test_calculated_zero_among_other_results():
    def write(book):
        sheet = fill_sheet(book.add_worksheet(), SALES)
        sheet.write_formula("B2", "=1-1", None, 0)
        sheet.write_formula("B3", "=1+1", None, 2)

    assert read_table(build_workbook(write)).sales[:2].tolist() == [0, 2]


@pytest.mark.parametrize("formula", ["=SUM({0}2:{0}13)", "=SUBTOTAL(109,[sales])"])
def test_totals_row_of_uncalculated_formulas(formula):
    rows = [*SALES, ["Alles", formula.format("B"), formula.format("C")]]

    def write(book):
        fill_sheet(book.add_worksheet(), rows)

    assert read_table(build_workbook(write)).to_numpy().tolist() == SALES[1:]
    assert len(read_table(build_workbook(write), types={"sales": "number"})) == 13


@pytest.mark.parametrize("target", [None, "sales"])
@pytest.mark.parametrize(
    "other_rows",
    [
        pytest.param([], id="empty"),
        pytest.param([["Report"], ["Author", "Ann"], ["Year", 2024], ["Rows", 12]], id="cover"),
        pytest.param([["No", "Note", "By", "On"], [1, "Rounded", "Ann"], [2, "Net"]], id="notes"),
        pytest.param([["region", "sales"], ["North", 795], ["South", 867]], id="summary"),
        pytest.param(
            [["name", "type", "min", "max"], *([name, "text", 1, 9] for name in SALES[0])],
            id="dictionary",
        ),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_sheet_of_data_in_either_order(other_rows, target, step):
    def write(book):
        for rows in [other_rows, SALES][::step]:
            fill_sheet(book.add_worksheet(), rows)

    assert read_table(build_workbook(write), target=target).to_numpy().tolist() == SALES[1:]


def test_first_of_sheets_with_same_columns():
    def write(book):
        fill_sheet(book.add_worksheet(), SALES[:4])
        fill_sheet(book.add_worksheet(), SALES)

    assert len(read_table(build_workbook(write))) == 3


def test_merged_groups_above_unique_names():
    def write(book):
        rows = [["job", "min", "max", "rent", "food", "class"], *([i] * 6 for i in range(3))]
        sheet = fill_sheet(book.add_worksheet(), rows, top=2)
        sheet.merge_range("A1:F1", "Survey")
        sheet.merge_range("B2:C2", "Pay")
        sheet.merge_range("D2:E2", "Costs")

    expected = ["job", "Pay min", "Pay max", "Costs rent", "Costs food", "class"]
    assert list(read_table(build_workbook(write))) == expected
    assert read_table(build_workbook(write), target="rent").columns[3] == "rent"


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("level_count", [2, 3])
def test_multiindex_columns_written_by_pandas(tmp_path, suffix, level_count):
    levels = [["Men", "Women"], ["2023", "2024"], ["mean", "sd"]][:level_count]
    columns = pd.MultiIndex.from_product(levels)
    frame = pd.DataFrame([[1.5 + i] * len(columns) for i in range(3)], list("abc"), columns)
    path = tmp_path / f"table.{suffix}"
    getattr(frame.rename_axis("job"), "to_csv" if suffix == "csv" else "to_excel")(path)
    actual = read_table(path)
    assert list(actual) == ["job", *map(" ".join, columns)]
    assert actual.iloc[:, 1:].to_numpy().tolist() == frame.to_numpy().tolist()
