"""Duplicates against observations, where features depend on each other or take few values."""

import itertools

import numpy as np
import pandas as pd
import pytest

from evolvent.datasets.construction import make_dataset


def count_duplicates(X, y):
    return make_dataset(X, y, is_regression=False).duplicate_count


@pytest.mark.parametrize("seed", range(3))
def test_redundant_columns_make_no_duplicates(seed):
    bits = np.random.default_rng(seed).integers(0, 2, (2000, 3))
    assert count_duplicates(bits.repeat(10, axis=1), bits[:, 0] & bits[:, 1] | bits[:, 2]) == 0


@pytest.mark.parametrize("seed", range(3))
def test_joined_lookup_table_makes_no_duplicates(seed):
    rng = np.random.default_rng(seed)
    sales = rng.normal(size=(12, 5))[rng.integers(0, 12, 5000)]
    assert count_duplicates(sales, sales[:, 0] > 0) == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("value_count", [3, 5, 20])
def test_repeated_table_counts_as_the_plain_one(seed, value_count):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, value_count, (400, 5)), rng.random(400) < 0.5
    assert count_duplicates(np.tile(X, (5, 1)), np.tile(y, 5)) == pytest.approx(1600, abs=2)


def test_replicated_factorial_design_has_no_duplicates():
    X = np.array(list(itertools.product([0, 1], repeat=6)) * 10)
    assert count_duplicates(X, X[:, 0] ^ X[:, 1]) == 0


@pytest.mark.parametrize("cell", [np.nan, 60.0])
def test_row_number_with_one_imperfect_cell(cell):
    key = 10.0 * np.arange(1000)
    key[7] = cell
    X = pd.DataFrame({"key": key, "x": np.random.default_rng(0).normal(size=1000)})
    data = make_dataset(X, np.repeat([0, 1], 500), is_regression=False)
    assert data.schema.exclusions == {"key": "a row number"}


def test_dominant_weight_warning():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    weights = np.r_[1000.5, np.ones(1999)]
    with pytest.warns(UserWarning, match="2,000 rows amount to 9 observations"):
        make_dataset(X, X[:, 0] > 0, weights, is_regression=False).warn_of_assumptions()
