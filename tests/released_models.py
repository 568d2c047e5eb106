"""The released models and estimator checkpoints, and the outputs that are compared."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

import pandas as pd
import released_tables as tables

from evolvent.gabil import GabilClassifier, ScorecardClassifier, ScorecardRegressor
from evolvent.gp import SymbolicRegressor

CSV_NAME = "orders.csv"
FRAME_ROW_COUNT = 60

FRAME_LIST_TEXT = (
    "IF age > 65 AND ward is not east THEN ill ELSE IF seen < 2024-03-01 THEN ill ELSE well"
)
CSV_LIST_TEXT = """
IF price is missing AND rush = 1 THEN yes
ELSE IF price > $4000 AND member is true THEN no
ELSE IF balance <= -2000 THEN yes
ELSE IF term > 40 months or missing THEN no
ELSE IF weekday(ordered) in {Sat, Sun} AND region is not north THEN yes
ELSE IF 20% < discount <= 35% AND size >= medium THEN no
ELSE IF region is missing THEN yes
ELSE IF weight > 2500 THEN no
ELSE IF ordered < 2024-04-10 AND opened > 12:00 THEN yes
ELSE IF price <= $1500 THEN yes
ELSE no

Order of size: small < medium < large
"""
CSV_SCORECARD_TEXT = """
IF price is missing +6
IF weekday(ordered) in {Sat, Sun} +7
IF region is east AND balance < 0 +5
IF size >= medium AND rush = 1 -1
IF term > 40 months or missing -2
PER 1000 of price above 2000, within 500 to 4000 +1
PER 500 of weight below 2000, down to 800, WHERE member is true -1

Order of size: small < medium < large
Odds of yes to no are even at a total of 4.5, and double every 2 points.
Answer yes at a total above 2.
"""
CSV_FORMULA_TEXT = (
    "200*(region == 'east') + 150*member + 300*(size >= 'large') + days('2024-01-01', ordered)"
    " + 20*hours(opened) + 0.1*price + 600*missing(price)"
)


class ModelCase(NamedTuple):
    """A model fixture.

    `source` is a function that returns (X, y), or the name of a target column of the CSV file.
    The model is fitted with `parameters`, unless `build(X, y)` is given.
    """

    estimator_class: type
    source: Callable | str
    parameters: dict | None = None
    build: Callable | None = None

    @property
    def is_csv(self):
        return isinstance(self.source, str)

    def load_table(self, directory):
        if self.is_csv:
            return tables.read_order_table(directory / CSV_NAME, self.source)
        return self.source()

    def build_model(self, X, y):
        if self.build:
            return self.build(X, y)
        return self.estimator_class(random_state=0, **self.parameters or {}).fit(X, y)


def make_textbook_classifier(generations=5, random_state=0, **parameters):
    return GabilClassifier.textbook(
        p=30, generations=generations, random_state=random_state, **parameters
    )


def make_formula_regressor(generations=4, random_state=0, **parameters):
    return SymbolicRegressor(
        population=12, generations=generations, random_state=random_state, **parameters
    )


def make_text_case(estimator_class, source, text):
    return ModelCase(estimator_class, source, build=partial(estimator_class.from_rules, text))


MODELS = {
    "rules": ModelCase(GabilClassifier, tables.make_visit_table),
    "balanced": ModelCase(GabilClassifier, tables.make_visit_table, {"class_weight": "balanced"}),
    "textbook": ModelCase(
        GabilClassifier,
        tables.make_textbook_table,
        build=lambda X, y: make_textbook_classifier().fit(X, y),
    ),
    "text": ModelCase(
        GabilClassifier,
        tables.make_visit_table,
        build=lambda X, y: GabilClassifier.from_rules(FRAME_LIST_TEXT),
    ),
    "rules-multiclass": ModelCase(GabilClassifier, tables.make_multiclass_table),
    "rules-array": ModelCase(GabilClassifier, tables.make_array_table),
    "rules-csv": ModelCase(GabilClassifier, "late", {"positive": "no"}),
    "rules-multiclass-csv": ModelCase(GabilClassifier, "tier"),
    "rules-text-csv": make_text_case(GabilClassifier, "late", CSV_LIST_TEXT),
    "rules-full-width-csv": make_text_case(
        GabilClassifier, "late", "IF stock > 9 THEN yes ELSE no"
    ),
    "scorecard": ModelCase(ScorecardClassifier, tables.make_risk_table, {"min_recall": 0.95}),
    "scorecard-multiclass": ModelCase(ScorecardClassifier, tables.make_multiclass_table),
    "scorecard-csv": ModelCase(ScorecardClassifier, "late", {"class_weight": {"yes": 9, "no": 1}}),
    "scorecard-multiclass-csv": ModelCase(ScorecardClassifier, "tier"),
    "scorecard-text-csv": make_text_case(ScorecardClassifier, "late", CSV_SCORECARD_TEXT),
    "regressor": ModelCase(ScorecardRegressor, tables.make_regression_table),
    "regressor-csv": ModelCase(ScorecardRegressor, "cost", {"max_conditions": 8}),
    "formula": ModelCase(
        SymbolicRegressor, tables.make_energy_table, {"population": 12, "generations": 4}
    ),
    "formula-csv": ModelCase(
        SymbolicRegressor,
        "cost",
        {"population": 12, "generations": 2, "guesses": [CSV_FORMULA_TEXT]},
    ),
}


def make_rule_estimator(estimator_class, generations=None, random_state=0, **parameters):
    ga_options = {"generations": generations} if generations else None
    return estimator_class(ga_options=ga_options, random_state=random_state, **parameters)


# Each key is also in MODELS, which gives the training table.
ESTIMATORS = {
    "rules": partial(make_rule_estimator, GabilClassifier),
    "balanced": partial(make_rule_estimator, GabilClassifier, class_weight="balanced"),
    "textbook": make_textbook_classifier,
    "scorecard": partial(make_rule_estimator, ScorecardClassifier, min_recall=0.95),
    "regressor": partial(make_rule_estimator, ScorecardRegressor),
    "formula": make_formula_regressor,
}


def fit_estimator(name, checkpoint_path, **parameters):
    return ESTIMATORS[name](checkpoint=checkpoint_path, **parameters).fit(*MODELS[name].source())


def get_exportable(model):
    return model.formula_ if isinstance(model, SymbolicRegressor) else model.rules_


def load_inputs(name, directory):
    """Return the rows whose predictions are compared."""
    X, _ = MODELS[name].load_table(directory)
    return X if MODELS[name].is_csv else X[:FRAME_ROW_COUNT]


def load_export_inputs(name, directory):
    """Return the same rows for the exports: raw text cells if they come from the CSV file."""
    if MODELS[name].is_csv:
        return pd.DataFrame(tables.read_raw_rows(directory / CSV_NAME))
    X = load_inputs(name, directory)
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")


def run_sql_export(model, rows, output, dialect="sqlite"):
    expression = get_exportable(model).to_sql(dialect, output)
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("inputs", connection, index=False)
        return [value for (value,) in connection.execute(f"SELECT {expression} FROM inputs")]


def run_python_export(model, rows, output):
    namespace = {}
    exec(get_exportable(model).to_python(output), namespace)
    return [namespace["predict"](row) for row in rows.to_dict("records")]
