import numpy as np
import pandas as pd
import pytest

from evolvent import gp
from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.gp.symbolic.formula.expression import Formula
from evolvent.gp.symbolic.formula.features import Feature
from evolvent.gp.symbolic.formula.functions import FUNCTION_NAMES
from evolvent.gp.symbolic.formula.symbols import make_symbols, resolve_primitives
from evolvent.gp.symbolic.search.regression_data import RegressionData


@pytest.fixture(scope="session")
def space():
    """Trees of every built-in function over three features."""
    return gp.Trees(
        make_symbols(resolve_primitives(FUNCTION_NAMES), 3), max_size=40, initial_depth=(1, 4)
    )


@pytest.fixture(scope="session")
def formula(space):
    """A function that returns the `Formula` for a program or an S-expression."""

    def make_formula(program, columns=("a", "b", "c")):
        program = space.parse(program) if isinstance(program, str) else program
        schema = TableSchema(tuple(Attribute(name, "number") for name in columns))
        return Formula.from_program(program, list(map(Feature, columns)), schema)

    return make_formula


@pytest.fixture(scope="session")
def make_data():
    """A function that returns `RegressionData` with one observation per row."""

    def make_regression_data(X, y, weights=None):
        weights = np.ones(len(y)) if weights is None else weights
        return RegressionData(np.asfortranarray(X), y, weights / weights.sum(), len(y))

    return make_regression_data


@pytest.fixture
def table():
    values = np.random.default_rng(0).uniform(1, 5, (150, 3))
    return pd.DataFrame(values, columns=["mass", "speed", "height"])
