"""Both printers must agree on trees that no model lowers to yet."""

import math

import pandas as pd
import pytest
from databases import DATABASES

from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.estimators.export.nodes import (
    ZERO,
    Arithmetic,
    Bound,
    Branch,
    Call,
    Case,
    Column,
    InRanges,
    Literal,
    Sum,
)
from evolvent.estimators.export.python_printer import format_python
from evolvent.estimators.export.sql_printer import format_sql

SCHEMA = TableSchema((Attribute("x", "number"),))
TABLE = pd.DataFrame({"x": [1.0, 4.0]})
X = Column("x")
IS_LARGE = InRanges("x", ((Bound(">", 2.0),),))


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (Arithmetic(Literal(9), "-", Arithmetic(X, "-", Literal(-2))), [6, 3]),
        (Arithmetic(Arithmetic(X, "+", Literal(1)), "/", Literal(4)), [0.5, 1.25]),
        (Sum(1.0, (Arithmetic(Literal(-2), "+", X),)), [0, 3]),
        (
            Call("exp", (Sum(1.0, (Case((Branch(IS_LARGE, Literal(2.0)),), ZERO),)),)),
            [math.e, math.e**3],
        ),
        (Arithmetic(X, "*", Case((Branch(IS_LARGE, Literal(1.25)),), Literal(1))), [1, 5]),
    ],
    ids=["nested_subtraction", "division", "additive_term", "exp_link", "multiplier"],
)
def test_printer_agreement(tree, expected):
    namespace = {}
    exec(format_python(tree, SCHEMA, "prediction"), namespace)
    results = [namespace["predict"](row) for row in TABLE.to_dict("records")]
    assert results == pytest.approx(expected)
    for database in DATABASES:
        database.load(TABLE)
        for dialect in database.dialects:
            assert database.select(format_sql(tree, SCHEMA, dialect)) == pytest.approx(expected)
