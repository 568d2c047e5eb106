from itertools import product

import pandas as pd
import pytest

from evolvent import datasets


def test_play_tennis_matches_textbook_tree():
    X, y = datasets.play_tennis()
    tree = (
        (X.Outlook == "Overcast")
        | (X.Outlook == "Sunny") & (X.Humidity == "Normal")
        | (X.Outlook == "Rain") & (X.Wind == "Weak")
    )
    assert X.shape == (14, 4)
    assert list(y == "Yes") == list(tree)


def test_loans_match_documented_rules():
    X, y = datasets.loans()
    unpaid = (
        (X.missed_payments > 1)
        | (X.checking == "overdrawn") & (X.months > 24)
        | (X.employment == "unemployed") & (X.amount > 5000)
    )
    assert (unpaid != (y == "no")).sum() == 50
    assert X.id.is_unique
    assert list(X.columns[X.isna().any()]) == ["income", "savings"]


@pytest.mark.parametrize(("problem", "positives"), [(1, 216), (2, 142), (3, 228)])
def test_monks_published_class_counts(problem, positives):
    X, y = datasets.monks(problem)
    assert len(X.drop_duplicates()) == 432
    assert y.sum() == positives


@pytest.mark.parametrize("rows", [None, 50])
def test_multiplexer_addressed_bit(rows):
    X, y = datasets.multiplexer(2, rows, seed=0)
    assert len(X if rows else X.drop_duplicates()) == (rows or 64)
    assert list(y) == [row[f"d{2 * row['a0'] + row['a1']}"] for row in X.to_dict("records")]


def test_parity_of_relevant_bits():
    X, y = datasets.parity(2, among=6)
    assert len(X.drop_duplicates()) == 64
    assert list(y) == list(X.b0 != X.b3)


def test_tic_tac_toe_published_counts():
    X, y = datasets.tic_tac_toe()
    assert len(X.drop_duplicates()) == 958
    assert y.sum() == 626


@pytest.mark.parametrize(("disjuncts", "conjuncts"), list(product(range(1, 5), range(1, 4))))
def test_ndmc_matches_definition(disjuncts, conjuncts):
    X, y = datasets.ndmc(disjuncts, conjuncts)
    expected = [
        any(
            all(row[(i + j) % 4] == f"v{i + 1}" for j in range(conjuncts)) for i in range(disjuncts)
        )
        for row in X.to_numpy()
    ]
    assert len(X.drop_duplicates()) == 256
    assert list(y) == expected


def test_planted_noise_affects_only_labels():
    X, y = datasets.planted(5000, noise=0.1, seed=1)
    noiseless_X, y_true = datasets.planted(5000, noise=0, seed=1)
    pd.testing.assert_frame_equal(X, noiseless_X)
    assert (y != y_true).mean() == pytest.approx(0.1, abs=0.02)
    assert (y_true == "yes").mean() == pytest.approx(1 / 3, abs=0.06)
    assert (y_true[(X.x4 > 3) & X.b1] == "yes").all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.monks(4), "from 1 to 3"),
        (lambda: datasets.ndmc(5, 1), "from 1 to 4"),
        (lambda: datasets.multiplexer(5), "Pass rows="),
        (lambda: datasets.multiplexer(2, rows=0), "at least 1"),
        (lambda: datasets.parity(4, among=3), "at most among"),
        (lambda: datasets.planted(10, noise=5), "probability"),
    ],
)
def test_invalid_argument_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
