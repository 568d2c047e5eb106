import datetime
import io
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot
from databases import DATABASES, DUCKDB, SQLITE
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from random_rules import make_boundary_table, models, predict_labels, rule_sets, scorecards

from evolvent.datasets import read_table
from evolvent.datasets.inference.attributes import infer_schema
from evolvent.estimators.export.dialects import DIALECTS
from evolvent.gabil import (
    GabilClassifier,
    Rule,
    ScorecardClassifier,
    ScorecardRegressor,
    parse_rules,
)
from evolvent.gabil.rules.conditions import IntervalCondition
from evolvent.gabil.rules.unseen_values import find_absent_categories


def run_python_export(model, rows, output="prediction"):
    namespace = {}
    exec(model.to_python(output), namespace)
    return [namespace["predict"](row) for row in rows]


def compute_expected_outputs(model, table):
    """Return the expected result of each output, computed by `model` itself."""
    explained = model.explain(table)
    if not model.classes:
        expected = pytest.approx(model.predict(table).tolist(), rel=1e-7, abs=1e-5)
        if not model.is_survival:
            return {"prediction": expected}
        risks = explained[f"risk_by_{model.horizon:g}"].tolist()
        return {"prediction": expected, "risk": pytest.approx(risks, abs=1e-9)}
    expected_outputs = {"prediction": model.predict(table).tolist()}
    if "total" in explained:
        expected_outputs["total"] = pytest.approx(explained["total"].tolist(), abs=1e-9)
    else:
        expected_outputs["rule"] = explained["rule"].tolist()
    if model.positive is not None and explained["probability"].notna().all():
        expected_outputs["risk"] = pytest.approx(
            model.predict_rates(table)[:, model.positive].tolist()
        )
    return expected_outputs


def assert_all_agree(model, table):
    expected_outputs = compute_expected_outputs(model, table)
    assert parse_rules(str(model)).predict(table).tolist() == expected_outputs["prediction"]
    assert (
        run_python_export(model, [row for _, row in table.iterrows()])
        == expected_outputs["prediction"]
    )
    for output, expected in expected_outputs.items():
        assert run_python_export(model, table.to_dict("records"), output) == expected
    for database in filter(lambda database: database.can_use_names(table.columns), DATABASES):
        database.load(table)
        for output, expected in expected_outputs.items():
            for dialect in database.dialects:
                assert database.select(model.to_sql(dialect, output)) == expected, dialect


@settings(max_examples=60)
@given(models)
def test_model_text_python_and_sql_agreement(model):
    assert_all_agree(model, make_boundary_table(model, 40))


@settings(max_examples=25)
@given(scorecards(st.just([])))
def test_regression_and_survival_export_agreement(model):
    assert_all_agree(model, make_boundary_table(model, 40))


@settings(max_examples=10)
@given(rule_sets())
def test_fitted_list_export_agreement(concept):
    table = make_boundary_table(concept, 120)
    seen = table[~table.eq("never seen").any(axis=1)]
    assume(len(seen) > 1)
    labels = concept.apply(seen).astype(str)
    seen = seen.astype(dict.fromkeys(seen.columns[seen.dtypes.eq(object)], "category"))
    model = GabilClassifier(effort=0.2, simplicity=0.2, random_state=0).fit(seen, labels)
    assert predict_labels(model.rules_, table) == model.predict(table).tolist()
    assert_all_agree(model.rules_, pd.concat([table, make_boundary_table(model.rules_)]))


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_fitted_scorecard_export_agreement(class_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"n": rng.integers(0, 90, 600), "c": rng.choice([*"abc", None], 600)})
    y = table["n"] / 30 + 2 * (table["c"] == "a") + rng.normal(0, 0.5, 600)
    learner = (ScorecardClassifier if class_count else ScorecardRegressor)(
        effort=0.2, random_state=0
    )
    scorecard = learner.fit(
        table, pd.qcut(y, class_count, labels=False) if class_count else 1000 * y
    ).rules_
    assert scorecard.n_rules > 1
    assert_all_agree(scorecard, table.head(100))


@settings(max_examples=8)
@given(models)
def test_sql_syntax_in_each_dialect(model):
    for dialect in DIALECTS:
        (query,) = sqlglot.parse(f"SELECT {model.to_sql(dialect)} FROM t", dialect)
        names = {column.name.upper() for column in query.find_all(sqlglot.exp.Column)}
        # For BigQuery, sqlglot splits even a quoted name at each dot.
        assert names >= {n.upper() for n in model.inputs if dialect != "bigquery" or "." not in n}


@pytest.mark.parametrize("database", DATABASES, ids=str)
@pytest.mark.parametrize(
    "text", ["IF Gone is x THEN a ELSE b", "IF Gone > 1 +2", "PER 1 of Gone above 0, up to 9 +2"]
)
def test_absent_column_error(database, text):
    database.load(pd.DataFrame({"here": [1.0]}))
    for dialect in database.dialects:
        with pytest.raises(database.error, match="Gone"):
            database.select(parse_rules(text).to_sql(dialect))


@pytest.mark.parametrize(
    "database", [d for d in DATABASES if None in d.dialects or str(d) == "mysql"], ids=str
)
def test_default_dialect_correct_or_failing(database):
    table = pd.DataFrame({"c": ["a\\", "A\\"]})
    database.load(table)
    rules = parse_rules(r'IF c is "a\\" THEN "*/ \\\u0027" ELSE no', infer_schema(table)[0])
    if None in database.dialects:
        assert database.select(rules.to_sql()) == ["*/ \\'", "no"]
    else:
        for model in rules, parse_rules(r'ALWAYS "a\\b"'):
            with pytest.raises(database.error, match="For MySQL, export in the mysql dialect"):
                database.select(model.to_sql())


def test_duckdb_column_collation_override():
    table = pd.DataFrame({"c": ["a", "A"]})
    DUCKDB.load(table, c="TEXT COLLATE NOCASE")
    rules = parse_rules("IF c is a THEN 1 ELSE 0", infer_schema(table)[0])
    assert DUCKDB.select(rules.to_sql("duckdb")) == [1, 0]
    assert DUCKDB.select(rules.to_sql()) == [1, 0]


def test_unknown_dialect_and_output_errors():
    rules = parse_rules("IF a > 1 THEN yes ELSE no")
    assert rules.to_sql("SQL Server") == rules.to_sql("tsql")
    with pytest.raises(ValueError, match="dialect='oracle' is not one of sqlite"):
        rules.to_sql("oracle")
    with pytest.raises(ValueError, match="A risk needs two classes"):
        rules.to_sql(output="risk")
    with pytest.raises(ValueError, match="this model's: prediction, rule"):
        rules.to_python("total")


def parse_rules_for_file(text, raw_table):
    """Parse `text` with the schema that is inferred from a CSV file of `raw_table`."""
    table = read_table(io.BytesIO(raw_table.to_csv(index=False).encode()))
    return parse_rules(text, infer_schema(table)[0])


def test_single_class_scorecard_exports():
    scorecard = parse_rules("START yes: +0\nOdds double every 1 point of lead.")
    assert_all_agree(scorecard, pd.DataFrame({"n": [1.0, 2.0]}))


def test_multiclass_python_export_layout():
    scorecard = parse_rules(
        "IF n > 5 a: +2, c: -1\nELSE IF n > 1 b: +3\nOdds double every 1 point of lead."
    )
    assert scorecard.to_python().endswith("""
    totals = [0.0, 0.0, 0.0]
    if row['n'] is not None and row['n'] > 5:
        totals[0] += 2
        totals[1] += 0
        totals[2] += -1
    elif row['n'] is not None and row['n'] > 1:
        totals[1] += 3
    scores = [round(total, 9) for total in totals]
    best = scores.index(max(scores))
    return ['a', 'b', 'c'][best]
""")


def test_sql_text_for_clean_columns():
    raw_table = pd.DataFrame({"checking": ["overdrawn", "fine"] * 9, "months": [12, 36, 48] * 6})
    text = "IF checking is overdrawn AND months > 30 THEN no ELSE yes"
    assert parse_rules(text, infer_schema(raw_table)[0]).to_sql("postgres") == (
        "CASE\n    WHEN \"checking\" = 'overdrawn' AND \"months\" > 30 THEN 'no'\n"
        "    ELSE 'yes'\nEND"
    )
    assert parse_rules_for_file(text, raw_table).to_sql().splitlines()[2].strip() == (
        "WHEN \"checking\" = 'overdrawn' AND CAST(\"months\" AS FLOAT8) > 30 THEN 'no'"
    )


@pytest.mark.parametrize("condition", ["n <= 30", "n > 30", "n > 30 or missing", "d <= 2024-03-01"])
def test_empty_string_as_missing_in_text_table(condition):
    raw_table = pd.DataFrame({"n": ["4", "100"] * 9, "d": ["2024-03-01", "2024-03-02"] * 9})
    rules = parse_rules_for_file(f"IF {condition} THEN 1 ELSE 0", raw_table)
    raw_table.loc[0] = ""
    SQLITE.load(raw_table)
    expected = rules.predict(raw_table).tolist()
    assert SQLITE.select(rules.to_sql()) == SQLITE.select(rules.to_sql("sqlite")) == expected


def test_exports_on_raw_file_values():
    rng = np.random.default_rng(0)
    rates = rng.integers(0, 100, 300)
    skies = rng.choice(["Sunny", " SUNNY", "rain", "?"], 300)
    raw_table = pd.DataFrame({"rate": [f"{rate}%" for rate in rates], "sky": skies})
    y = (rates > 45) & np.isin(skies, ["Sunny", " SUNNY"])
    table = read_table(io.BytesIO(raw_table.to_csv(index=False).encode()))
    rules = GabilClassifier(effort=0.2, random_state=0).fit(table, y).rules_
    assert "%" in rules.texts[0]
    SQLITE.load(raw_table)
    assert (
        SQLITE.select(rules.to_sql())
        == run_python_export(rules, raw_table.to_dict("records"))
        == list(y)
    )


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("c is red", [1, 0, 0]),
        ("c is not red", [0, 1, 1]),
        ("c is red or missing", [1, 0, 1]),
        ("c not in {red, missing}", [0, 1, 0]),
        ("c is missing", [0, 0, 1]),
        ("c is not missing", [1, 1, 0]),
        ("n > 1", [0, 1, 0]),
        ("n <= 1", [1, 0, 0]),
        ("n <= 1 or missing", [1, 0, 1]),
        ("n != 1", [0, 1, 1]),
    ],
)
def test_missing_and_unseen_value_semantics(condition, expected):
    table = pd.DataFrame({"c": ["red", "new", None], "n": [1, 2, None]})
    rules = parse_rules(f"IF {condition} THEN 1 ELSE 0")
    assert predict_labels(rules, table) == expected
    assert_all_agree(rules, table)


def test_negative_infinity_threshold_export():
    rules = parse_rules("IF x > 0 THEN 1 ELSE 0")
    rules = replace(
        rules, rules=(Rule((IntervalCondition("x", ((-math.inf, None),)),), 1), rules.rules[1])
    )
    table = pd.DataFrame({"x": [-math.inf, -1e300, None]})
    SQLITE.load(table)
    assert predict_labels(rules, table) == SQLITE.select(rules.to_sql()) == [0, 1, 0]
    assert run_python_export(rules, table.to_dict("records")) == [0, 1, 0]


@pytest.mark.parametrize("midnight", ["", " 00:00", " 00:00:00", " 00:00:00.000000"])
@pytest.mark.parametrize(("operator", "expected"), [(">", 0), (">=", 1), ("<", 0), ("<=", 1)])
def test_sqlite_date_precision_variants(midnight, operator, expected):
    rules = parse_rules(f"IF d {operator} 2024-03-01 THEN 1 ELSE 0")
    SQLITE.load(pd.DataFrame({"d": [f"2024-03-01{midnight}"]}))
    assert SQLITE.select(rules.to_sql()) == [expected]


def test_python_export_input_types():
    rules = parse_rules("IF doors is 3 AND new is true AND sold > 2024-03-01 THEN 1 ELSE 0")
    rows = [
        {"doors": 3.0, "new": 1, "sold": datetime.date(2024, 3, 2)},
        {"doors": np.float32(3), "new": np.True_, "sold": np.datetime64("2024-03-02")},
        {"doors": "3", "new": "TRUE", "sold": "2024-03-01T00:00:00-01:00"},
        {"doors": 3, "new": True, "sold": "2024-03-01T00:30:00+01:00"},
        {"doors": pd.NA, "new": math.nan, "sold": pd.NaT},
    ]
    assert run_python_export(rules, rows) == [1, 1, 1, 0, 0]


def test_sql_nul_character_error():
    with pytest.raises(ValueError, match="NUL"):
        parse_rules(r'IF a is "\u0000" THEN 1 ELSE 0').to_sql()


@pytest.fixture
def rules_with_counts():
    table = pd.DataFrame({"c": list("aaabbb"), "n": [1, 2, 3, 4, 5, 6], "other": list("xyxyxy")})
    rules = parse_rules("IF c is a AND n > 1 THEN yes ELSE no", infer_schema(table)[0])
    return rules.attach_counts(rules.apply(table), np.array([0, 1, 1, 0, 0, 1]))


def test_explain_rule_per_row(rules_with_counts):
    explained = rules_with_counts.explain(pd.DataFrame({"n": [9, 9], "c": ["b", "a"]}, ["p", "p"]))
    assert explained.index.tolist() == ["p", "p"]
    assert explained.to_numpy().tolist() == [
        ["no", pytest.approx(3.5 / 5), 2, "otherwise"],
        ["yes", pytest.approx(2.5 / 3), 1, "c is a AND n > 1"],
    ]


def test_nan_probability_without_counts():
    assert parse_rules("ALWAYS yes").explain([{"a": 1}])["probability"].isna().all()


def test_to_frame_row_per_rule(rules_with_counts):
    statistics = rules_with_counts.to_frame()[["prediction", "conditions", "rows", "precision"]]
    assert statistics.to_numpy().tolist() == [["yes", 2, 2, 1], ["no", 0, 4, 0.75]]


def test_unseen_category_and_missing_counts(rules_with_counts):
    table = pd.DataFrame({"c": ["a", "z", None], "n": [99, None, 1], "other": ["x", "x", "q"]})
    assert rules_with_counts.unseen(table) == {"c": 2, "n": 1}
    assert rules_with_counts.unseen(table[["c", "n"]].head(1)) == {}
    assert parse_rules(str(rules_with_counts)).unseen(table) == {}


def test_misspelled_category_suggestion():
    rules = parse_rules("IF c in {overdrwn, fine, gone} THEN 1 ELSE 0")
    table = pd.DataFrame({"c": ["overdrawn", "fine"]})
    assert find_absent_categories(rules, table) == [
        ("c", "gone", None),
        ("c", "overdrwn", "overdrawn"),
    ]


@pytest.mark.parametrize("condition", ["d > 2024-03-02", "hour(d) > 11", "weekday(d) is Sat"])
def test_zoned_dates_in_utc(condition):
    table = pd.DataFrame({"d": pd.date_range("2024-02-28", periods=70, freq="5h", tz="Asia/Tokyo")})
    assert_all_agree(parse_rules(f"IF {condition} THEN 1 ELSE 0", infer_schema(table)[0]), table)
