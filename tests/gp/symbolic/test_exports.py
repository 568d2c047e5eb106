import numpy as np
import pandas as pd
import pytest
import sqlglot
from databases import DATABASES
from hypothesis import given, settings
from hypothesis import strategies as st

from evolvent.datasets import read_table
from evolvent.datasets.construction import make_dataset
from evolvent.estimators.export.dialects import DIALECTS
from evolvent.gp.symbolic.formula.expression import Formula
from evolvent.gp.symbolic.formula.features import make_features
from evolvent.gp.symbolic.formula.symbols import build_program, make_grammar, resolve_primitives

EDGE_CASES = pd.DataFrame({"a": [-2, 0, 0, 3, 4_000_000, 7], "b": [3, 0, 2, 0, 5, 2], "c": 1})


def run_python_export(formula, rows):
    namespace = {}
    exec(formula.to_python(), namespace)
    return np.array([namespace["predict"](row) for row in rows.to_dict("records")])


def run_sql_export(formula, rows):
    for database in DATABASES:
        database.load(rows)
        for dialect in database.dialects:
            yield np.array(database.select(formula.to_sql(dialect)), float)


def assert_exports_agree(formula, rows, expected):
    np.testing.assert_allclose(run_python_export(formula, rows), expected, 1e-9, 1e-12)
    for actual in run_sql_export(formula, rows):
        np.testing.assert_allclose(
            actual, np.where(np.isinf(expected), np.nan, expected), 1e-9, 1e-9
        )


@pytest.mark.parametrize(
    "text",
    [
        "(pow #0 3)",
        "(mul (mul #0 #0) #0)",
        "(div #0 #1)",
        "(div 3 (max #1 2))",
        "(div 1 (add 1 (div #2 #1)))",
        "(min (max (div #2 #1) -1) 9)",
        "(min (sqrt #0) 9)",
        "(sqrt (log #0))",
        "(exp (log #0))",
        "(div 1 (add 1 (exp #0)))",
        "(exp #0)",
        "(pow #0 (sub #1 2.5))",
        "(sub #0 -1.5)",
        "(add (tanh #0) (asin (div #1 3)))",
        "(add (abs #0) (cos (atan (div #2 #1))))",
        "7",
    ],
)
def test_integer_and_undefined_input_agreement(formula, text):
    assert_exports_agree(formula(text), EDGE_CASES, formula(text)(EDGE_CASES))


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_python_export_infinity_and_nan(space, formula, seed):
    random_formula = formula(space.decode(space.sample(1, np.random.default_rng(seed)))[0])
    rows = EDGE_CASES.clip(upper=9)
    np.testing.assert_allclose(
        run_python_export(random_formula, rows), random_formula(rows), 1e-6, 1e-9
    )


@pytest.fixture
def formula_with_all_feature_kinds(tmp_path):
    """A formula with every kind of feature, the file's raw values, and its parsed frame."""
    n = np.arange(60)
    dates = pd.Timestamp("2023-03-01") + pd.to_timedelta(n * 263, "h")
    raw_table = pd.DataFrame(
        {
            'it\'s "x" */': np.array(["o'neil", "b\\", "c", None])[n % 4],
            "size": np.array(["low", "medium", "high"])[n % 3],
            "share": np.where(n % 7, (n * 7 % 40).astype(str) + "%", None),
            "member": np.where(n % 5, "TRUE", "false"),
            "seen": np.where(n % 11, dates.strftime("%Y-%m-%d %H:%M"), None),
            "at": dates.strftime("%H:%M"),
        }
    )
    raw_table.to_csv(tmp_path / "t.csv", index=False)
    frame = read_table(tmp_path / "t.csv")
    data = make_dataset(frame, n, is_regression=True)
    features = make_features(data)
    assert len({feature.kind for feature in features}) == 7
    terms = " ".join(f"add mul {1 + i / 7} #{i}" for i in range(len(features)))
    program = build_program(
        f"{terms} 1".split(), make_grammar(resolve_primitives([]), len(features))
    )
    return Formula.from_program(program, features, data.schema), raw_table, frame


def test_feature_kinds_on_raw_file_values(formula_with_all_feature_kinds):
    formula, raw_table, frame = formula_with_all_feature_kinds
    assert_exports_agree(formula, raw_table, formula(frame))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_syntax_in_each_dialect(formula, dialect):
    text = formula("(max (div (log #0) (tanh #1)) (pow #0 #2))").to_sql(dialect)
    assert sqlglot.parse_one(f"SELECT {text} FROM t", dialect).find(sqlglot.exp.Case)


def test_unsupported_export_errors(formula):
    with pytest.raises(ValueError, match="output='risk'"):
        formula("#0").to_sql(output="risk")
    identity = formula("#0")
    program = build_program(["cbrt", "#0"], make_grammar(resolve_primitives([np.cbrt]), 1))
    with pytest.raises(ValueError, match="your own, cbrt"):
        Formula.from_program(program, identity.features, identity.schema).to_python()
