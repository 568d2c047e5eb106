"""Totals, footers and headers of several levels are told from data, and data survives."""

import csv
import io
from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest

from evolvent.datasets import load_table, read_table
from evolvent.datasets.reader.messages import Notes
from evolvent.datasets.reader.regions.totals import drop_totals

HEADER = ["branch", "sales", "staff"]
ROWS = [[f"B{i}", 100 + 37 * i % 90, 5 + i % 7] for i in range(12)]


def load_rows(rows, header=HEADER, **options):
    file = io.StringIO()
    csv.writer(file).writerows(row + [""] * (len(header) - len(row)) for row in [header, *rows])
    return load_table(io.BytesIO(file.getvalue().encode()), **options)


def read_rows(rows, header=HEADER):
    return load_rows(rows, header).frame.to_numpy().tolist()


def add_up(label, rows):
    return [label, *(sum(row[index] for row in rows) for index in range(1, len(rows[0])))]


def insert_totals(rows, label, group_sizes, is_above):
    """Return `rows` with a level of subtotals for each of the descending `group_sizes`."""
    if not group_sizes:
        return rows
    result = []
    for start in range(0, len(rows), group_sizes[0]):
        group = rows[start : start + group_sizes[0]]
        body = insert_totals(group, label, group_sizes[1:], is_above)
        total = add_up(label.format(group[0][0]), group)
        result += [total, *body] if is_above else [*body, total]
    return result


@pytest.mark.parametrize("label", ["Total", "{} Total", "Jumlah", "Kraj {}", ""])
@pytest.mark.parametrize("group_sizes", [[12], [4], [11], [12, 5], [12, 6, 3]])
@pytest.mark.parametrize("is_above", [False, True])
def test_totals_at_every_level(label, group_sizes, is_above):
    assert read_rows(insert_totals(ROWS, label, group_sizes, is_above)) == ROWS


@pytest.mark.parametrize("index", [0, 5, 12])
def test_grand_total_at_any_position(index):
    table = load_rows([*ROWS[:index], add_up("World", ROWS), *ROWS[index:]])
    assert table.frame.to_numpy().tolist() == ROWS
    assert "'World'" in table.notes[0]


def test_grand_total_above_subtotals_below():
    assert read_rows([add_up("All", ROWS), *insert_totals(ROWS, "All {}", [4], False)]) == ROWS


@pytest.mark.parametrize(
    "summary",
    [
        pytest.param([["Jumlah", 1663, 91]], id="rounded"),
        pytest.param([["Jumlah", "1,662", ""]], id="one column"),
        pytest.param([["Jumlah", 1662, 7.6]], id="sum and mean"),
        pytest.param([["Count", 12]], id="count"),
        pytest.param([["National average", 138.5, 7.6]], id="qualified mean"),
        pytest.param([["Min", 100, 5], ["Max", 179, 11]], id="extremes"),
        pytest.param([[None, "-----", "==="], ["Total", 1662, 91]], id="line of dashes"),
        pytest.param([["Jumlah", "=SUM(B2:B13)", "=C2+C13"]], id="formulas"),
        pytest.param([["Total", 1700, 95]], id="suppressed rows"),
        pytest.param([["Total", 1662, 91], ["Average", 138.5, 7.6], ["Max", 179, 11]], id="mean"),
    ],
)
def test_inexact_summaries(summary):
    assert read_rows(ROWS + summary) == ROWS


@pytest.mark.parametrize("step", [1, -1])
def test_total_and_regions_beside_states(step):
    overview = [add_up("Country", ROWS), add_up("East", ROWS[::2]), add_up("West", ROWS[1::2])]
    assert read_rows((overview + ROWS)[::step]) == ROWS[::step]


def test_headings_of_sections():
    table = load_rows([["North"], *ROWS[:6], [], ["South"], *ROWS[6:]])
    assert table.frame.to_numpy().tolist() == ROWS
    assert table.notes[-1] == "Skipped 2 rows with only a heading (first 'North' in row 2)."


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([["North"], *ROWS[:6], ["South"], *ROWS[6:]], id="no empty row"),
        pytest.param([["", "Men"], *ROWS[:6], ["", "Women"], *ROWS[6:]], id="above numbers"),
        pytest.param([["Asia"], ["East"], *ROWS[:6], ["West"], *ROWS[6:]], id="nested"),
        pytest.param([["", 2023], [], *ROWS[:6], [], ["", 2024], *ROWS[6:]], id="years"),
        pytest.param([["", "1 000", "%"], *ROWS], id="units"),
        pytest.param([add_up("Total", ROWS), ["of which:"], *ROWS], id="colon"),
    ],
)
def test_headings_among_rows(rows):
    assert read_rows(rows) == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([*ROWS[:6], ["Ely"], *ROWS[6:]], id="middle"),
        pytest.param([["Ely"], ["Rye", 3], *ROWS], id="triangular"),
        pytest.param([["Ely"], ROWS[0], ["Rye"], *ROWS[1:]], id="first"),
        pytest.param([["Ely"], *ROWS], id="only first"),
        pytest.param([*ROWS[:6], [1917], *ROWS[6:]], id="numeric name"),
        pytest.param([[i, 90 + i * i, 5] if i != 6 else ["6b"] for i in range(12)], id="code"),
        pytest.param([*ROWS[:2], ["Ely"], *ROWS[2:4], ["Rye"], ["Wye"], [], *ROWS[4:]], id="gap"),
    ],
)
def test_names_without_values(rows):
    assert len(load_rows(rows).frame) == sum(map(bool, rows))


def test_metadata_rows_above_time_series():
    metadata = [["Unit", "000", "%"], ["Frequency", "Month", "Month"], ["No. Obs", 24, 24]]
    rows = [[f"{2020 + i // 12}-{1 + i % 12:02}-01", 900 + i, i % 5] for i in range(24)]
    table = load_rows([*metadata, ["Series ID", "A1L", "A2K"], *rows], ["", "employed", "rate"])
    assert [dtype.kind for dtype in table.frame.dtypes] == ["M", "i", "i"]
    assert len(table.frame) == 24


@pytest.mark.parametrize("is_left", [False, True])
def test_summary_table_beside_data(is_left):
    summary = [[], ["region", "sum"], ["North", 795], ["South", 867], ["Total", 1662]]
    rows = [
        [*(side or ["", ""]), "", *row] if is_left else [*row, "", *side]
        for row, side in zip_longest([HEADER, *ROWS], summary, fillvalue=[])
    ]
    table = load_rows(rows[1:], rows[0] + [""] * (6 - len(rows[0])))
    assert (list(table.frame), table.frame.to_numpy().tolist()) == (HEADER, ROWS)
    assert table.notes[0].startswith("Skipped a smaller table")


def test_summary_table_above_data():
    rows = [["North", 795, 45], ["South", 867, 46], [], HEADER, *ROWS]
    header = ["region", "sum", "people"]
    assert read_rows(rows, header) == ROWS
    assert len(load_rows(rows, header, target="sum").frame) == 2


def test_discontinued_series_beyond_empty_column():
    rows = [[*row, "", *row[1:]] if index < 4 else row for index, row in enumerate(ROWS)]
    assert list(load_rows(rows, [*HEADER, "", "old sales", "old staff"]).frame)[-1] == "old staff"


@pytest.mark.parametrize("marker", [":", "..", "…", "[c]", "x"])
def test_frequent_missing_value_markers(marker):
    rows = [[f"B{i}", marker if i % 3 else 100 + i, i] for i in range(60)]
    assert load_rows(rows).frame.sales.sum() == sum(range(100, 160, 3))


@pytest.mark.parametrize("texts", [["A", "B"], ["<5", ">300"]])
def test_frequent_categories_among_numbers(texts):
    rows = [[f"B{i}", [100 + i, *texts][i % 3], i] for i in range(60)]
    assert load_rows(rows).frame.sales.notna().all()


def test_groups_between_empty_rows():
    groups = [("Adelie", "Dream"), ("Gentoo", "Biscoe"), ("Chinstrap", "Torgersen")]
    rows = [row for group in groups for row in [*([*group, row[1]] for row in ROWS), []]]
    assert len(load_rows(rows, ["species", "site", "weight"]).frame) == 36


def test_invalid_value_after_empty_row_in_two_columns():
    rows = [row[:2] for row in ROWS]
    assert len(load_rows([*rows, [], ["B", "absent"], *rows[:3]], HEADER[:2]).frame) == 16


def test_sparse_categories_beyond_empty_column():
    rows = [[*row, "", "ab"[i % 2], i] if i < 6 else row for i, row in enumerate(ROWS)]
    assert load_rows(rows, [*HEADER, "", "outcome", "days"]).frame.days.sum() == 15


def test_unknown_dates_at_start_of_time_series():
    rows = [[f"2020-01-{1 + i:02}", 900 + i, i % 5] for i in range(28)]
    rows = [["unknown", 5, 7], ["unknown", "n/a", "pending"], *rows]
    assert len(load_rows(rows, ["date", "a", "b"]).frame) == 30


def test_invalid_values_after_empty_row():
    assert len(load_rows([*ROWS[:6], [], ["B", "lost", "lost"], *ROWS[6:]]).frame) == 13


@pytest.mark.parametrize("numbering", [["(1)", "(2)", "(3)", "(4)"], [1, 2, 3, 4], ["A", 1, 2, 3]])
def test_row_of_column_numbers(numbering):
    rows = [[*row, 7] for row in ROWS]
    assert read_rows([numbering, *rows], [*HEADER, "floors"]) == rows


def test_equal_subtotals_of_percentages():
    shares = [21, 34, 45, 17, 52, 31, 63, 12, 25, 8, 49, 43]
    rows = [[f"B{i}", share] for i, share in enumerate(shares)]
    assert read_rows(insert_totals(rows, "Kraj {}", [3], False), HEADER[:2]) == rows


def test_subtotal_of_some_groups():
    assert read_rows([*ROWS[:4], add_up("Subtotal", ROWS[:4]), *ROWS[4:]]) == ROWS


@pytest.mark.parametrize(("group_sizes", "is_above"), [([2_100, 700], True), ([30], False)])
def test_totals_of_long_table(group_sizes, is_above):
    rows = [[f"B{i}", 100 + 37 * i % 90, 5 + i % 7] for i in range(2_100)]
    assert read_rows(insert_totals(rows, "Kraj {}", group_sizes, is_above)) == rows


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([*ROWS, ["B12", 1662, 8]], id="one column of two"),
        pytest.param([*ROWS[:2], add_up("C", ROWS[:2]), *ROWS[2:]], id="sum of first two"),
        pytest.param([*ROWS, add_up("C", ROWS[-4:])], id="sum of last four"),
        pytest.param([["a", 1, 2], ["b", 2, 1], ["c", 3, 3], ["d", 6, 6]], id="small numbers"),
        pytest.param([[f"B{i}", 2 ** max(i - 1, 0), i] for i in range(12)], id="doubling"),
        pytest.param([[f"B{i}", 1 + i % 3, 10 + i % 3 * 10] for i in range(30)], id="cycle"),
        pytest.param(
            [[age, mix, mix + 7] for mix in (250, 212, 190) for age in (3, 14, 28, 56, 100)],
            id="cycle in one column",
        ),
        pytest.param([row for row in ROWS for _ in range(2)], id="duplicates"),
        pytest.param([["a", 1, 1990], ["b", 2, 1985], ["Total Recall", 3, 1990]], id="title"),
        pytest.param([*ROWS, ["Total", 150, 7]], id="firm"),
        pytest.param([["Shell", 1, 90], ["BP", 2, 80], ["Total", 3, 70], ["Eni", 4, 9]], id="rank"),
        pytest.param(
            [[name, 2000 + i, len(name) * i] for i in range(9) for name in ("HDL", "Total")],
            id="category with equal years",
        ),
        pytest.param([*ROWS, ["Max", 179, 11]], id="first name"),
        pytest.param(
            [["Ann", 1990, 61], ["Bo", 1994, 80], ["Cy", 1986, 70], ["Max", 1991, 70]],
            id="first name with means",
        ),
        pytest.param(
            [
                ["Good", 1990, 2001],
                ["Bad", 1994, 2009],
                ["Poor", 1980, 2002],
                ["Average", 1999, 2010],
            ],
            id="rating with years",
        ),
    ],
)
def test_data_rows_that_resemble_totals(rows):
    assert read_rows(rows) == rows


def test_recurring_value_beside_missing_values():
    rows = [[1, 5, 13.142857], [0, 17.5, ""], [1, 10, 13.142857], [1, 10, ""], ["", 13, 26.142856]]
    rows += [[0, 4, 103.857139], ["", 25, 103.857139], [1, 20, 13.142857]]
    assert len(load_rows(rows).frame) == 8


def test_category_with_one_equal_sum():
    rows = [["Total loss", 900 + 7 * i, 30 + i, 12 + i] for i in range(3)]
    rows += [["Minor", 100 + i, 50 + 3 * i, 4 + i] for i in range(6)]
    assert read_rows(rows, ["damage", "claim", "age", "parts"]) == rows


@pytest.mark.parametrize("label", ["Total", "All"])
@pytest.mark.parametrize("option", ["categories", "order", "types"])
def test_declared_category_that_sums_others(label, option):
    rows = insert_totals(ROWS, label, [4], False)
    known = list(dict.fromkeys(row[0] for row in rows))
    value = ["branch"] if option == "categories" else {"branch": known}
    assert len(load_rows(rows, target="sales", **{option: value}).frame) == 15


def test_undeclared_totals():
    rows = insert_totals(ROWS, "Total", [4], False)
    assert "If 'Total' is a category, pass categories=['branch']" in load_rows(rows).notes[0]
    assert len(load_rows(rows, target="sales", types={"branch": ["B0"]}).frame) == 12
    assert len(load_rows([*ROWS, add_up("Total", ROWS)], categories=["branch"]).frame) == 12


@pytest.mark.parametrize("page_row", [["Page 1 of 2"], [None, None, "Seite 1/2"]])
def test_page_numbers(page_row):
    assert read_rows([*ROWS[:6], page_row, *ROWS[6:], page_row]) == ROWS


def test_title_with_colon_and_missing_value():
    rows = [["Up", 8], ["Jaws 2", 6], ["Alien: Covenant"], ["Heat"]]
    assert len(load_rows(rows, ["film", "rating"]).frame) == 4


def test_sum_with_class_label():
    rows = [[*row, "ab"[row[1] % 2]] for row in [*ROWS, add_up("B12", ROWS)]]
    assert read_rows(rows, [*HEADER, "class"]) == rows


def test_random_tables_unchanged():
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape = rng.integers(3, 30), rng.integers(1, 4)
        values = rng.lognormal(rng.uniform(0, 4), rng.uniform(0.2, 3), shape).astype(int)
        rows = pd.DataFrame(values)
        assert drop_totals(rows, Notes(), lambda *_: False) is rows


@pytest.mark.parametrize(
    "footer",
    [
        [["Uwagi"], ["1 Dane na koniec roku"]],
        [[], ["Legend"], ["p", "provisional"], ["e", "estimated"]],
        [[1, "Staff at the end of the year"], [2, "Net of all taxes"]],
        [["12 rows"]],
        [[], ["region", "goal"], ["North", 5], ["South", 7]],
        [[], ["Table 2"], ["year", "by", "town"], [2023, "Ann", "Ely"], [2024, "Bob", "Rye"]],
        [[], ["region", "goal", "shops"], ["North", 5, 1], ["South", 7, 2]],
        [[], ["code", "meaning"], ["a", "first"], ["b", "second"]],
        [[], ["Printed by Ann", None, "2025-03-04"]],
        [["Zeichen"], ["–", "nichts vorhanden"], ["x", "gesperrt"]],
        [["1)", "Provisional."], ["2)", "Revised."]],
        [["Updated:", "2024-03-04"]],
        [[], ["2024-03-04"]],
        [["注：年末现在"]],
        [[None, "All figures are made up"]],
        [["Notes"], *([f"Note {i} is long"] for i in range(40))],
    ],
)
def test_footers(footer):
    table = load_rows(ROWS + footer)
    assert table.frame.to_numpy().tolist() == ROWS
    assert "below the table" in table.notes[0]


@pytest.mark.parametrize(
    ("column_count", "other_table"),
    [
        (5, [[None, 2023, 2024], ["North", 5, 6], ["South", 7, 8]]),
        (5, [["Branches", 12], ["Highest sales", 179]]),
    ],
)
def test_untitled_second_table(column_count, other_table):
    rows = [[*row, row[1] / 8, "ab"[row[2] % 2]][:column_count] for row in ROWS]
    header = [*HEADER, "rate", "class"][:column_count]
    assert read_rows([*rows, [], *other_table], header) == rows


def test_unlabelled_rows_after_empty_row():
    rows = [[*row, "ab"[row[2] % 2]] for row in ROWS]
    assert len(load_rows([*rows, [], *ROWS[:3]], [*HEADER, "class"]).frame) == 15


@pytest.mark.parametrize("last_row", [["B12"], ["B12", "unknown"], ["B12", "n/a"], [None, 5]])
def test_incomplete_last_row(last_row):
    assert len(load_rows([*ROWS, last_row]).frame) == 13


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("job,Men,,Women,,class\n,n,%,n,%,", "job,Men n,Men %,Women n,Women %,class"),
        (",Men,,Women,,\njob,#,%,#,%,class", "job,Men #,Men %,Women #,Women %,class"),
        ("Pay,,,,,\n,A,A,B,B,\njob,x,y,x,y,class", "job,A x,A y,B x,B y,class"),
        (",A,,B,,\njob,2023,2024,2023,2024,class", "job,A 2023,A 2024,B 2023,B 2024,class"),
        ("job,A,,b,c,class\n,x,y,,,", "job,A x,A y,b,c,class"),
        ("Pay,,,,,\njob,x,y,x,y,class", "job,x,y,x_2,y_2,class"),
        ("job,N,,,,class\n,1990,2000,2010,2020,", "job,N 1990,N 2000,N 2010,N 2020,class"),
        ("job,Pay,,,,class\n,,a,b,c,", "job,Pay,Pay a,Pay b,Pay c,class"),
        (",2023,2023,2024,2024,\njob,x,y,x,y,class", "job,2023 x,2023 y,2024 x,2024 y,class"),
        ("Table 4,,Pay by job,,,\n,a,b,c,d,class", "column 1,a,b,c,d,class"),
        ("ACME,,,,Draft,\njob,a,b,c,,class", "job,a,b,c,column 5,class"),
        ("job,Pay,,Tax,,\n,a,b,c,d,class", "job,Pay a,Pay b,Tax c,Tax d,class"),
        ("Date,today,,,,\n,a,b,c,d,class", "column 1,a,b,c,d,class"),
    ],
)
def test_header_levels(header, expected):
    body = "".join(f"\nJ{i},{900 + i},{i},{700 - i},{i % 3},{'ab'[i % 2]}" for i in range(8))
    frame = read_table(io.BytesIO((header + body).encode()), target="class")
    assert (",".join(frame), len(frame)) == (expected, 8)
