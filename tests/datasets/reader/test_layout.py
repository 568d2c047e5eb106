"""Delimiters, encodings, headers and footers, and the errors for malformed files."""

import csv
import gzip
import io
import re
import sys

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evolvent.datasets import Dialect, load_table, read_table

CLEAN = (
    "town,size,cost,class\n"
    "Köln,1,2.5,yes\n"
    "Zürich,20,,no\n"
    "Köln,3,1200.25,no\n"
    "Málaga,4,-7,yes\n"
)  # fmt: skip
EXPECTED = pd.DataFrame(
    {
        "town": pd.Categorical(["Köln", "Zürich", "Köln", "Málaga"]),
        "size": [1, 20, 3, 4],
        "cost": [2.5, None, 1200.25, -7],
        "class": pd.Categorical(["yes", "no", "no", "yes"]),
    }
)
HEADER, _, BODY = CLEAN.partition("\n")
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales\n\n" + CLEAN,
    "spreadsheet title": "Sales,,,\n,,,\n" + CLEAN,
    "title with commas": "Sales, by town, 2024\n" + CLEAN,
    "title wider than the table": "Sales, by town, by size, by class, 2024\n" + CLEAN,
    "title on two lines": '"Sales\nby town",,,\n' + CLEAN,
    "title above semicolons": "Sales, by town\n" + SEMICOLONS,
    "export details": "Exported,by,me,\n" + CLEAN,
    "empty rows": f"{HEADER}\n\n  \n" + BODY.replace("no\n", "no\n,,,\n") + ",,,,,,\n\n",
    "long row of separators": CLEAN.replace("no\n", "no\n,,,,,,,\n", 1),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after the header": f"{HEADER},\n{BODY}",
    "separator after the rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",yes", ', "yes"'),
    "totals": CLEAN + "Total,28,1195.75,\n",
    "totals with no word": CLEAN + ",28,1195.75,\n",
    "source": CLEAN + "Source: me\n",
    "source with commas": CLEAN + "\nSource: me, you, them, us, 2024\n",
    "notes": CLEAN + ",,,\nAll figures are made up,,,\n* in part,,,\n",
    "totals and a note": CLEAN + "Total,28,1195.75,\n\nPrinted on Monday\n",
    "units": f"{HEADER}\n,m²,EUR,\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-,\n{BODY}",
    "prose below": CLEAN + "Data from the national office,,,\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "padding of NULs": CLEAN.replace("Köln", "Köln\0", 1),
    "runs of spaces": CLEAN.replace(",,", ",?,").replace(",", "   ").replace("\n", " \n"),
    "full width": CLEAN.replace("1200.25", "１２００．２５").replace("4,-7,yes", "4,-7,ｙｅｓ"),
    "end-of-file character": CLEAN + "\x1a",
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "---,---,---,--:", *BODY.split()]
    ),
    "header again": CLEAN.replace("no\n", f"no\n{HEADER}\n", 1),
    "separate accents": CLEAN.replace("ö", "o\u0308", 1),
}


def load_content(text, **options):
    return load_table(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


@pytest.mark.parametrize("target", [None, "Class"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_layout_variants_match_clean_table(variant, target):
    table = load_content(VARIANTS[variant], target=target)
    pd.testing.assert_frame_equal(table.frame, EXPECTED)
    assert table.target == (target and "class")
    assert list(table.cells.iloc[:, 1].str.strip()) == ["1", "20", "3", "4"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_encoding_detection(encoding, compress):
    table = load_content(compress(SEMICOLONS.replace("\n", "\r\n").encode(encoding)))
    pd.testing.assert_frame_equal(table.frame, EXPECTED)
    assert table.dialect == Dialect(";", ",", encoding, "\r\n")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_non_ascii_character_in_last_row(encoding):
    text = "town,size\n" + "Bonn,1\n" * 10_000 + "Köln,2\n"
    assert load_content(text.encode(encoding)).frame.town.iloc[-1] == "Köln"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "城市,人数\n北京,1\n上海,2\n"),
        ("big5", "景點,編號\n台北,1\n台南,2\n"),
        ("shift_jis", "区分,年齢\n未満,1\n以上,2\n"),
        ("euc-kr", "도시,인구\n서울,1\n부산,2\n"),
        ("cp1251", "город,число\nМосква,1\nКазань,2\n"),
        ("cp1250", "miasto,liczba\nŁódź,1\nWrocław,2\nCzęstochowa,3\n"),
        ("cp1250", "miasto,liczba\nGdańsk,1\nBiałystok,2\n"),
        ("cp1252", "ciudad,año\nLogroño,1\nMálaga,2\n"),
        ("cp1252", "cost in £,area in m²\n5,1\n"),
        ("utf-8", "BMI,größe\nhigh,1\nlow,2\n"),
    ],
)
def test_legacy_encoding_detection(encoding, text):
    assert (
        load_content(text.encode(encoding)).frame.to_csv(index=False, lineterminator="\n") == text
    )


def test_numbered_columns_without_header():
    frame = load_content("Sales\n\n" + BODY, header=False, target="column 4").frame
    pd.testing.assert_frame_equal(frame, EXPECTED.set_axis([f"column {i}" for i in "1234"], axis=1))
    assert list(load_content("5,3\n1,2\n", header=True).frame) == ["5", "3"]


@pytest.mark.parametrize("options", [{}, {"target": "staff"}, {"types": {"staff": "number"}}])
def test_data_row_named_total(options):
    assert len(load_content("firm,staff\nShell,5\nEni,7\nTotal,4\n", **options).frame) == 3


def test_totals_row_kept_for_prediction():
    text = "firm,staff\nShell,5\nEni,7\nTotal,12\n"
    assert len(load_content(text, types={"staff": "number"}).frame) == 3
    assert len(load_content(text, target="staff").frame) == 2


def test_space_aligned_columns_with_tab():
    frame = load_content('18.0   8\t"a b"\n 9.5  12\t"c"\n', header=False).frame
    assert frame.to_numpy().tolist() == [[18, 8, "a b"], [9.5, 12, "c"]]


def test_tab_delimiter_with_double_spaces_in_dates():
    assert load_content("6/13/2001  11:00\t1\n6/14/2001  12:00\t2\n", header=False).frame.shape == (
        2,
        2,
    )


def test_numeric_header_identified_by_target():
    assert (
        list(load_content("1,2,5,class\n" + "3,1,2,a\n4,2,2,b\n" * 3, target="class").frame)[2]
        == "5"
    )


def test_first_row_with_one_invalid_cell():
    frame = load_content("name,age\nAnn,unknown\nBob,3\nCy,4\nDi,5\n").frame
    assert frame.age.isna().tolist() == [True, False, False, False]


def test_gzip_expansion_limit(monkeypatch):
    monkeypatch.setattr("evolvent.datasets.reader.source._MEGABYTE", 10_000)
    with pytest.raises(ValueError, match="more than 100 MB, which is the limit"):
        load_content(gzip.compress(b"1,2\n" * 252_500))


def test_explicit_encoding():
    assert load_content("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250").frame.a[0] == "Łódź"


def test_path_and_standard_input_sources(tmp_path, monkeypatch):
    path = tmp_path / "table.csv"
    path.write_bytes(CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for source in (path, str(path), "-"):
        pd.testing.assert_frame_equal(read_table(source), EXPECTED)


def test_missing_targets_skipped_and_counted():
    table = load_content("a,b,class\nx,1,\ny,2,yes\nz,3,?\ny,4,no\nAll,sum,\n", target="class")
    assert table.frame.to_dict("list") == {"a": ["y", "y"], "b": [2, 4], "class": ["yes", "no"]}
    assert list(table.frame.a.cat.categories) == ["y"]
    assert list(table.cells.b) == ["2", "4"]
    assert table.notes == ("Skipped 3 rows with a missing target 'class' (first in row 2).",)


def test_missing_values_kept_without_target():
    assert len(load_content("a,class\n1,\n2,yes\n").frame) == 2


def test_total_as_category():
    assert len(load_content("sex,n\nTotal,3\nMale,1\nTotal,5\n").frame) == 3


def test_unnamed_column_names():
    assert list(load_content(",a,b\nr1,x,u\nr2,y,v\n").frame) == ["column 1", "a", "b"]
    assert list(load_content(",a\n0,x\n1,y\n").frame) == ["column 1", "a"]
    assert list(load_content("a,,c\n1,2,3\n4,5,6\n").frame) == ["a", "column 2", "c"]


def test_row_names_missing_from_header():
    frame = load_content('"a","b"\n"1",5,6\n"2",7,8\n"3",9,1\n').frame
    assert frame.to_dict("list") == {"column 1": [1, 2, 3], "a": [5, 7, 9], "b": [6, 8, 1]}


def test_title_above_single_column():
    assert load_content("Sales\n\nsize\n1\n2\n").frame.to_dict("list") == {"size": [1, 2]}


def test_repeated_header_with_years():
    table = load_content("town,2023,2024\nEly,1,2\ntown,2023,2024\nRye,3,4\n")
    assert table.cells.to_numpy().tolist() == [["Ely", "1", "2"], ["Rye", "3", "4"]]


def test_numeric_header():
    assert list(load_content("0,1,2\n5,1,2\n0,3,4\n").frame) == ["0", "1", "2"]


def test_header_below_metadata_identified_by_target():
    table = load_content("Report,Sales\nDate,today\n\nx,class\n1,a\n2,b\n", target="class")
    assert table.frame.to_dict("list") == {"x": [1, 2], "class": ["a", "b"]}


@pytest.mark.parametrize("rows", [3, 200])
def test_commas_in_multiline_cells(rows):
    addresses = [f"Flat {i}, Block A\nHigh Street, Ely\nCambridgeshire, UK" for i in range(rows)]
    table = load_content(
        "n;address\n" + "".join(f'{i};"{cell}"\n' for i, cell in enumerate(addresses))
    )
    assert list(table.frame.address) == addresses


def test_delimiter_identified_by_target():
    content = "Report: March 3, 2024\n\ncost, net\tclass\n1,5\tyes\n2,25\tno\n"
    assert load_content(content, target="Class").frame["cost, net"].tolist() == [1.5, 2.25]


def test_title_as_wide_as_table():
    assert list(load_content("Report: March 3, 2024\n\ntown,class\nEly,yes\nRye,no\n").frame) == [
        "town",
        "class",
    ]
    assert list(load_content("town,2024\n\nEly,7\nRye,8\n").frame) == ["town", "2024"]


def test_month_prefixed_names():
    assert "Decile 10" in load_content("Decile 10,Market 24\n2024-01-31,2024-02-01\n").frame


def test_single_column():
    assert list(load_content("size\n1\n2\n").frame["size"]) == [1, 2]
    assert list(load_content("size\n1,5\n2,25\n", types={"size": "number"}).frame["size"]) == [
        1.5,
        2.25,
    ]


def test_dropped_columns_unparsed_with_raw_cells():
    table = load_content('a,B,c\n1,"1,234", x \n', drop=["b"])
    assert list(table.frame) == ["a", "c"]
    assert table.cells.to_dict("list") == {"a": ["1"], "B": ["1,234"], "c": [" x "]}
    assert table.dropped.to_dict("list") == {"B": ["1,234"]}
    assert load_content("a,b\n1.50,2.50\n", drop=["b"]).dropped.to_dict("list") == {"b": ["2.50"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "Bonn,1,2,yes,more\n", {}, "Row 6 has 5 cells, but the header has 4"),
        (CLEAN + "Halle, Saale,1,2,\n", {}, "Row 6 has 5 cells"),
        (f"{HEADER}\nBonn,1,2,3,no\n{BODY}", {}, "Row 2 has 5 cells"),
        ("Title\n\n" + CLEAN + "\nBonn,1,2,3,4\n", {}, "Row 9 has 5 cells"),
        ("a,b\n\n1,2\n3,4\n5,6,7,8\n", {}, "Row 5 has 4 cells"),
        ("a,b\n1,2,3,4\n" + "5,6\n" * 3, {}, "Row 2 has 4 cells"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "Row 2 has 3 cells"),
        (CLEAN + '"Bonn,1,2,yes\n' + BODY, {}, "Row 6 opens a quote"),
        ('a,b\n"5 disk,1\nq,3\n"3 disk,4\n', {}, "Row 2 opens a quote"),
        ("a,b\nx,y,z\np,q,r\n", {"target": "b"}, "Row 2 has 3 cells"),
        ("", {}, "empty"),
        (",,\n\n", {}, "empty"),
        (HEADER, {}, "no rows"),
        (BODY * 2 + "Köln,5,1,yes\n", {}, "no header"),
        ("1.5,2\n3.5,4\n", {}, "no header"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, {}, "workbook is corrupt"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, {}, "not a text file"),
        ('[\n {"a": 1, "b": 2},\n {"a": 3, "b": 4}\n]', {}, "not a table"),
        (CLEAN, {"sheet": "Data"}, "not a workbook"),
        ("Ann,31,180\nBob,45,171\n", {}, "header=False"),
        (BODY, {"target": "yes"}, "header=False"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "corrupt"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "encoding="),
        (CLEAN, {"encoding": "klingon"}, "not a known encoding"),
        (CLEAN, {"target": "clas"}, "Did you mean 'class'"),
        (CLEAN, {"categories": ["zzz"]}, "categories=.*The columns are 'town'"),
        (CLEAN, {"target": "class", "drop": ["class"]}, "cannot also be dropped"),
        (CLEAN, {"decimal": ";"}, "decimal="),
        ("a,b\n1,\n2,\n", {"target": "b"}, "missing in every row"),
        ("Ab,aB\n1,2\n", {"target": "ab"}, "no column 'ab'"),
        (",".join(f"c{i}" for i in range(5001)), {}, "more than 5,000 columns"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_error_messages(content, options, message):
    with pytest.raises(ValueError, match=message):
        load_content(content, **options)


@given(
    st.lists(st.lists(st.text("ab ,;|\t\"'\n=é", max_size=6), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@example([["", "; "], ["", " "]], ";", csv.QUOTE_MINIMAL)
def test_csv_module_round_trip(rows, delimiter, quoting):
    rows = [[str(i), *row] for i, row in enumerate(rows)]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["n", "x", "y"], *rows])
    table = load_content(file.getvalue())
    assert table.cells.to_numpy().tolist() == rows
    unescaped = [re.sub(r"^'(?=\s*=)", "", row[1].strip()).strip() for row in rows]
    assert list(table.frame.x.astype(object).fillna("")) == unescaped
