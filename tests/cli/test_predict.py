import csv
import gzip
import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from evolvent.cli.table_writer import write_rows
from evolvent.datasets import read_table
from evolvent.datasets.inference.attributes import infer_schema
from evolvent.datasets.reader import delimited
from evolvent.datasets.reader.table_reader import TableReader
from evolvent.gabil.parsing import parse_rules
from evolvent.gabil.storage import SavedModel, save_model
from evolvent.gp.symbolic.regressor import SymbolicRegressor


@pytest.fixture(autouse=True)
def saved_model(tmp_path):
    table = pd.DataFrame({"zip": ["00420", "00420", "10001"], "cost": [2.5, 1, 9]})
    rules = parse_rules(
        "IF zip is 00420 AND cost > 1.25 THEN größer ELSE no", infer_schema(table)[0]
    )
    rules = rules.attach_counts(rules.apply(table), np.array([0, 1, 1]))
    save_model(tmp_path / "m.json", SavedModel(rules, (), np.array(rules.classes), {}))


def parse_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_raw_cells_preserved(evolvent):
    Path("new.csv").write_bytes(b'note,COST,zip\n"a\rb, ""c""",2.50,00420\n=1+1,,007\n')
    status, out, err = evolvent("predict", "m.json", "new.csv")
    assert status == 0
    assert parse_csv(out) == [
        ["note", "COST", "zip", "prediction", "probability", "rule"],
        ['a\rb, "c"', "2.50", "00420", "größer", "0.75", "1: zip is 00420 AND cost > 1.25"],
        ["'=1+1", "", "007", "no", "0.8333", "2: otherwise"],
    ]
    assert "1 cell held" in err and "1 in 'cost'" in err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_output_dialect_matches_input(evolvent, encoding):
    Path("new.csv").write_bytes("Straße;zip;cost\r\nÄußere Gasse;00420;1,5\r\n".encode(encoding))
    evolvent("predict", "m.json", "new.csv", "--out", "out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == (
        "Straße;zip;cost;prediction;probability;rule\r\n"
        "Äußere Gasse;00420;1,5;größer;0,75;1: zip is 00420 AND cost > 1.25\r\n"
    ).encode(encoding)


@pytest.mark.parametrize(
    ("label", "written"),
    [
        *[(text, f"'{text}") for text in ["=1+1", "=1", "@SUM(A1)", "-ve", "+A1", "\t=1", "-1+1"]],
        *[(same, str(same)) for same in [-1, -1.5, "-1", "+", "-", "a=b", "<=50K"]],
    ],
)
def test_label_formula_escaping(evolvent, label, written):
    Path("rules.txt").write_text(f"ALWAYS {json.dumps(label)}")
    Path("new.csv").write_text("a,b\n1,2\n")
    assert parse_csv(evolvent("predict", "rules.txt", "new.csv").out)[1][2:4] == [written, ""]


def test_input_formula_escaping_round_trip(evolvent):
    formulas = ["=1+1", " =A1", "@A1", "-ve", "+1-555-0100", "-2+3", "- A1", "-SUM(A1)", "=A1-"]
    non_formulas = ["-1", "+3.5", "-1e-3", "-$1,200", "-5%", "-3 kg", "-inf", "-", "--", "- none -"]
    non_formulas += ["+44 20 7946", "'tis", "'-1", "'=2"]
    pd.DataFrame({"=x": formulas + non_formulas, "n": 1}).to_csv("new.csv", index=False)
    Path("rules.txt").write_text('IF "=x" is "=1+1" THEN "=yes" ELSE no')
    evolvent("predict", "rules.txt", "new.csv", "--out", "out.csv")
    written = [row[0] for row in parse_csv(Path("out.csv").read_text())]
    assert written == [f"'{cell}" for cell in ["=x", *formulas]] + non_formulas
    before, after = (read_table(name, categories=["=x"]) for name in ("new.csv", "out.csv"))
    assert after["=x"].tolist() == before["=x"].tolist()
    assert after["prediction"].tolist()[:2] == ["=yes", "no"]
    assert "100.0%" in evolvent("score", "rules.txt", "out.csv", "--target", "prediction").out


def test_existing_column_name_preserved(evolvent):
    Path("new.csv").write_text("zip,cost,Rule\n1,1,mine\n")
    header, row = parse_csv(evolvent("predict", "m.json", "new.csv").out)
    assert (header[2], row[2], header[-1]) == ("Rule", "mine", "rule_2")


def test_input_overwrite_rejected_under_any_alias(evolvent, monkeypatch):
    Path("new.csv").write_text("zip,cost\n1,1\n")
    Path("alias.csv").hardlink_to("new.csv")
    with Path("new.csv").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        for data, out in [("new.csv", "alias.csv"), ("new.csv", "m.json"), ("-", "new.csv")]:
            assert "would overwrite" in evolvent("predict", "m.json", data, "--out", out).err
        assert len(parse_csv(evolvent("predict", "m.json", "-").out)) == 2
    assert "would overwrite" in evolvent("show", "m.json", "--out", "m.json").err


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        ("m.json", "zip,other\n1,1\n", "new.csv: The model needs columns that the table lacks"),
        ("m.json", "zip,cost\n1,free\n", "new.csv: Column 'cost' holds numbers"),
        ("new.csv", "zip,cost\n1,1\n", "new.csv: Line 1, column 1: there are no rules"),
        ("new.csv", '{"format": "evolvent.ru', "new.csv is damaged"),
    ],
)
def test_existing_output_preserved_on_error(evolvent, model, table, message):
    Path("new.csv").write_text(table)
    Path("out.csv").write_text("old")
    status, _, err = evolvent("predict", model, "new.csv", "--out", "out.csv")
    assert (status, Path("out.csv").read_text()) == (1, "old")
    assert message in err


def test_score_warnings_for_misspelled_category_and_unknown_class(evolvent):
    Path("rules.txt").write_text("IF state is overdrwn THEN 0 ELSE 1")
    Path("new.csv").write_text("state,y\noverdrawn,0\nfine,1.0\nfine,2\nfine,1\n")
    _, out, err = evolvent("score", "rules.txt", "new.csv", "--target", "y")
    assert "Accuracy 50.0%" in out
    assert "Did you mean 'overdrawn'?" in err and "never predict '2'" in err


@pytest.mark.parametrize(
    ("format", "start"), [("sql", "CASE"), ("python", "def predict"), ("html", "<!doctype")]
)
def test_show_export_formats(evolvent, format, start):
    evolvent("show", "m.json", "--format", format, "--out", "export")
    assert Path("export").read_text("utf-8").startswith(start)
    assert evolvent("show", "m.json", "--format", format).out == Path("export").read_text("utf-8")


def test_saved_formula_predict_score_and_show(evolvent):
    sample = Path(__file__).parents[1] / "gp" / "symbolic" / "saved_formula.json"
    model = SymbolicRegressor.load(sample)
    table = pd.DataFrame({name: [1.0, 2.5, 4.0] for name in model.formula_.inputs})
    table[model.target_name_] = model.formula_(table)
    table.to_csv("new.csv", index=False)
    predicted = pd.read_csv(io.StringIO(evolvent("predict", sample, "new.csv").out))
    assert list(predicted) == [*table, "prediction"]
    np.testing.assert_allclose(predicted["prediction"], table[model.target_name_])
    assert json.loads(evolvent("score", sample, "new.csv", "--json").out)["scores"]["r2"] == 1
    assert model.formula_.to_text() in evolvent("show", sample).out
    assert "POWER" in evolvent("show", sample, "--format", "sql").out


def test_prediction_for_row_named_total(evolvent):
    Path("new.csv").write_text("firm,zip,cost\nShell,00420,1\nEni,00420,2\nTotal,,3\n")
    assert [row[0] for row in parse_csv(evolvent("predict", "m.json", "new.csv").out)][
        -1
    ] == "Total"


def test_blockwise_output_matches_single_block(evolvent, monkeypatch):
    # Only the first row shows the decimal separator, and only a late one uses the unnamed column.
    rows = ["00420\t1,5\t", *["00420\t1,200\t", "\t\t", "10001\t9\t", "99999\t2"] * 200]
    rows += ["00420\tfree\tx", "00420\t1.5 kg?\t", "", "Source: nobody"]
    Path("new.csv").write_text("\n".join(["zip\tcost\t", *rows]))
    single_block = evolvent("predict", "m.json", "new.csv")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    blocks = evolvent("predict", "m.json", "new.csv")
    assert blocks.out == single_block.out and single_block.out.count("größer") == 1
    assert sorted(blocks.err.splitlines()) == sorted(single_block.err.splitlines())
    assert "200 rows with no data" in single_block.err and "2 cells as missing" in single_block.err


@pytest.mark.parametrize("last", ["1,5", "1,200.5", "=1", "-3", '"a\nb"', "4\t5", "1.250"])
@pytest.mark.parametrize("common", ["2", "1,200", "1.200", "0.5"])
def test_blockwise_number_format_consistent_or_rejected(evolvent, monkeypatch, common, last):
    rows = ["zip\tcost", *[f"00420\t{common}"] * 99, *[f"00420\t{last}"] * 20]
    Path("new.csv").write_bytes("\n".join([*rows, ""]).encode())
    single_block = evolvent("predict", "m.json", "new.csv")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    status, _, err = evolvent("predict", "m.json", "new.csv", "--out", "out.csv")
    if status == 0:
        predictions = [
            line.split("\t")[:3] for line in Path("out.csv").read_text("utf-8").splitlines()
        ]
        assert (
            predictions == [line.split("\t")[:3] for line in single_block.out.splitlines()]
            or single_block.status
        )
    else:
        assert "--decimal" in err or err == single_block.err
        assert not Path("out.csv").exists()


@given(
    st.lists(st.text('=@-+1.e, "\t\xa0A\n', max_size=5), min_size=2, max_size=2)
    | st.sampled_from([["", ""], ["a", "n"]]),
    st.sampled_from(",;\t"),
)
def test_copied_lines_match_formatted_lines(cells, delimiter):
    text = io.StringIO()
    rows = [["a", "n"], *[["x", "1"]] * 4, cells, *[["x", "1"]] * 9]
    csv.writer(text, delimiter=delimiter).writerows(rows)

    def write_and_parse(as_lines):
        reader = TableReader(io.BytesIO(text.getvalue().encode()), types={"a": ["x"]})
        with patch.object(delimited, "BLOCK_CHARACTERS", 20), redirect_stdout(io.StringIO()) as out:
            write_rows(reader, reader.iterate_blocks(["a"], as_lines), None, "")
        return list(csv.reader(io.StringIO(out.getvalue(), newline=""), delimiter=delimiter))

    assert write_and_parse(True) == write_and_parse(False)


def test_late_date_order_conflict_rejected(evolvent, monkeypatch):
    schema = infer_schema(read_table(io.BytesIO(b"day,n\n01/13/2025,1\n01/14/2025,2\n")))[0]
    rules = parse_rules("IF day > 2025-02-01 THEN late ELSE early", schema)
    save_model(Path("d.json"), SavedModel(rules, (), np.array(rules.classes), {}))
    Path("new.csv").write_text("day,n\n" + "03/01/2025,1\n" * 99 + "13/01/2025,1\n")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    status, _, err = evolvent("predict", "d.json", "new.csv", "--out", "out.csv")
    assert status == 1 and "'13/01/2025' in row 101" in err and "--dayfirst" in err
    assert "late" not in evolvent("predict", "d.json", "new.csv", "--dayfirst").out.replace(
        "otherwise", ""
    )


@pytest.mark.parametrize("out", ["out.xlsx", "out.parquet"])
def test_text_preserved_in_binary_formats(evolvent, monkeypatch, out):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2000)
    rows = ["=1+1,7,10001,2"] * 1000 + ["http://example.com,007,00420,2.5", ",7,10001,"]
    Path("new.csv").write_text("\n".join(["=note,code,zip,cost", *rows]))
    assert evolvent("predict", "m.json", "new.csv", "--out", out).status == 0
    if out.endswith("xlsx"):
        written = CalamineWorkbook.from_path(out).get_sheet_by_index(0, load_merged_cells=False)
        written = written.to_python(empty_as_none=True)
    else:
        table = pq.read_table(out)
        written = [table.column_names, *(list(row.values()) for row in table.to_pylist())]
    assert len(written) == 1003
    assert [row[:5] for row in written[:2] + written[-2:]] == [
        ["=note", "code", "zip", "cost", "prediction"],
        ["=1+1", "7", "10001", 2, "no"],
        ["http://example.com", "007", "00420", 2.5, "größer"],
        [None, "7", "10001", None, "no"],
    ]


@pytest.mark.parametrize("source", ["new.xlsx", "new.parquet"])
@pytest.mark.parametrize("out", ["out.xlsx", "out.parquet", "out.csv"])
def test_stored_values_round_trip(evolvent, source, out):
    days = pd.to_datetime(["2024-03-04 00:00", "2024-04-03 12:30"])
    table = pd.DataFrame({"zip": "00420", "cost": [1.234, 2], "day": days, "ok": [True, False]})
    (table.to_excel if source.endswith("xlsx") else table.to_parquet)(source, index=False)
    evolvent("predict", "m.json", source, "--out", out)
    written = read_table(out)
    pd.testing.assert_frame_equal(written.iloc[:, :4], read_table(source))
    assert list(written["prediction"]) == ["no", "größer"]


def test_ambiguous_number_written_as_text(evolvent):
    Path("new.csv").write_text("zip;cost;total;rate\n00420;2;1.250;0.5\n10001;3;950;1.250\n")
    evolvent("predict", "m.json", "new.csv", "--out", "out.parquet")
    written = pq.read_table("out.parquet").to_pydict()
    assert (written["total"], written["rate"]) == (["1.250", "950"], [0.5, 1.25])
